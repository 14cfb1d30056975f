"""More names of `nn`."""

from samediff.nn.layers.distances import L2Distance, L2Normalize
from samediff.nn.layers.reshaping import Flatten, JoinFrames, Permute, Reshape, SplitFrames
from samediff.nn.layers.stacking import Stack, Unstack
from samediff.nn.layers.time_series import DuplicateToTimeSeries, LastStep, ReverseTimeSeries
from samediff.nn.layers.vertices import Subset

__all__ = [
    "DuplicateToTimeSeries",
    "Flatten",
    "JoinFrames",
    "L2Distance",
    "L2Normalize",
    "LastStep",
    "Permute",
    "Reshape",
    "ReverseTimeSeries",
    "SplitFrames",
    "Stack",
    "Subset",
    "Unstack",
]
