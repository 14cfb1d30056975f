"""More names of `nn`."""

from samediff.initializers import (
    BinomialDistribution,
    ConstantDistribution,
    LogNormalDistribution,
    NormalDistribution,
    OrthogonalDistribution,
    ScaledIdentity,
    TruncatedNormalDistribution,
    UniformDistribution,
    VarianceScaling,
)
from samediff.nn.layers.dropout import AlphaDropout, GaussianDropout, GaussianNoise, SpatialDropout
from samediff.nn.weight_noise import DropConnect, WeightNoise

__all__ = [
    "AlphaDropout",
    "BinomialDistribution",
    "ConstantDistribution",
    "DropConnect",
    "GaussianDropout",
    "GaussianNoise",
    "LogNormalDistribution",
    "NormalDistribution",
    "OrthogonalDistribution",
    "ScaledIdentity",
    "SpatialDropout",
    "TruncatedNormalDistribution",
    "UniformDistribution",
    "VarianceScaling",
    "WeightNoise",
]
