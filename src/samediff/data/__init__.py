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

__all__ = [
    "Batches",
    "DataSet",
    "DataSetIterator",
    "HybridNormalizer",
    "ImageFolder",
    "ImageLoader",
    "ImageScaler",
    "MinMaxScaler",
    "MultiMinMaxScaler",
    "MultiStandardizer",
    "Normalizer",
    "Standardizer",
    "images",
    "load_cifar10",
    "load_iris",
    "load_mnist",
]
