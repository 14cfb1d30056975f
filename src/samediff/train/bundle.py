"""Several steps in one dispatch.

Starting a computation takes longer than a small model's step, and a tenth of a medium one's. An
embedding's table needs a pass over all its rows only once for all steps.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax

from samediff import kernels
from samediff.arrays import Array
from samediff.kernels import runtime
from samediff.train.rule import Rule

_SMALL, _MEDIUM = 100_000, 1 << 25  # Parameters
_MOST_ARRAYS = 100
_MOST_UPDATES = 1 << 29  # Of single parameters in a dispatch, whose end Ctrl-C waits for.
_TALL = 16  # A table has at least so many columns, and so many times as many rows.

# Together these take a third off a small step: the first lets updater state change in place.
_XLA_OPTIONS = {
    "xla_cpu_copy_insertion_use_region_analysis": True,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


class Limits(NamedTuple):
    """The most steps and bytes in a bundle."""

    steps: int
    nbytes: int
    always: bool = True
    """If not, it takes `FEWEST_STEPS` of the batch, and a step that `kernels.suits_loop`."""

    def capacity(self, batch: Any) -> int:
        """The height of a stack of such batches."""
        size: int = sum(array.nbytes for array in jax.tree.leaves(batch))
        return max(1, min(self.steps, self.nbytes // max(size, 1)))


OF_SMALL = Limits(128, 384 << 10)  # They stay in the second-level cache.
OF_MEDIUM = Limits(16, 4 << 20, always=False)
FEWEST_STEPS = 4


def limits(parameters: Mapping[str, Array], rules: Mapping[str, Rule]) -> Limits | None:
    """None for a model whose steps each get a dispatch."""
    size = sum(array.size for array in parameters.values())
    tables = [parameters[name] for name, rule in rules.items() if _is_table(parameters[name], rule)]
    in_tables = sum(table.size for table in tables)
    if all(array.ndim <= 2 for array in parameters.values()):  # It has no filters.
        if size <= _SMALL:
            return OF_SMALL
        if size - in_tables <= max(_SMALL, in_tables // 4):
            return Limits(min(max(_MOST_UPDATES // size, FEWEST_STEPS), 128), 2 << 20)
    is_medium = size <= _MEDIUM and len(parameters) <= _MOST_ARRAYS
    return OF_MEDIUM if is_medium and runtime.library_in_use() else None


def _is_table(array: Array, rule: Rule) -> bool:
    """Whether it looks like one that `kernels.deferring` serves."""
    is_tall = array.ndim == 2 and _TALL <= array.shape[1] <= len(array) / _TALL
    return is_tall and rule.is_fused(array) and not (rule.penalizes or rule.idle)


@functools.cache
def compiler_options() -> dict[str, Any]:
    """XLA's options for a bundle. They come and go between releases, and an unknown one raises."""
    try:
        jax.jit(lambda: (), compiler_options=_XLA_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return _XLA_OPTIONS


class Bundle:
    """Batches of one shape, stacked.

    The stack has a fixed height however full it is. So one compiled loop serves any number of
    steps, and how they were bundled cannot change a bit of the result.
    """

    def __init__(self, batch: Any, capacity: int) -> None:
        arrays, structure = jax.tree.flatten(batch)
        self._structure: Any = structure
        self._kinds = kinds(arrays)
        self.capacity, self.count = capacity, 0
        self._stacks = [kernels.aligned((self.capacity, *x.shape), x.dtype) for x in arrays]
        self.add(batch)

    @property
    def is_full(self) -> bool:
        return self.count == self.capacity

    def add(self, batch: Any) -> bool:
        """Take `batch` if it is like the others. There must be room."""
        arrays, structure = jax.tree.flatten(batch)
        if fits := self._structure == structure and kinds(arrays) == self._kinds:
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


def kinds(arrays: list[Array]) -> tuple[Any, ...]:
    """What a stack of them depends on."""
    return tuple([(array.shape, array.dtype) for array in arrays])


def run(step: Callable[[Any, Any], Any], state: Any, lessons: Any, count: Any) -> Any:
    """Train on the first `count` of some stacked batches."""

    def next_state(index: Any, state: Any) -> Any:
        return step(state, jax.tree.map(lambda stack: stack[index], lessons))

    return jax.lax.fori_loop(0, count, next_state, state)
