"""The owner of a model's arrays, which swaps them for the next ones at each step."""

import dataclasses
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from samediff import kernels
from samediff.arrays import Array
from samediff.errors import ConfigError
from samediff.train import bundle
from samediff.train.bundle import Bundle
from samediff.train.interrupts import InterruptGuard
from samediff.train.mode import PLAIN, Mode
from samediff.train.resume import EpochStart
from samediff.train.rule import Rule
from samediff.train.step import SCORES_KEPT, Loss, Objective, State

_T = TypeVar("_T")
_LARGE = 1 << 20

HostValues = Mapping[str, Array]
HostSlots = Mapping[str, HostValues]


class Trainer:
    """Holds the state on the device, and lets threads share it safely.

    A step donates the old arrays, which deletes them, so every use of them is under one lock.
    """

    def __init__(
        self,
        objective: Objective,
        values: HostValues,
        slots: HostSlots,
        *,
        iteration: int,
        epoch: int,
        carry: HostValues | None = None,
        bundles: bool = True,
        x64: bool = False,
        compiled: bool = True,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """`options` are XLA's. A loss that must look at its data cannot be `compiled`."""
        kernels.start()
        self.epoch, self._options = epoch, dict(options or {})
        self.epoch_start: EpochStart | None = None
        self.lock = threading.RLock()
        self._training = threading.Lock()
        self._guard = InterruptGuard()
        self._x64, self._compiled = x64 or objective.dtype == "float64", compiled
        self._limits = bundle.limits(values, objective.rules) if bundles and compiled else None
        self._waiting: Bundle | None = None
        self._mode = PLAIN
        counters = np.int32(iteration), np.False_, np.zeros(SCORES_KEPT, objective.dtype)
        self._state = State(*self._put((values, {}, *counters, _rates(objective), carry or {})))
        self._unsent = dict(slots)
        """Updater state stays on the host until a step needs it: many models are only run."""
        self._compile(objective)

    def _compile(self, objective: Objective) -> None:
        self.objective = objective
        self._steps: dict[tuple[Mode, bool], Callable[..., State]] = {}
        self._capacities: dict[Any, int] = {}
        self._traced_step = jax.jit(objective.step)  # So that looking at it traces nothing twice.
        self._score = self.compile(objective.score, static_argnums=(3,))
        self._gradient = self.compile(jax.grad(objective.score), static_argnums=(3,))
        self._follow = jax.jit(objective.follow, donate_argnums=0)

    def compile(self, function: Callable[..., _T], **options: Any) -> Callable[..., _T]:
        """Prepare `function(values, *args)` for `call`."""
        widened = self.objective.widened
        return kernels.jit(lambda values, *args: function(widened(values), *args), **options)

    @property
    def bundling(self) -> bool:
        """Whether one dispatch takes several steps, whatever the batches."""
        return self._limits is not None and self._limits.always and self._mode.mesh is None

    def _capacity(self, lesson: Any) -> int:
        """How many such steps a bundle takes, or 0. All ways of training must agree on it."""
        if self._limits is None or not (self.bundling or self._mode == PLAIN):
            return 0
        arrays, structure = jax.tree.flatten(lesson)
        if (kind := (structure, bundle.kinds(arrays))) not in self._capacities:
            capacity = self._limits.capacity(arrays)
            pays = self.bundling or (capacity >= bundle.FEWEST_STEPS and self._suits_loop(lesson))
            self._capacities[kind] = capacity if pays else 0
        return self._capacities[kind]

    def _suits_loop(self, lesson: Any) -> bool:
        with jax.enable_x64(self._x64):
            traced = self._traced_step.trace(self._with_slots(self._state), lesson)
        return kernels.suits_loop(traced.jaxpr.jaxpr)

    def _step(self, *, bundled: bool) -> Callable[..., State]:
        if not self._compiled:
            return jax.disable_jit()(self.objective.step)
        if (key := (self._mode, bundled)) not in self._steps:
            step = partial(bundle.run, self._traced_step) if bundled else self._traced_step
            options = bundle.compiler_options() if self.bundling else {}
            self._steps[key] = self._mode.compile(step, options | self._options)
        return self._steps[key]

    @contextmanager
    def fitting(self, mode: Mode = PLAIN) -> Iterator[None]:
        """Allow one `fit` at a time, and leave the state ready for the next however it ends."""
        if not self._training.acquire(blocking=False):
            raise ConfigError(
                "This model is already in `fit`, in another thread or further up this one. "
                "Wait for that call to return, or train a copy.deepcopy of the model."
            )
        try:
            with self._guard.installed():
                try:
                    self._enter(mode)
                    yield
                except BaseException:
                    with self.lock, self._guard:
                        self._state = self._current()._replace(failed=self._put(np.False_))
                    raise
                finally:
                    self._enter(PLAIN)
        finally:
            self._training.release()

    def uninterrupted(self) -> InterruptGuard:
        """Within `fitting`, a block whose end Ctrl-C waits for."""
        return self._guard

    def _enter(self, mode: Mode) -> None:
        """End the steps that wait, and move the state to where `mode` has it."""
        if mode == self._mode:
            return
        if not self._compiled:
            raise ConfigError(
                "`devices` and `precision` need a step that compiles as a whole, but this model "
                "runs op by op, as its sizes depend on its data or it is very deep. Leave them out."
            )
        if mode.bfloat16 and self.objective.dtype == "float64":
            raise ConfigError(
                'precision="bfloat16" needs a model in float32, but this one is in float64. '
                "Convert it, or leave `precision` out."
            )
        with self.lock, self._guard:
            state, moves = self._current(), mode.mesh != self._mode.mesh
            self._mode = mode
            if moves:
                self._state = self._put(state)

    def step(self, batch: Any, epoch: int, *, in_memory: bool = False) -> None:
        """Train on `batch`, without waiting. Whoever looks at the state next finds it done.

        Unless the next batches are `in_memory`, a long step runs at once, while they are read.
        """
        lesson = batch, np.asarray(epoch, np.int32)  # `self.epoch` lags behind the steps under way.
        with self.lock:
            if not self._capacity(lesson):
                self._current()
                self._dispatch(lesson)
            elif self._bundle_with(lesson).is_full or not (self.bundling or in_memory):
                self._current()

    def steps(self, batches: Any, epoch: int) -> None:
        """While `bundling`: the same as a `step` for each of some stacked batches."""
        count, done = len(jax.tree.leaves(batches)[0]), 0
        lessons = batches, np.full(count, epoch, np.int32)
        with self.lock:
            while done < count:
                waiting = self._bundle_with(jax.tree.map(itemgetter(done), lessons))
                done += 1 + waiting.extend(lessons, done + 1)
                if waiting.is_full:
                    self._current()

    def _bundle_with(self, lesson: Any) -> Bundle:
        if self._waiting is None or not self._waiting.add(lesson):
            self._current()
            self._waiting = Bundle(lesson, self._capacity(lesson))
        return self._waiting

    def follow(self, grads: HostValues) -> bool:
        """Take a step by gradients from elsewhere. Return whether they were finite."""
        with self.lock, self._guard, jax.enable_x64(self._x64):
            self._current()
            state = self._follow(self._donated(), grads, np.int32(self.epoch))
            self._state = state._replace(failed=self._put(np.False_))
            self.epoch_start = EpochStart(int(state.iteration), None)
            return not state.failed

    def ensure_carry(self, wanted: HostValues) -> None:
        """Put these arrays in the carry, unless it has some of their names and shapes."""
        with self.lock:
            held = self._state.carry
            if any(k not in held or held[k].shape != x.shape for k, x in wanted.items()):
                self._state = self._current()._replace(carry=held | self._put(wanted))

    def change_rates(self, rules: Mapping[str, Rule]) -> bool:
        """Take these rules if they differ in their learning rates alone, which compiles nothing."""
        old = self.objective.rules
        if [(k, x.without_rate(), x.rate is None) for k, x in rules.items()] != [
            (k, x.without_rate(), x.rate is None) for k, x in old.items()
        ]:
            return False
        with self.lock:
            self.objective = dataclasses.replace(self.objective, rules=rules)
            self._state = self._current()._replace(rates=self._put(_rates(self.objective)))
        return True

    def _current(self) -> State:
        """The state after all steps so far. The caller holds the lock."""
        if self._waiting is not None:
            waiting, self._waiting = self._waiting, None
            self._dispatch(waiting.stacked(), np.int32(waiting.count), bundled=True)
        return self._state

    def _dispatch(self, *arguments: Any, bundled: bool = False) -> None:
        with self._guard, jax.enable_x64(self._x64):
            step = self._step(bundled=bundled)
            self._state = step(self._donated(), *kernels.arrived(arguments))

    def _donated(self) -> State:
        """The state for a step that deletes it. If that fails, no one may take it for unchanged."""
        state = self._with_slots(self._state)
        self._state = state._replace(values=dict(state.values))
        return state

    def _with_slots(self, state: State) -> State:
        if self._unsent:
            self._state = state = state._replace(slots=state.slots | self._put(self._unsent))
            self._unsent = {}
        return state

    def call(self, function: Callable[..., _T], *args: Any) -> _T:
        """Start `function(values, *args)`, which is compiled, on the current arrays."""
        with self.lock:
            # Setting it anew would be a tenth of a small prediction.
            if jax.enable_x64.value == self._x64:
                return function(self._current().values, *args)
            with jax.enable_x64(self._x64):
                return function(self._current().values, *args)

    def score(self, batch: Any, *, training: bool) -> float:
        """The loss on `batch` with its penalties."""
        return float(self.call(self._score, batch, self.counts(), training))

    def gradient(self, batch: Any, *, training: bool) -> HostValues:
        """The derivative of `score` by each array."""
        grads = self.call(self._gradient, batch, self.counts(), training)
        return {name: np.asarray(grad) for name, grad in grads.items()}

    def read(self, select: Callable[[State], Any]) -> Any:
        """Copy a part of the state to the host, once the steps under way have ended."""
        with self.lock:
            state = self._current()
            if self._unsent:
                slots: Any = {**state.slots, **self._unsent}
                state = state._replace(slots=slots)
            return jax.tree.map(np.array, select(state))

    @property
    def iteration(self) -> int:
        """The number of steps that have succeeded."""
        return int(self.read(lambda state: state.iteration))

    def counts(self) -> tuple[np.int32, np.int32]:
        """The iteration and the epoch of the next step."""
        return np.int32(self.iteration), np.int32(self.epoch)

    def next_key(self) -> Array:
        """The data of the random key that the next step will get."""
        return np.asarray(jax.random.key_data(self.objective.key(jnp.int32(self.iteration))))

    def assign(
        self,
        values: HostValues | None = None,
        slots: HostSlots | None = None,
        carry: HostValues | None = None,
    ) -> None:
        """Replace some arrays, updater states or entries of the carry."""
        with self.lock:
            state = self._current()
            self._unsent = {k: x for k, x in self._unsent.items() if k not in (slots or ())}
            self._state = state._replace(
                values=state.values | self._put(values or {}),
                slots=state.slots | self._put(slots or {}),
                carry=state.carry | self._put(carry or {}),
            )

    def take_counts(self, other: "Trainer") -> None:
        """Go on from the iteration and the epoch of `other`."""
        self.set_counts(other.iteration, other.epoch, other.epoch_start)

    def set_counts(self, iteration: int, epoch: int, start: EpochStart | None = None) -> None:
        """Go on from these, with the epoch having begun at `start`."""
        with self.lock:
            self._state = self._current()._replace(iteration=self._put(np.int32(iteration)))
            self.epoch, self.epoch_start = epoch, start

    def change_loss(self, loss: Loss) -> None:
        """Minimize this from now on."""
        with self.lock:
            self._current()
            self._compile(dataclasses.replace(self.objective, loss=loss))

    def reseed(self, seed: int) -> None:
        """Draw later dropout and shuffling from `seed`."""
        with self.lock:
            self._current()
            self._compile(dataclasses.replace(self.objective, seed=seed))

    def _put(self, tree: Any) -> Any:
        with jax.enable_x64(self._x64):
            return jax.device_put(jax.tree.map(_own_copy, tree), self._mode.everywhere)


def _own_copy(x: Any) -> Array:
    """A copy, aligned so that on the CPU the device array is this very memory and no third."""
    x = np.asarray(x)
    return np.array(x, order="C") if x.nbytes < _LARGE else kernels.aligned_copy(x)


def _rates(objective: Objective) -> Array:
    return np.array([rule.rate or 0 for rule in objective.rules.values()], objective.dtype)
