"""The compiled form of one request: these outputs, from these fed values.

Sizes and other attributes must be known to compile. Those that follow from constants and shapes
are worked out while tracing. For any other, the plan is cut in two, and the second part is
compiled once for each value that the first gives.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import jax
import numpy as np

from samediff import kernels
from samediff.graph import fusion, gradients
from samediff.graph.lowering import Lowering
from samediff.graph.model import Value
from samediff.graph.routine import Env, Frame, Problem, Routine, Step, raise_fault
from samediff.ops.table import Tensor

_Frozen = tuple[np.dtype[Any], tuple[int, ...], bytes]


def engine() -> AbstractContextManager[Any]:
    """The settings of JAX that graphs run under: every dtype as declared, at full precision."""
    stack = ExitStack()
    stack.enter_context(jax.enable_x64())
    stack.enter_context(jax.default_matmul_precision("highest"))
    return stack


def random_key(words: Tensor) -> Tensor:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


class Plan:
    """Computes `targets`. `free` lists the fed and stored values that it takes."""

    def __init__(self, targets: Sequence[Value], given: Collection[Value], debug: bool) -> None:
        whole = Routine(Lowering(given).steps(targets), targets)
        self.free, self.draws = whole.free, whole.draws
        self._targets = targets
        self._stages: list[_Stage] = []
        needed = set(targets)
        for steps in reversed(cut(whole.steps, given)):
            results = [value for step in steps for value in step.outputs if value in needed]
            self._stages.insert(0, _Stage(Routine(steps, results), debug))
            needed.update(self._stages[0].routine.free)

    def __call__(self, given: Mapping[Value, Tensor], key: Tensor, training: bool) -> list[Tensor]:
        env = dict(given)
        with engine():
            for stage in self._stages:
                env.update(stage(env, key, training))
        return [env[value] for value in self._targets]


def cut(steps: Sequence[Step], given: Collection[Value] = ()) -> list[list[Step]]:
    """Split `steps` where the host must look at a result before the rest can be compiled."""
    parts: list[list[Step]] = [[]]
    foldable: set[Value] = set()
    pending: set[Value] = set()

    def is_foldable(value: Value) -> bool:
        return value in foldable or (value.kind == "constant" and value not in given)

    for step in steps:
        after_eager = bool(parts[-1]) and parts[-1][-1].eager
        if step.eager != after_eager or pending.intersection(step.known):
            parts.append([])
            pending.clear()
        parts[-1].append(step)
        folds = step.foldable and (step.reads_shapes or all(map(is_foldable, step.reads)))
        (foldable if folds else pending).update(step.outputs)
    return [part for part in parts if part]


class _Stage:
    def __init__(self, routine: Routine, debug: bool) -> None:
        self.routine, self._debug = routine, debug
        self._traced = [value for value in routine.free if value not in routine.known]
        self._problems: dict[Problem, int] = {}
        backward = (step.node for step in routine.steps if step.node.op == "gradient")
        options = fusion.compiler_options(x for node in backward for x in gradients.losses(node))
        self._compiled = jax.jit(self._run, static_argnums=(0, 1), compiler_options=options)
        self._tuned = kernels.jit(self._run, static_argnums=(0, 1), compiler_options=options)

    def __call__(self, env: Env, key: Tensor, training: bool) -> Env:
        known = (np.asarray(env[value]) for value in self.routine.known)
        frozen = tuple((x.dtype, x.shape, x.tobytes()) for x in known)
        arguments = frozen, training, [env[value] for value in self._traced], key
        if self.routine.eager:
            with jax.disable_jit():
                results, fault = self._run(*arguments)
        elif any(isinstance(x, jax.core.Tracer) for x in arguments[2]):  # It may be differentiated.
            results, fault = self._compiled(*arguments)
        else:
            results, fault = self._tuned(frozen, training, kernels.arrived(arguments[2]), key)
        raise_fault(fault, self._problems)
        return dict(zip(self.routine.results, results, strict=True))

    def _run(
        self, frozen: tuple[_Frozen, ...], training: bool, tensors: list[Tensor], key: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        known = [np.frombuffer(data, dtype).reshape(shape) for dtype, shape, data in frozen]
        given = zip((*self.routine.known, *self._traced), (*known, *tensors), strict=True)
        frame = Frame(random_key(key), training, self._problems, debug=self._debug)
        return self.routine(dict(given), frame), frame.fault
