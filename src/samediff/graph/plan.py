"""The compiled form of one request: these outputs, from these fed values.

Sizes and other attributes must be known to compile. Those that follow from constants and shapes
are worked out while tracing. For any other, the plan is cut in two, and the second part is
compiled once for each value that the first gives.
"""

from collections.abc import Collection, Mapping, MutableMapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import jax
import numpy as np

from samediff import kernels
from samediff.graph import fusion, gradients
from samediff.graph.lowering import Lowering
from samediff.graph.model import Value
from samediff.graph.predicting import Predictor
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
        self.stored = frozenset(x for x in self.free if x.is_stored and x not in given)
        self.unfed = [x for x in self.free if not x.is_stored and x not in given]
        self._targets = targets
        self._stages: list[_Stage] = []
        needed = set(targets)
        for steps in reversed(cut(whole.steps, given)):
            results = [value for step in steps for value in step.outputs if value in needed]
            self._stages.insert(0, _Stage(Routine(steps, results), self.stored, debug))
            needed.update(self._stages[0].routine.free)

    def __call__(
        self, env: MutableMapping[Value, Tensor], key: Tensor, training: bool, predictor: Predictor
    ) -> list[Tensor]:
        """`env` has what is free, and gets the stages' results. `key` is for a plan that draws."""
        with engine():
            for stage in self._stages:
                env.update(stage(env, key, training, predictor))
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
    def __init__(self, routine: Routine, stored: Collection[Value], debug: bool) -> None:
        self.routine, self._debug = routine, debug
        traced = [value for value in routine.free if value not in routine.known]
        self._data = [value for value in traced if value not in stored]
        self._weights = [value for value in traced if value in stored]
        self._problems: dict[Problem, int] = {}
        backward = [step.node for step in routine.steps if step.node.op == "gradient"]
        self._has_gradients = bool(backward)
        options = fusion.compiler_options(x for node in backward for x in gradients.losses(node))
        self._tuned = kernels.jit(self._listed, static_argnums=(0, 1), compiler_options=options)

    def __call__(
        self, env: Mapping[Value, Tensor], key: Tensor, training: bool, predictor: Predictor
    ) -> Env:
        known = (np.asarray(env[value]) for value in self.routine.known)
        settings = tuple((x.dtype, x.shape, x.tobytes()) for x in known), training
        data = [*(env[value] for value in self._data), key if self.routine.draws else None]
        if self.routine.eager:
            with jax.disable_jit():
                results, fault = self._run(*settings, env, data)
        elif self._has_gradients or not kernels.are_native():
            weights = [env[value] for value in self._weights]
            results, fault = self._tuned(*settings, weights, kernels.arrived(data))
        else:
            results, fault = predictor.run(self._run, settings, data)
        if fault is not None:
            raise_fault(fault, self._problems)
        return dict(zip(self.routine.results, results, strict=True))

    def _listed(
        self, frozen: tuple[_Frozen, ...], training: bool, weights: list[Tensor], data: list[Tensor]
    ) -> Any:
        return self._run(frozen, training, dict(zip(self._weights, weights, strict=True)), data)

    def _run(
        self,
        frozen: tuple[_Frozen, ...],
        training: bool,
        stored: Mapping[Value, Tensor],
        data: list[Tensor],
    ) -> tuple[list[Tensor], Tensor | None]:
        """`data` ends with the words of the random key. Without a check, there is no fault."""
        *tensors, words = data
        known = [np.frombuffer(bits, dtype).reshape(shape) for dtype, shape, bits in frozen]
        given = dict(zip((*self.routine.known, *self._data), (*known, *tensors), strict=True))
        given |= {value: stored[value] for value in self._weights}
        key = random_key(np.zeros(2, np.uint32) if words is None else words)
        frame = Frame(key, training, self._problems, debug=self._debug)
        return self.routine(given, frame), frame.fault if self._problems else None
