"""The training step as a pure function: forward, backward, regularization and update."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import methodcaller
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from samediff.config import Accepts, is_whole
from samediff.train import schedules
from samediff.train.regularization import Rule
from samediff.train.schedules import Clock
from samediff.train.updaters import Slots

Values = dict[str, Array]

Loss = Callable[[Values, Any, Array | None], tuple[Array, Values]]
"""`(values, batch, key) -> (loss, changes)`. Without a random key it runs as in inference.

The changes are new values for the arrays that no gradient trains, such as running statistics.
"""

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


@dataclass(frozen=True, eq=False)
class Objective:
    """What to minimize, and how. The arrays that have a rule are trained."""

    loss: Loss
    rules: Mapping[str, Rule]
    seed: int

    def key(self, iteration: Array) -> Array:
        """The random key of an iteration. The seed and the count are all the random state."""
        words = jnp.array(divmod(self.seed, 2**32), jnp.uint32)
        return jax.random.fold_in(jax.random.wrap_key_data(words, impl="threefry2x32"), iteration)

    def score(self, values: Values, batch: Any, iteration: Array, training: bool) -> Array:
        """The loss with its penalties."""
        loss, _ = self.loss(values, batch, self.key(iteration) if training else None)
        return loss + self._penalty(values)

    def step(self, state: State, lesson: tuple[Any, Array]) -> State:
        """Train on one batch, which comes with the number of its epoch."""
        batch, epoch = lesson

        def loss(trained: Values) -> tuple[Array, Values]:
            return self.loss(state.values | trained, batch, self.key(state.iteration))

        trained = {name: state.values[name] for name in self.rules}
        (score, changes), grads = jax.value_and_grad(loss, has_aux=True)(trained)
        score += self._penalty(trained)

        values, slots = state.values | changes, {}
        count = (state.iteration + 1).astype(score.dtype)
        clock = Clock(state.iteration, jnp.asarray(epoch), score.dtype)
        rules = {name: rule.at(clock) for name, rule in self.rules.items()}
        for name, rule in rules.items():
            new = rule.apply(trained[name], grads[name], state.slots[name], count)
            # In a graph, an array may be narrower than the score.
            values[name], slots[name] = jax.tree.map(methodcaller("astype", grads[name].dtype), new)

        ok = ~state.failed & _is_safe(rules, score, grads, changes)
        values, slots = jax.tree.map(
            lambda new, old: jnp.where(ok, new, old), (values, slots), (state.values, state.slots)
        )
        scores = state.scores.at[state.iteration % SCORES_KEPT].set(jnp.where(ok, score, jnp.nan))
        return State(values, slots, state.iteration + ok.astype(jnp.int32), ~ok, scores)

    def steps(self, state: State, lessons: Any, count: Array) -> State:
        """Train on the first `count` of some stacked batches."""

        def step(index: Array, state: State) -> State:
            return self.step(state, jax.tree.map(lambda stack: stack[index], lessons))

        done: State = jax.lax.fori_loop(0, count, step, state)
        return done

    def _penalty(self, values: Values) -> Array | float:
        return sum(rule.penalty(values[name]) for name, rule in self.rules.items())


def _is_safe(rules: Mapping[str, Rule], score: Array, grads: Values, changes: Values) -> Array:
    """Whether the update will leave everything finite.

    A finite loss can have NaN gradients. Testing the updated arrays themselves would rule out
    updating in place, so this tests what bounds them: the squared gradient and its reach.
    """
    total = score + sum(change.sum() for change in changes.values())
    for name, rule in rules.items():
        reach = jnp.maximum(rule.updater.lr, jnp.ones((), score.dtype))
        total += jnp.vdot(grads[name], grads[name]) * reach * reach
    return jnp.isfinite(total)
