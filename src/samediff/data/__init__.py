"""Data sets, and the preprocessing that a model file holds."""

from samediff.data.dataset import DataSet
from samediff.data.standardizer import Standardizer

__all__ = ["DataSet", "Standardizer"]
