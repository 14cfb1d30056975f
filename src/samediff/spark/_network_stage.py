"""The network and the columns, which an estimator hands on to its model."""

from typing import Any

from samediff.config import Accepts, whole
from samediff.errors import ConfigError
from samediff.nn import ComputationGraph
from samediff.spark._stage import Stage, param

_NAMES = Accepts(
    "a column's name, or a list of names",
    lambda v: (
        isinstance(v, str | None)
        or (isinstance(v, list | tuple) and all(isinstance(x, str | None) for x in v))
    ),
    lambda v: v if isinstance(v, str | None) else list(v),
)


class NetworkStage(Stage):
    """The base of `NetworkEstimator` and `NetworkModel`."""

    _HELD, _SUFFIX = "network", ".samediff"

    featuresCol = param("featuresCol", "the features; a list for several inputs", _NAMES)
    labelCol = param("labelCol", "the labels; a list for several outputs", _NAMES)
    featuresMaskCol = param("featuresMaskCol", "the mask of each input, or None", _NAMES)
    labelMaskCol = param("labelMaskCol", "the mask of each output, or None", _NAMES)
    predictionCol = param("predictionCol", "what `predict` gives; empty for none", _NAMES)
    outputCol = param("outputCol", "what `output` gives; empty for none", _NAMES)
    aggregationDepth = param("aggregationDepth", "the levels of the tree that merges", whole(1))

    def __init__(self, network: ComputationGraph, **params: Any) -> None:
        super().__init__()
        if not isinstance(network, ComputationGraph):
            raise ConfigError(
                f"`network` of {type(self).__name__} must be a MultiLayerNetwork or a "
                f"ComputationGraph, but got a {type(network).__name__}. For a file, use "
                "samediff.load."
            )
        self.network = network
        self._setDefault(
            featuresCol="features",
            labelCol="label",
            featuresMaskCol=None,
            labelMaskCol=None,
            predictionCol="prediction",
            outputCol="output",
            aggregationDepth=2,
        )
        self.setParams(**params)
