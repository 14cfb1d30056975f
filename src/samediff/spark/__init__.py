"""Training, scoring and transforming on Spark, as stages of `pyspark.ml`."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from samediff.errors import UnsupportedError

if TYPE_CHECKING:
    from samediff.spark._estimator import NetworkEstimator
    from samediff.spark._model import NetworkModel
    from samediff.spark._session import session
    from samediff.spark._transformer import ProcessTransformer

__all__ = ["NetworkEstimator", "NetworkModel", "ProcessTransformer", "session"]

_HOMES = {
    "NetworkEstimator": "_estimator",
    "NetworkModel": "_model",
    "ProcessTransformer": "_transformer",
    "session": "_session",
}


def __getattr__(name: str) -> Any:
    """Import on first use: a task that only moves data then does not wait for JAX."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if not (find_spec("pyspark") and find_spec("pyarrow")):
        raise UnsupportedError("Spark needs PySpark and PyArrow: pip install 'samediff[spark]'.")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
