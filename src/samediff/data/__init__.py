"""Data sets, and the preprocessing that a model file holds."""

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
    "SVMLightIterator",
    "SequenceIterator",
    "Standardizer",
    "TimeSeriesGenerator",
    "VGG16Scaler",
    "read_npy",
    "read_npz",
    "read_sequences",
]
