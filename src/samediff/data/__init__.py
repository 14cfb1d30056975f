"""Data sets, and the preprocessing that a model file holds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samediff.data.batches import Batches
from samediff.data.dataset import DataSet
from samediff.data.indexed import DataSetIterator
from samediff.data.multi import HybridNormalizer, MultiMinMaxScaler, MultiStandardizer
from samediff.data.normalizer import Normalizer
from samediff.data.saved import FileIterator, read_npy, read_npz
from samediff.data.scalers import ImageScaler, MinMaxScaler
from samediff.data.sequence_files import read_sequences
from samediff.data.sequences import SequenceIterator
from samediff.data.standardizer import Standardizer, VGG16Scaler
from samediff.data.svmlight import SVMLightIterator
from samediff.data.windows import TimeSeriesGenerator

if TYPE_CHECKING:
    from samediff.data.tables import Records, read_table, write_table

__all__ = [
    "Batches",
    "DataSet",
    "DataSetIterator",
    "FileIterator",
    "HybridNormalizer",
    "ImageScaler",
    "MinMaxScaler",
    "MultiMinMaxScaler",
    "MultiStandardizer",
    "Normalizer",
    "Records",
    "SVMLightIterator",
    "SequenceIterator",
    "Standardizer",
    "TimeSeriesGenerator",
    "VGG16Scaler",
    "read_npy",
    "read_npz",
    "read_sequences",
    "read_table",
    "write_table",
]

# These need Polars, which is imported on first use.
_HOMES = dict.fromkeys(["Records", "read_table", "write_table"], "tables")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
