"""Data sets, and the preprocessing that a model file holds."""

from samediff.data.dataset import DataSet
from samediff.data.multi import HybridNormalizer, MultiMinMaxScaler, MultiStandardizer
from samediff.data.normalizer import Normalizer
from samediff.data.scalers import ImageScaler, MinMaxScaler
from samediff.data.standardizer import Standardizer
from samediff.data.transforms import Column, Expression, Schema, TransformProcess, col

__all__ = [
    "Column",
    "DataSet",
    "Expression",
    "HybridNormalizer",
    "ImageScaler",
    "MinMaxScaler",
    "MultiMinMaxScaler",
    "MultiStandardizer",
    "Normalizer",
    "Schema",
    "Standardizer",
    "TransformProcess",
    "col",
]
