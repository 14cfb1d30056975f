"""Networks as estimators of scikit-learn. It needs the extra `sklearn`."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from samediff.errors import UnsupportedError

if TYPE_CHECKING:
    from samediff.sklearn._estimators import NetworkClassifier, NetworkRegressor

__all__ = ["NetworkClassifier", "NetworkRegressor"]


def __getattr__(name: str) -> Any:
    """Import on first use: the classes cannot be defined without scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if not find_spec("sklearn"):
        raise UnsupportedError("This needs scikit-learn: pip install 'samediff[sklearn]'.")
    return getattr(import_module(f"{__name__}._estimators"), name)


def __dir__() -> list[str]:
    return __all__
