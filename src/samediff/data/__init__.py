"""Data sets, and the preprocessing that a model file holds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from samediff.data import images
from samediff.data.batches import Batches
from samediff.data.classics import load_cifar10, load_iris, load_mnist
from samediff.data.dataset import DataSet
from samediff.data.images.folder import ImageFolder
from samediff.data.images.loader import ImageLoader
from samediff.data.indexed import DataSetIterator
from samediff.data.multi import HybridNormalizer, MultiMinMaxScaler, MultiStandardizer
from samediff.data.normalizer import Normalizer
from samediff.data.saved import FileIterator, read_npy, read_npz
from samediff.data.scalers import ImageScaler, MinMaxScaler
from samediff.data.sequence_files import read_sequences
from samediff.data.sequences import SequenceIterator
from samediff.data.standardizer import Standardizer, VGG16Scaler
from samediff.data.svmlight import SVMLightIterator
from samediff.data.transforms import (
    Column,
    DataAnalysis,
    Expression,
    Schema,
    TransformProcess,
    analyze,
    col,
)
from samediff.data.windows import TimeSeriesGenerator

if TYPE_CHECKING:
    from samediff.data.encoding.encoder import TableEncoder
    from samediff.data.encoding.iterator import TableIterator
    from samediff.data.tables import Records, read_table, write_table

__all__ = [
    "Batches",
    "Column",
    "DataAnalysis",
    "DataSet",
    "DataSetIterator",
    "Expression",
    "FileIterator",
    "HybridNormalizer",
    "ImageFolder",
    "ImageLoader",
    "ImageScaler",
    "MinMaxScaler",
    "MultiMinMaxScaler",
    "MultiStandardizer",
    "Normalizer",
    "Records",
    "SVMLightIterator",
    "Schema",
    "SequenceIterator",
    "Standardizer",
    "TableEncoder",
    "TableIterator",
    "TimeSeriesGenerator",
    "TransformProcess",
    "VGG16Scaler",
    "analyze",
    "col",
    "images",
    "load_cifar10",
    "load_iris",
    "load_mnist",
    "read_npy",
    "read_npz",
    "read_sequences",
    "read_table",
    "write_table",
]

# These need Polars, which is imported on first use.
_HOMES = dict.fromkeys(["Records", "read_table", "write_table"], "tables")
_HOMES |= {"TableEncoder": "encoding.encoder", "TableIterator": "encoding.iterator"}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
