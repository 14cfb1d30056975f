"""Table pipelines as data. Only the private modules import Polars, and they load on first use."""

from samediff.data.transforms.analysis import DataAnalysis, analyze
from samediff.data.transforms.expressions import Expression, col
from samediff.data.transforms.process import TransformProcess
from samediff.data.transforms.schema import Column, Schema

__all__ = ["Column", "DataAnalysis", "Expression", "Schema", "TransformProcess", "analyze", "col"]
