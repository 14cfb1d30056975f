"""From a graph of ops to a network of layers that a DL4J zip can hold.

`walk` follows the graph on trial sizes. Ops that only move values about add no layer: they
rearrange a `View`, whose tags say where each value came from. Every other op has a rule, which asks
`routing` for its input in the order that its layer needs. `assembly` then joins what belongs in one
layer, and puts a loss on each output.
"""

from collections.abc import Sequence

from samediff.errors import UnsupportedError
from samediff.formats.dl4j.write_config import write_config
from samediff.formats.lifting import assembly
from samediff.formats.lifting.walk import Walk, last_values
from samediff.graph import SameDiff
from samediff.nn.snapshot import Snapshot

__all__ = ["to_network"]


def to_network(sd: SameDiff, *, outputs: Sequence[str] | None = None) -> Snapshot:
    """A network with the graph's inputs, layouts and outputs, under their names.

    By default the outputs are the arrays that nothing reads.
    """
    walk = Walk(sd, [*map(sd._value, outputs)] if outputs else last_values(sd))
    if walk.problems:
        raise UnsupportedError(
            "DL4J's layers cannot express this graph:\n"
            + "".join(f"  - {problem}\n" for problem in walk.report())
            + "Save it as a .samediff file, or for Java as a .fb file."
        )
    snapshot = assembly.snapshot(walk.inputs, walk.outputs, walk.dtype, sd.seed)
    write_config(snapshot)  # It lists the layers that a zip cannot hold in their places.
    return snapshot
