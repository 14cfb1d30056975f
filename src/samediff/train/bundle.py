"""Several steps in one dispatch. Starting a computation takes longer than a small model's step."""

import functools
from typing import Any

import jax

from samediff import kernels
from samediff.arrays import Array

_MOST_PARAMETERS = 100_000
_MOST_STEPS = 128
_MOST_BYTES = 384 << 10  # They stay in the second-level cache.

# Together these take a third off a small step: the first lets updater state change in place.
_XLA_OPTIONS = {
    "xla_cpu_copy_insertion_use_region_analysis": True,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


def worth_bundling(parameters: list[Array]) -> bool:
    """Whether a model is small and has no filters: XLA's convolution is far slower in a loop."""
    size = sum(array.size for array in parameters)
    return size <= _MOST_PARAMETERS and all(array.ndim <= 2 for array in parameters)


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

    def __init__(self, batch: Any) -> None:
        arrays, structure = jax.tree.flatten(batch)
        self._structure: Any = structure
        self._kinds = _kinds(arrays)
        self.capacity, self.count = capacity(arrays), 0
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
