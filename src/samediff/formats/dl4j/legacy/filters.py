"""The filters of 1-D convolutions, whose values DL4J has read in another order since 1.0.0-M1."""

from dataclasses import replace

from samediff import nn
from samediff.arrays import Array
from samediff.formats.dl4j.settings import Json
from samediff.formats.dl4j.translate import innermost
from samediff.formats.dl4j.vertices import read_vertices
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.snapshot import Snapshot


def with_todays_filters(snapshot: Snapshot, config: Json) -> Snapshot:
    """Reorder the filters of a file up to 1.0.0-beta6, so that it computes what it was trained to.

    Those of 1.0.0-beta7 have the old order too, but nothing tells its files from later ones.
    """
    values, slots = dict(snapshot.values), dict(snapshot.slots)
    for name, vertex in read_vertices(config).items():
        node = snapshot.architecture.nodes.get(name)
        if not node or not vertex.java or not isinstance(unwrapped(node.layer), nn.Conv1D):
            continue
        if "rnnDataFormat" not in innermost(vertex.java):
            key = node.key("W")
            values[key] = _reordered(values[key])
            if key in slots:
                slots[key] = {slot: _reordered(x) for slot, x in slots[key].items()}
    return replace(snapshot, values=values, slots=slots)


def _reordered(w: Array) -> Array:
    return w.T.reshape(w.shape)
