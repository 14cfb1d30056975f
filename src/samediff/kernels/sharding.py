"""The rule for a batch that is split over several devices.

XLA splits its own steps, and sums across the devices wherever one sums over the batch. It cannot
look into a kernel, so each either runs under `shard_map` or gives way to its twin.
"""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

from functools import partial
from typing import Any

import jax
from jax.sharding import Mesh, PartitionSpec

from samediff.kernels.primitive import KERNELS
from samediff.kernels.program import Call
from samediff.kernels.steps import Step


def by_shard(mesh: Mesh, step: Step) -> Call | None:
    """Run a kernel on each device's examples. `mesh` has one axis."""
    if (kernel := KERNELS.get(step.name)) is None:
        return None
    split, whole = PartitionSpec(*mesh.axis_names), PartitionSpec()
    count = len(step.inputs) if kernel.sums_examples else kernel.per_example

    def on_shard(*operands: Any) -> Any:
        result = kernel(*operands, **step.params)
        return jax.lax.psum(result, mesh.axis_names) if kernel.sums_examples else result

    function: Any = partial(kernel.twin, **step.params)
    if count and step.inputs[0].shape[0] % mesh.size == 0:
        specs = tuple(split if place < count else whole for place in range(len(step.inputs)))
        result = whole if kernel.sums_examples else split
        function = jax.shard_map(on_shard, mesh=mesh, in_specs=specs, out_specs=result)
    return Call(step.inputs, lambda arrays: function(*(arrays[x] for x in step.inputs)))
