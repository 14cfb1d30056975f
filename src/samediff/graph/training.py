"""Training a graph: its losses, as the function that the networks' trainer minimizes."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from samediff.arrays import Array
from samediff.errors import ConfigError
from samediff.graph import fusion, gradients
from samediff.graph.builder import Graph
from samediff.graph.lowering import Lowering
from samediff.graph.model import Value, order
from samediff.graph.plan import cut
from samediff.graph.routine import Frame, Routine, is_clear
from samediff.graph.runner import check_fed
from samediff.ops.table import Tensor
from samediff.train.normalization import GradientNormalization
from samediff.train.rule import Rule
from samediff.train.schedules import Clock
from samediff.train.step import Objective, Values
from samediff.train.trainer import Trainer
from samediff.train.updaters import Adam

Slots = Mapping[str, Array]


@dataclass
class Progress:
    """What training has left behind, beside the variables."""

    iteration: int = 0
    epoch: int = 0
    slots: Mapping[Value, Slots] = field(default_factory=dict)


def losses_of(graph: Graph) -> tuple[Value, ...]:
    if not graph.losses:
        raise ConfigError("The graph has no loss yet. Call `mark_as_loss()` on a variable.")
    return graph.losses


def trained(graph: Graph) -> list[Value]:
    """The variables that the losses have a gradient by."""
    reached = gradients.sources(losses_of(graph))
    return [v for v in graph.values.values() if v.kind == "variable" and v in reached]


class Training:
    """The settings that the last `fit` was given, and the trainer that was made from them."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.rule = Rule(Adam())
        self.rules: dict[Value, Rule] = {}
        """For the variables that do not follow `rule`."""
        self.groups: list[tuple[GradientNormalization, Sequence[Value]]] = []
        """The layers of a network that had a gradient normalization."""
        self._progress = Progress()
        self._trainer: Trainer | None = None
        self._keys: dict[Value, str] = {}
        self._frozen: Sequence[Value] = ()
        self._made_for: object = None

    def rule_of(self, variable: Value) -> Rule:
        return self.rules.get(variable, self.rule)

    def change(self, **settings: Any) -> None:
        """Give all variables these fields of `Rule`. Another kind of updater starts afresh."""
        if all(
            getattr(rule, name) == setting
            for rule in (self.rule, *self.rules.values())
            for name, setting in settings.items()
        ):
            return
        if self._trainer and self._trainer.change_rates(self._rules_with(settings)):
            self._take(settings)
            return
        progress = self.progress()

        def keeps(variable: Value) -> bool:
            old = self.rule_of(variable).updater
            return type(old) is type(settings.get("updater", old))

        kept = {variable: slots for variable, slots in progress.slots.items() if keeps(variable)}
        self.restore(dataclasses.replace(progress, slots=kept))
        self._take(settings)

    def _rules_with(self, settings: Mapping[str, Any]) -> dict[str, Rule]:
        assert self._trainer
        rules = self._trainer.objective.rules
        return {key: dataclasses.replace(rule, **settings) for key, rule in rules.items()}

    def _take(self, settings: Mapping[str, Any]) -> None:
        self.rule = dataclasses.replace(self.rule, **settings)
        self.rules = {v: dataclasses.replace(rule, **settings) for v, rule in self.rules.items()}

    def counters(self) -> tuple[int, int]:
        source = self._trainer or self._progress
        return source.iteration, source.epoch

    def progress(self) -> Progress:
        slots = dict(self._progress.slots)
        if self._trainer:
            held = self._trainer.read(lambda state: state.slots)
            slots |= {value: held[key] for value, key in self._keys.items() if key in held}
        return Progress(*self.counters(), {v: s for v, s in slots.items() if self.graph.holds(v)})

    def restore(self, progress: Progress) -> None:
        """Go on from `progress`, with a new trainer."""
        with self.graph.store.lock:
            if self._trainer:
                with self._trainer.fitting():  # This refuses while a `fit` is under way.
                    self.graph.store.reclaim()
            self._progress, self._trainer, self._made_for = progress, None, None

    def trainer(self, fed: Sequence[Value], seed: int) -> Trainer:
        """The trainer for batches that hold an array for each of `fed`."""
        graph = self.graph

        def purpose() -> object:
            return graph.edits, graph.losses, tuple(fed), seed, graph.store.stamp(self._frozen)

        with graph.store.lock:
            if self._trainer is None or self._made_for != purpose():
                self.restore(self.progress())
                self._trainer = self._new_trainer(fed, seed)
                self._made_for = purpose()
            return self._trainer

    def _new_trainer(self, fed: Sequence[Value], seed: int) -> Trainer:
        graph, progress = self.graph, self._progress
        if not (variables := trained(graph)):
            raise ConfigError(
                "The loss depends on no variable, so there is nothing to train. "
                "Add weights with sd.var, or call `convert_to_variable` on a constant."
            )
        gradients.check_loops(order(graph.losses), variables)
        loss = _Loss(graph, fed)
        self._keys, self._frozen = loss.keys, list(loss.frozen)
        values = {key: graph.store.read(value) for value, key in loss.keys.items()}
        rules = {loss.keys[value]: self.rule_of(value) for value in variables}
        slots = {
            key: progress.slots.get(value) or rules[key].updater.init(values[key])
            for value, key in loss.keys.items()
            if key in rules
        }
        groups = [
            (normalization, tuple(loss.keys[value] for value in layer if value in loss.keys))
            for normalization, layer in self.groups
        ]
        trainer = Trainer(
            Objective(loss, rules, seed, loss.dtype.name, groups),
            values,
            slots,
            iteration=progress.iteration,
            epoch=progress.epoch,
            x64=True,
            compiled=loss.compiles,
            options=fusion.compiler_options(graph.losses),
        )
        graph.store.lend(loss.keys, trainer)
        return trainer


class _Loss:
    """The sum of a graph's losses, and the next values of the constants that it updates."""

    def __init__(self, graph: Graph, fed: Sequence[Value]) -> None:
        self._fed, self._count, self._updated = fed, len(graph.losses), list(graph.updates)
        targets = [*graph.losses, *graph.updates.values()]
        self._routine = routine = Routine(Lowering(fed).steps(targets), targets)
        stored = [value for value in (*routine.free, *self._updated) if value not in fed]
        check_fed([value for value in stored if not value.is_stored], graph.losses)

        fixed = (v for v in routine.known if v.kind == "constant" and v not in self._updated)
        self.frozen = {value: graph.store.read(value) for value in fixed}
        """The constants that sizes and other attributes are compiled from."""
        self.keys = {v: f"{n:06}" for n, v in enumerate(stored) if v not in self.frozen}
        self.compiles = (
            not routine.eager
            and fusion.is_worth_compiling(graph.losses)
            and len(cut(routine.steps)) <= 1
            and len(self.frozen) == len(routine.known)
        )
        wide = any(value.dtype == np.float64 for value in (*stored, *graph.losses))
        self.dtype = np.dtype(np.float64 if wide else np.float32)

    def __call__(
        self, values: Values, batch: Any, key: Tensor, clock: Clock
    ) -> tuple[Tensor, Values]:
        given = {value: values[name] for value, name in self.keys.items()}
        frame = Frame(key, True, {}, differentiating=True)
        with jax.default_matmul_precision("highest"):
            results = self._routine(
                given | self.frozen | dict(zip(self._fed, batch, strict=True)), frame
            )
        total = sum(jnp.sum(loss, dtype=self.dtype) for loss in results[: self._count])
        if frame.problems:  # A check that fails stops training as a NaN does.
            total += jnp.where(is_clear(frame.fault), 0, jnp.nan)
        changes = zip(self._updated, results[self._count :], strict=True)
        return total, {self.keys[value]: jnp.asarray(new) for value, new in changes}
