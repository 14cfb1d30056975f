"""Deeplearning4j for Python: train on JAX, and save files that DL4J runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samediff.errors import (
    ConfigError,
    DataError,
    FileError,
    FormatError,
    NumericalError,
    SameDiffError,
    ShapeError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from samediff import (
        arrays,
        data,
        evaluation,
        graph,
        kernels,
        nn,
        ops,
        rl,
        search,
        serve,
        sklearn,
        spark,
        text,
        train,
        ui,
        zoo,
    )
    from samediff.data import DataSet
    from samediff.formats import load, save
    from samediff.graph import SameDiff, SDVariable
    from samediff.nn import ComputationGraph, MultiLayerNetwork

__all__ = [
    "ComputationGraph",
    "ConfigError",
    "DataError",
    "DataSet",
    "FileError",
    "FormatError",
    "MultiLayerNetwork",
    "NumericalError",
    "SDVariable",
    "SameDiff",
    "SameDiffError",
    "ShapeError",
    "UnsupportedError",
    "arrays",
    "data",
    "evaluation",
    "graph",
    "kernels",
    "load",
    "nn",
    "ops",
    "rl",
    "save",
    "search",
    "serve",
    "sklearn",
    "spark",
    "text",
    "train",
    "ui",
    "zoo",
]

_HOMES = {
    "ComputationGraph": "nn",
    "DataSet": "data",
    "MultiLayerNetwork": "nn",
    "SDVariable": "graph",
    "SameDiff": "graph",
    "load": "formats",
    "save": "formats",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import samediff` does not wait for JAX."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f"{__name__}.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
