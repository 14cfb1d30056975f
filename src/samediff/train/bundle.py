"""Several steps in one dispatch.

Starting a computation takes longer than a small model's step, and an embedding's table needs a
pass over all its rows only once for all steps.
"""

import functools
from collections.abc import Mapping
from typing import Any

import jax

from samediff import kernels
from samediff.arrays import Array
from samediff.train.rule import Rule

_MOST_PARAMETERS = 100_000
_FEWEST_STEPS, _MOST_STEPS = 4, 128
_MOST_UPDATES = 1 << 29  # Of single parameters in a dispatch, whose end Ctrl-C waits for.
_TALL = 16
_MOST_BYTES = 384 << 10  # They stay in the second-level cache.

# Together these take a third off a small step: the first lets updater state change in place.
_XLA_OPTIONS = {
    "xla_cpu_copy_insertion_use_region_analysis": True,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


def most_steps(parameters: Mapping[str, Array], rules: Mapping[str, Rule]) -> int:
    """How many steps to bundle, or 0: XLA's convolution is far slower in a loop, for one."""
    size = sum(array.size for array in parameters.values())
    in_tables = sum(
        parameters[k].size for k, rule in rules.items() if _is_table(parameters[k], rule)
    )
    has_filters = any(array.ndim > 2 for array in parameters.values())
    if has_filters or size - in_tables > max(_MOST_PARAMETERS, in_tables // 4):
        return 0
    return min(_MOST_STEPS, max(_MOST_UPDATES // max(size, 1), _FEWEST_STEPS))


def _is_table(array: Array, rule: Rule) -> bool:
    """Whether it looks like one that `kernels.deferring` serves."""
    is_tall = array.ndim == 2 and len(array) >= _TALL * array.shape[1]
    return is_tall and rule.is_fused(array) and not (rule.penalizes or rule.idle)


@functools.cache
def compiler_options() -> dict[str, Any]:
    """XLA's options for a bundle. They come and go between releases, and an unknown one raises."""
    try:
        jax.jit(lambda: (), compiler_options=_XLA_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return _XLA_OPTIONS


def capacity(batch: Any) -> int:
    """The height of a stack of such batches."""
    size: int = sum(array.nbytes for array in jax.tree.leaves(batch))
    return max(1, min(_MOST_STEPS, _MOST_BYTES // max(size, 1)))


class Bundle:
    """Batches of one shape, stacked.

    The stack has a fixed height however full it is. So one compiled loop serves any number of
    steps, and how they were bundled cannot change a bit of the result.
    """

    def __init__(self, batch: Any, most: int) -> None:
        arrays, structure = jax.tree.flatten(batch)
        self._structure: Any = structure
        self._kinds = _kinds(arrays)
        self.capacity, self.count = min(capacity(arrays), most), 0
        self._stacks = [kernels.aligned((self.capacity, *x.shape), x.dtype) for x in arrays]
        self.add(batch)

    @property
    def is_full(self) -> bool:
        return self.count == self.capacity

    def add(self, batch: Any) -> bool:
        """Take `batch` if it is like the others. There must be room."""
        arrays, structure = jax.tree.flatten(batch)
        if fits := self._structure == structure and _kinds(arrays) == self._kinds:
            for stack, array in zip(self._stacks, arrays, strict=True):
                stack[self.count] = array
            self.count += 1
        return fits

    def extend(self, batches: Any, start: int) -> int:
        """Take of some stacked batches, which are like the others, those from `start` that fit."""
        arrays = jax.tree.leaves(batches)
        count = min(len(arrays[0]) - start, self.capacity - self.count)
        for stack, array in zip(self._stacks, arrays, strict=True):
            stack[self.count : self.count + count] = array[start : start + count]
        self.count += count
        return count

    def stacked(self) -> Any:
        """A batch whose arrays have a first axis for the steps."""
        return jax.tree.unflatten(self._structure, self._stacks)


def _kinds(arrays: list[Array]) -> list[Any]:
    return [(array.shape, array.dtype) for array in arrays]
