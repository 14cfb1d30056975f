"""Data sets, and the preprocessing that a model file holds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samediff.data.dataset import DataSet
from samediff.data.multi import HybridNormalizer, MultiMinMaxScaler, MultiStandardizer
from samediff.data.normalizer import Normalizer
from samediff.data.scalers import ImageScaler, MinMaxScaler
from samediff.data.standardizer import Standardizer
from samediff.data.transforms import (
    Column,
    DataAnalysis,
    Expression,
    Schema,
    TransformProcess,
    analyze,
    col,
)

if TYPE_CHECKING:
    from samediff.data.tables import Records, read_table, write_table

__all__ = [
    "Column",
    "DataAnalysis",
    "DataSet",
    "Expression",
    "HybridNormalizer",
    "ImageScaler",
    "MinMaxScaler",
    "MultiMinMaxScaler",
    "MultiStandardizer",
    "Normalizer",
    "Records",
    "Schema",
    "Standardizer",
    "TransformProcess",
    "analyze",
    "col",
    "read_table",
    "write_table",
]

# These need Polars, which is imported on first use.
_HOMES = dict.fromkeys(["Records", "read_table", "write_table"], "tables")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
