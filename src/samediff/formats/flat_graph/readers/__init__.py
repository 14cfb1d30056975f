"""For each op of DL4J's, a function of the node and its inputs that adds our ops."""

from samediff.formats.flat_graph.readers import (
    arithmetic,
    images,
    neural,
    recurrent,
    shapes,
    tensor_arrays,
)
from samediff.formats.flat_graph.readers.call import Call, Reader

__all__ = ["READERS", "Call"]

READERS: dict[str, Reader] = {
    name.lower(): reader
    for module in (arithmetic, images, neural, recurrent, shapes, tensor_arrays)
    for name, reader in module.READERS.items()
}
"""By the op's name in lower case, which DL4J does not keep to."""
