"""`SameDiff` graphs and their variables."""

from samediff.graph.gradient_check import check_gradients
from samediff.graph.samediff import SameDiff
from samediff.graph.tensor_array import TensorArray
from samediff.graph.variable import SDVariable

__all__ = ["SDVariable", "SameDiff", "TensorArray", "check_gradients"]
