"""Data sets, and the preprocessing that a model file holds."""

from samediff.data.dataset import DataSet
from samediff.data.multi import HybridNormalizer, MultiMinMaxScaler, MultiStandardizer
from samediff.data.normalizer import Normalizer
from samediff.data.scalers import ImageScaler, MinMaxScaler
from samediff.data.standardizer import Standardizer

__all__ = [
    "DataSet",
    "HybridNormalizer",
    "ImageScaler",
    "MinMaxScaler",
    "MultiMinMaxScaler",
    "MultiStandardizer",
    "Normalizer",
    "Standardizer",
]
