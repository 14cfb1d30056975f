"""More names of `nn`."""

from samediff.nn.layers.capsules import Capsule, CapsuleStrength, PrimaryCapsules
from samediff.nn.layers.local import LocallyConnected1D, LocallyConnected2D
from samediff.nn.layers.normalization import LayerNorm
from samediff.nn.layers.resizing import SpaceToBatch

__all__ = [
    "Capsule",
    "CapsuleStrength",
    "LayerNorm",
    "LocallyConnected1D",
    "LocallyConnected2D",
    "PrimaryCapsules",
    "SpaceToBatch",
]
