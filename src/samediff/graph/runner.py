"""Running a graph: compiled on request, or node by node in eager mode."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import jax
import numpy as np

from samediff.arrays import Array
from samediff.errors import DataError, NumericalError
from samediff.graph import intake
from samediff.graph.builder import Graph
from samediff.graph.lowering import Lowering
from samediff.graph.model import Node, Value, order
from samediff.graph.plan import Plan, engine, random_key
from samediff.graph.predicting import Predictor
from samediff.graph.routine import Env, Frame, Routine, raise_fault
from samediff.ops.table import Tensor

_PLANS_KEPT = 128


class Runner:
    """Keeps the compiled plans, and counts the runs that drew random numbers."""

    def __init__(self, graph: Graph, seed: int) -> None:
        self.graph, self.seed = graph, seed
        self.draws = 0
        self.debug = False
        self._plan = lru_cache(_PLANS_KEPT)(lambda edits, *request: Plan(*request))
        self._computed: Env = {}
        self._waiting: set[Value] = set()
        self._stamp: object = None

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.graph.store)  # Not sooner, as it starts JAX.

    def run(
        self,
        targets: Sequence[Value],
        feeds: Mapping[Value, Any],
        training: bool,
        key: Tensor = None,
        debug: bool = False,
    ) -> list[Array]:
        """Compute `targets`. Unless it is given a `key`, each run draws anew."""
        debug |= self.debug
        plan = self._plan(self.graph.edits, tuple(targets), frozenset(feeds), debug)
        given = {v: intake.fitting(x, v).astype(v.dtype, copy=False) for v, x in feeds.items()}
        check_fed(plan.unfed, targets)
        if key is None and plan.draws:
            key = self._key(self.draws)
            self.draws += 1

        def call(version: object) -> list[Array]:
            predictor = self._predictor
            predictor.prepare(plan.stored, version)
            env = ChainMap(given, predictor.arrays)
            if debug:
                _check_finite({value: env[value] for value in plan.free})
            return [np.array(y) for y in plan(env, key, training, predictor)]

        return self.graph.store.holding_still(call)

    def compute_now(self, node: Node) -> None:
        """Eager mode: compute a new node, unless it waits for a placeholder."""
        stamp = self.graph.edits, self.graph.store.stamp()
        if stamp != self._stamp:
            self._computed, self._waiting, self._stamp = {}, set(), stamp
        computed, waiting, lowering = self._computed, self._waiting, Lowering()
        for needed in order(node.outputs, lambda value: value in computed or value in waiting):
            if any(value.kind == "placeholder" or value in waiting for value in needed.reads):
                waiting.update(needed.outputs)
            else:
                self._compute(Routine([lowering.step(needed)], needed.outputs))

    def computed(self, value: Value) -> Array | None:
        """Eager mode: a copy of what `value` holds, unless it waits for a placeholder."""
        if value.node:
            self.compute_now(value.node)
        return np.array(self._computed[value]) if value in self._computed else None

    def _compute(self, routine: Routine) -> None:
        def call(arrays: Env) -> None:
            arrays |= {value: self._computed[value] for value in routine.free if value.node}
            with engine(), jax.disable_jit(routine.eager):
                frame = Frame(random_key(self._key(0)), False, {}, debug=self.debug)
                # A result may be a stored array itself, which training would delete.
                results = jax.device_get(routine(arrays, frame))
            raise_fault(frame.fault, frame.problems)
            self._computed.update(zip(routine.results, map(np.array, results), strict=True))

        self.graph.store.using([value for value in routine.free if value.is_stored], call)

    def _key(self, number: int) -> Array:
        return np.random.SeedSequence([self.seed, number]).generate_state(2)


def check_fed(missing: Sequence[Value], targets: Sequence[Value]) -> None:
    if missing:
        raise DataError(
            f"Computing {', '.join(repr(value.name) for value in targets[:5])} needs the "
            f"placeholder {', '.join(map(repr, missing))}, which got no array. Pass one by name."
        )


def _check_finite(arrays: Env) -> None:
    for value, array in arrays.items():
        # Constants hold infinities on purpose, as in masks.
        if value.kind != "constant" and not np.isfinite(array).all():
            raise NumericalError(
                f"The {value.kind} {value.name!r} holds NaN or infinity before any op has run. "
                "Replace those values."
            )
