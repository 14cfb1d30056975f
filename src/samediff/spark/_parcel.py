"""Sending a network to the workers, where it stays, with its compiled code, between tasks."""

import hashlib
import pickle
from collections import OrderedDict
from dataclasses import replace

from pyspark import SparkContext, cloudpickle

from samediff.nn import ComputationGraph
from samediff.nn.network import restore
from samediff.nn.snapshot import Snapshot

_NETWORKS_KEPT = 2
_kept: OrderedDict[tuple[str, bytes], ComputationGraph] = OrderedDict()


class Parcel:
    """A broadcast network, without updater state. Training changes a copy of its own `purpose`."""

    def __init__(self, context: SparkContext, snapshot: Snapshot, purpose: str) -> None:
        bare = replace(snapshot, slots={}, attachments={}, underway={})
        # Unlike a broadcast's own pickle, this carries layers that the main program defines.
        content = cloudpickle.dumps(bare)  # type: ignore[no-untyped-call]
        self._key = purpose, hashlib.sha256(content).digest()
        self._content = context.broadcast(content)

    @property
    def is_open(self) -> bool:
        """Whether this process has the network already."""
        return self._key in _kept

    def open(self) -> ComputationGraph:
        """The network, on a worker."""
        if not self.is_open:
            _kept[self._key] = restore(pickle.loads(self._content.value))
        _kept.move_to_end(self._key)
        if len(_kept) > _NETWORKS_KEPT:
            _kept.popitem(last=False)
        return _kept[self._key]

    def destroy(self) -> None:
        """Free the broadcast, on the driver."""
        self._content.destroy()
