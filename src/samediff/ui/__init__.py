"""Watching training in a browser: a listener records runs, and `samediff ui` shows them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from samediff.ui._export import export
    from samediff.ui._listener import StatsListener
    from samediff.ui._server import serve

__all__ = ["StatsListener", "export", "serve"]

_HOMES = {"StatsListener": "_listener", "export": "_export", "serve": "_server"}


def __getattr__(name: str) -> Any:
    """Import on first use: recording needs JAX, and showing does not wait for it."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
