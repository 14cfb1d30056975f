"""Data sets, and the preprocessing that a model file holds."""

from samediff.data import images
from samediff.data.batches import Batches
from samediff.data.classics import load_cifar10, load_iris, load_mnist
from samediff.data.dataset import DataSet
from samediff.data.images.folder import ImageFolder
from samediff.data.images.loader import ImageLoader
from samediff.data.indexed import DataSetIterator
from samediff.data.multi import HybridNormalizer, MultiMinMaxScaler, MultiStandardizer
from samediff.data.normalizer import Normalizer
from samediff.data.scalers import ImageScaler, MinMaxScaler
from samediff.data.standardizer import Standardizer
from samediff.data.transforms import Column, Expression, Schema, TransformProcess, col

__all__ = [
    "Batches",
    "Column",
    "DataSet",
    "DataSetIterator",
    "Expression",
    "HybridNormalizer",
    "ImageFolder",
    "ImageLoader",
    "ImageScaler",
    "MinMaxScaler",
    "MultiMinMaxScaler",
    "MultiStandardizer",
    "Normalizer",
    "Schema",
    "Standardizer",
    "TransformProcess",
    "col",
    "images",
    "load_cifar10",
    "load_iris",
    "load_mnist",
]
