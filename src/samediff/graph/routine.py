"""The interpreter: a list of steps, run on JAX values and usually under `jit`."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from samediff.errors import DataError, NumericalError, SameDiffError, ShapeError
from samediff.graph.model import Node, Value, unique
from samediff.ops.checks import collecting, filled
from samediff.ops.table import Tensor, blaming, leaves

Env = dict[Value, Tensor]


class Problem(NamedTuple):
    """What a check that fails will raise."""

    error: type[SameDiffError]
    node: Node
    text: str

    def exception(self, came: float) -> SameDiffError:
        return self.error(f"{self.node.title}: {filled(self.text, came)}")


@dataclass
class Frame:
    """What steps share beside their values.

    Compiled code cannot raise. So each check has a number. `fault` holds that of the first to fail,
    or else 0, with the value that it failed on, and the host looks at it when the run ends.
    """

    key: Tensor
    training: bool
    problems: dict[Problem, int]
    fault: Tensor = field(default_factory=lambda: np.zeros(2))
    debug: bool = False
    differentiating: bool = False
    nudges: Mapping[Value, Tensor] = field(default_factory=dict)
    """Zeros that are added to values as they are computed, in order to differentiate by them."""

    def inner(self, **changes: Any) -> "Frame":
        """A frame for code that JAX traces on its own, whose `fault` the caller must carry out."""
        return dataclasses.replace(self, **changes)

    def check(self, ok: Tensor, problem: Problem, came: Tensor = 0) -> None:
        number = self.problems.setdefault(problem, len(self.problems) + 1)
        fault = jax.lax.stop_gradient(jnp.array([number, came], np.float64))
        self.fault = jnp.where(is_clear(self.fault) & ~ok, fault, self.fault)


def is_clear(fault: Tensor) -> Tensor:
    return fault[0] == 0


def raise_fault(fault: Tensor, problems: Mapping[Problem, int]) -> None:
    if problems and not is_clear(fault := np.asarray(fault)):
        raise list(problems)[int(fault[0]) - 1].exception(fault[1])


@dataclass(eq=False)
class Step:
    """A node, ready to run."""

    node: Node
    run: Callable[[Env, Frame], Sequence[Tensor]]
    reads: tuple[Value, ...]
    outputs: tuple[Value, ...]
    known: tuple[Value, ...] = ()
    """The reads whose contents it needs while it is traced."""
    foldable: bool = False
    """Whether it can be computed while tracing, once its reads are known."""
    reads_shapes: bool = False
    eager: bool = False
    """Whether it cannot be compiled."""
    draws: bool = False
    """Whether it uses the frame's random key."""


class Routine:
    """Steps in order, with what they need from outside."""

    def __init__(self, steps: Sequence[Step], results: Iterable[Value] = ()) -> None:
        self.steps, self.results = steps, tuple(results)
        self.made = {value for step in steps for value in step.outputs}
        read = [*(value for step in steps for value in step.reads), *self.results]
        self.free = unique(value for value in read if value not in self.made)
        self.draws = any(step.draws for step in steps)

        self._folded: set[Step] = set()
        wanted = _conditions_of_shapes(steps)
        for step in reversed(steps):
            if wanted.intersection(step.outputs):
                self._folded.add(step)
                wanted.update(() if step.reads_shapes else step.reads)
            wanted.update(step.known)
        self.known = tuple(value for value in self.free if value in wanted)
        self.eager = any(s.eager for s in steps) or not all(s.foldable for s in self._folded)

    def __call__(self, given: Mapping[Value, Tensor], frame: Frame) -> list[Tensor]:
        """Compute the results from `given`, which has all that is free."""
        env = {value: given[value] for value in self.free}
        for step in self.steps:
            for value, y in zip(step.outputs, self._run(step, env, frame), strict=True):
                y = _as_type(y, value.dtype) if step not in self._folded else _on_host(y, value)
                env[value] = y + frame.nudges[value] if value in frame.nudges else y
                if frame.debug and value.is_inexact and step.node.op != "gradient":
                    _check_finite(step.node, y, env, frame)
        return [env[value] for value in self.results]

    def _run(self, step: Step, env: Env, frame: Frame) -> Sequence[Tensor]:
        when = jax.ensure_compile_time_eval() if step in self._folded else nullcontext()
        inputs = [env[x] for x in step.node.inputs if isinstance(x, Value)]
        with when, collecting() as checks, blaming(step.node.title, inputs):
            results = step.run(env, frame)
            if len(results) != len(step.outputs):
                raise ShapeError(
                    f"It gave {len(results)} results, and {len(step.outputs)} when the graph was "
                    "built. State the sizes that their number depends on."
                )
        for ok, text, came in checks:
            frame.check(ok, Problem(DataError, step.node, text), came)
        return results


def _conditions_of_shapes(steps: Sequence[Step]) -> set[Value]:
    """The conditions that shapes decide. Their other branch may not suit these shapes at all."""
    decided: set[Value] = set()
    for step in steps:
        if step.foldable and (step.reads_shapes or decided.issuperset(step.reads)):
            decided.update(step.outputs)
    return decided & {step.node.inputs[0] for step in steps if step.node.op == "cond"}


def _check_finite(node: Node, y: Tensor, env: Env, frame: Frame) -> None:
    """An infinity that the op was handed, as in a mask for softmax, is not its doing."""
    given = leaves((*node.inputs, *node.attributes.values(), *node.reads))
    floats = (env[x] if isinstance(x, Value) else x for x in given if isinstance(x, Value | float))
    handed = jnp.array([False, *(jnp.isinf(x).any() for x in floats)]).any()
    ok = ~jnp.isnan(y).any() & (handed | jnp.isfinite(y).all())
    text = "it is the first op to give NaN or infinity. Look at its inputs."
    frame.check(ok, Problem(NumericalError, node, text))


def _as_type(y: Tensor, dtype: np.dtype[Any]) -> Tensor:
    exact = y.dtype == dtype and not getattr(y, "weak_type", False)
    return y if exact else jax.lax.convert_element_type(y, dtype)


def _on_host(y: Tensor, value: Value) -> Tensor:
    return y.astype(value.dtype) if isinstance(y, jax.core.Tracer) else np.asarray(y, value.dtype)
