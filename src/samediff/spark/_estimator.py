"""`NetworkEstimator`."""

from dataclasses import replace
from typing import Any

from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from samediff.config import FLAG, Accepts, is_whole, whole
from samediff.errors import ConfigError
from samediff.nn import ComputationGraph
from samediff.nn.network import restore
from samediff.spark import _columns, _shares
from samediff.spark._averaging import Averaging
from samediff.spark._checkpoint import Checkpoint, check_path
from samediff.spark._frames import check_frame
from samediff.spark._model import NetworkModel
from samediff.spark._network_stage import NetworkStage
from samediff.spark._stage import param

_WORKERS = Accepts(
    "a whole number of at least 1, or None",
    lambda v: v is None or is_whole(v, 1),
    lambda v: v and int(v),
)


class NetworkEstimator(NetworkStage, Estimator[NetworkModel]):
    """Trains a copy of `network` by parameter averaging, and gives a `NetworkModel`.

    In a round, each worker takes `averagingFrequency` steps on batches of `batchSize` rows. Then
    parameters and updater state are averaged, each worker weighted by its rows in that round.
    The keywords are Spark parameters, which `explainParams()` lists.
    """

    __module__ = "samediff.spark"  # A saved Pipeline names its stages' classes.

    epochs = param("epochs", "the passes over the data", whole(1))
    batchSize = param("batchSize", "the rows in one step of one worker", whole(1))
    averagingFrequency = param("averagingFrequency", "a worker's steps in a round", whole(1))
    numWorkers = param("numWorkers", "the workers; by default one for each partition", _WORKERS)
    shuffle = param("shuffle", "whether a worker's rows get a new order in each epoch", FLAG)
    checkpointPath = param("checkpointPath", "the file to write each round and resume", check_path)

    def __init__(self, network: ComputationGraph, **params: Any) -> None:
        super().__init__(network, **params)
        self._setDefault(
            epochs=1,
            batchSize=32,
            averagingFrequency=5,
            numWorkers=None,
            shuffle=True,
            checkpointPath=None,
        )

    def _fit(self, dataset: DataFrame) -> NetworkModel:
        frame, get = check_frame(dataset, "`fit`"), self.getOrDefault
        if self.network.solver:
            raise ConfigError(
                "Parameter averaging cannot train by a `solver`, whose search directions do not "
                "carry over to the mean. Set the network's `solver` to None."
            )
        reader, columns = _columns.choose(self, self.network, frame, labels=True)
        first = replace(self.network.__getstate__(), underway={})
        settings = {name: get(name) for name in ("batchSize", "averagingFrequency", "shuffle")}
        path = get("checkpointPath")
        run = Averaging(
            first,
            reader,
            batch_size=get("batchSize"),
            frequency=get("averagingFrequency"),
            shuffle=get("shuffle"),
            depth=get("aggregationDepth"),
            checkpoint=Checkpoint(path, first, settings) if path else None,
        )
        run.fit(_shares.numbered(frame, columns, get("numWorkers"), get("shuffle")), get("epochs"))
        model = NetworkModel(restore(run.network))
        model._rounds = run.rounds
        return self._copyValues(model)
