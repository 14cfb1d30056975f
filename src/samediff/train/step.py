"""The training step as a pure function: forward, backward, regularization and update."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from samediff.config import Accepts, is_whole
from samediff.kernels.adam import sum_of_squares
from samediff.train import schedules
from samediff.train.normalization import GradientNormalization
from samediff.train.rule import Rule
from samediff.train.schedules import Clock
from samediff.train.solvers import Solver
from samediff.train.updaters import Slots, Updater

Values = dict[str, Array]
_Tree = TypeVar("_Tree")

Loss = Callable[[Values, Any, Array | None, Clock], tuple[Array, Values]]
"""`(values, batch, key, clock) -> (loss, changes)`. Without a random key it runs as in inference.

The changes are new values for the arrays that no gradient trains, such as running statistics, and
for those of `State.carry`, which a step finds among its values.
"""

Group = tuple[GradientNormalization, tuple[str, ...]]
"""A gradient normalization, and the arrays of the layer that has it."""

SOLVER = "solver/"
"""What the names of a solver's notes start with in `State.carry`."""

SCORES_KEPT = 256
SEED = Accepts("a whole number from 0 to 2**64 - 1", lambda v: is_whole(v, 0) and v < 2**64, int)
COUNTER = schedules.COUNTER


def seed_or_random(seed: int | None) -> int:
    """`seed`, checked; or for None, one that is drawn."""
    return secrets.randbits(31) if seed is None else int(SEED.check(seed, "`seed`"))


class State(NamedTuple):
    """All that a step reads and replaces. It stays on the device."""

    values: Values
    slots: dict[str, Slots]
    iteration: Array
    failed: Array
    """Set by the first step that meets a NaN. From then on steps change nothing."""
    scores: Array
    """A ring of the latest scores, indexed by iteration, with NaN for a step that failed."""
    rates: Array
    """The learning rate of each rule. As data, it can change without compiling."""
    carry: Values
    """What one step hands to the next beside the model: recurrent state, a solver's notes."""


@dataclass(frozen=True, eq=False)
class Objective:
    """What to minimize, and how. The arrays that have a rule are trained."""

    loss: Loss
    rules: Mapping[str, Rule]
    seed: int
    dtype: str
    """The type of the score."""
    groups: Sequence[Group] = ()
    solver: Solver | None = None
    widens: bool = False
    """Whether the arrays are kept in half precision, and widened to `dtype` for all arithmetic."""

    def key(self, iteration: Array) -> Array:
        """The random key of an iteration. The seed and the count are all the random state."""
        words = jnp.array(divmod(self.seed, 2**32), jnp.uint32)
        return jax.random.fold_in(jax.random.wrap_key_data(words, impl="threefry2x32"), iteration)

    def clock(self, iteration: Array, epoch: Array) -> Clock:
        """What schedules go by."""
        return Clock(iteration, jnp.asarray(epoch), jnp.dtype(self.dtype))

    def widened(self, arrays: _Tree) -> _Tree:
        """Arrays in the type that is computed in."""
        return jax.tree.map(lambda x: x.astype(self.dtype), arrays) if self.widens else arrays

    def score(
        self, values: Values, batch: Any, counts: tuple[Array, Array], training: bool
    ) -> Array:
        """The loss with its penalties. `counts` are the iteration and the epoch."""
        clock = self.clock(*counts)
        loss, _ = self.loss(values, batch, self.key(clock.iteration) if training else None, clock)
        return loss + self._penalty(values, clock)

    def step(self, state: State, lesson: tuple[Any, Array]) -> State:
        """Train on one batch, which comes with the number of its epoch."""
        batch, epoch = lesson
        values, clock = self.widened(state.values), self.clock(state.iteration, epoch)

        def loss(trained: Values) -> tuple[Array, Values]:
            return self.loss(
                values | state.carry | trained, batch, self.key(clock.iteration), clock
            )

        trained = {name: values[name] for name, rule in self.rules.items() if not rule.idle}
        if self.solver:
            return self._solve(self.solver, state, loss, trained, clock)
        (score, changes), grads = jax.value_and_grad(loss, has_aux=True)(trained)
        return self._update(state, score + self._penalty(values, clock), grads, changes, clock)

    def follow(self, state: State, grads: Values, epoch: Array) -> State:
        """Take a step by given gradients. For an array without a rule, that is its decrease."""
        values, clock = self.widened(state.values), self.clock(state.iteration, epoch)
        changes = {name: values[name] - x for name, x in grads.items() if name not in self.rules}
        trained = {name: grads[name] for name, rule in self.rules.items() if not rule.idle}
        return self._update(state, jnp.zeros((), self.dtype), trained, changes, clock)

    def _update(
        self, state: State, score: Array, grads: Values, changes: Values, clock: Clock
    ) -> State:
        values, slots = self.widened((state.values, state.slots))
        updaters = {
            name: rule.updater_at(clock, state.rates[place])
            for place, (name, rule) in enumerate(self.rules.items())
            if name in grads
        }
        safe = _is_safe(updaters, score, grads, changes)
        grads, changes = self._normalized(values, grads, changes)
        new_values, new_slots = dict(changes), {}
        for name, updater in updaters.items():
            param = changes.get(name, values[name])  # The loss may have reset it.
            rule, lesson = self.rules[name], (updater, param, grads[name], slots[name], clock)
            if name in changes or not rule.is_fused(state.values[name]):
                new_values[name], new_slots[name] = rule.apply(*lesson)
            else:
                param, own = rule.apply_if(~state.failed & safe, *lesson)
                state = state._replace(
                    values=state.values | {name: param}, slots=state.slots | {name: own}
                )
        return _next(state, safe, score, new_values, new_slots)

    def _normalized(self, values: Values, grads: Values, changes: Values) -> tuple[Values, Values]:
        """As in DL4J, the decrease of a layer's running statistics counts as a gradient."""
        grads, changes = dict(grads), dict(changes)
        for normalization, names in self.groups:
            group = {name: values[name] - changes[name] for name in names if name in changes}
            group |= {name: grads[name] for name in names if name in grads}
            normalized = normalization._apply([*group.values()]) if group else []
            for name, grad in zip(group, normalized, strict=True):
                if name in grads:
                    grads[name] = grad
                else:
                    changes[name] = values[name] - grad
        return grads, changes

    def _solve(
        self,
        solver: Solver,
        state: State,
        loss: Callable[[Values], tuple[Array, Values]],
        trained: Values,
        clock: Clock,
    ) -> State:
        start, split = ravel_pytree(trained)
        sign = -1 if any(rule.ascends for rule in self.rules.values()) else 1

        def score(x: Array) -> tuple[Array, Values]:
            value, changes = loss(split(x))
            return sign * (value + self._penalty(split(x), clock)), changes

        def steer(grad: Array) -> Array:
            return ravel_pytree(self._normalized({}, split(grad), {})[0])[0]

        (value, changes), grad = jax.value_and_grad(score, has_aux=True)(start)
        notes = {k.removeprefix(SOLVER): x for k, x in state.carry.items() if k.startswith(SOLVER)}
        end, notes = solver._step(lambda x: score(x)[0], steer, start, (value, grad), notes)
        new = {name: self.rules[name].constrain(x) for name, x in split(end).items()}
        new |= changes | {SOLVER + name: x for name, x in notes.items()}
        safe = _is_safe({}, value + grad @ grad, {}, changes)
        return _next(state, safe, sign * value, new, {})

    def _penalty(self, values: Values, clock: Clock) -> Array | float:
        rules = self.rules.items()
        return sum(rule.penalty(values[name], clock) for name, rule in rules if rule.penalizes)


def _next(state: State, safe: Array, score: Array, new: Values, slots: dict[str, Slots]) -> State:
    """The state with these arrays replaced, unless this step or an earlier one has failed."""
    ok = ~state.failed & safe

    def kept(old: Values) -> Values:
        return {
            name: jnp.where(ok, new[name].astype(x.dtype), x) if name in new else x
            for name, x in old.items()
        }

    def kept_slot(slot: Array, old: Array) -> Array:
        return jnp.where(ok, narrowed_slot(slot, old.dtype), old)

    return state._replace(
        values=kept(state.values),
        carry=kept(state.carry),
        slots=state.slots | jax.tree.map(kept_slot, slots, {k: state.slots[k] for k in slots}),
        iteration=state.iteration + ok.astype(jnp.int32),
        failed=~ok,
        scores=state.scores.at[state.iteration % SCORES_KEPT].set(jnp.where(ok, score, jnp.nan)),
    )


def narrowed_slot(slot: Any, dtype: Any) -> Any:
    """Updater state in `dtype`. In float16 a divisor must become neither 0 nor infinite."""
    if dtype != jnp.float16 or slot.dtype == dtype:
        return slot.astype(dtype)
    xp, limits = slot.__array_namespace__(), np.finfo(np.float16)
    size = xp.clip(abs(slot), float(limits.smallest_subnormal), float(limits.max))
    return (xp.sign(slot) * size).astype(dtype)


def _is_safe(
    updaters: Mapping[str, Updater], score: Array, grads: Values, changes: Values
) -> Array:
    """Whether the update will leave everything finite.

    A finite loss can have NaN gradients. Testing the updated arrays themselves would rule out
    updating in place, so this tests what bounds them: the squared gradient and its reach.
    """
    total = score + sum(change.sum() for change in changes.values())
    for name, updater in updaters.items():
        reach = jnp.maximum(updater.lr, jnp.ones((), score.dtype))
        total += sum_of_squares(grads[name]) * reach * reach
    return jnp.isfinite(total)
