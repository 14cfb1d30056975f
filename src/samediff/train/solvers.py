"""Solvers, which choose a direction for all parameters at once and search along it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from samediff import arrays
from samediff.config import Accepts, Config, Count, registry

solver = registry("solver")

Notes = dict[str, Array]
"""What a solver remembers from step to step."""

_ENOUGH_DECREASE = 1e-4  # Armijo's share of what the slope promises


@dataclass(frozen=True, kw_only=True)
class Solver(Config, ABC):
    """The base of the solvers. A step tries at most `line_search` points, and never goes uphill."""

    line_search: Count = 20

    _slack: ClassVar[float] = 0.1
    """How far from the line's estimated minimum a point may be, as a share of its distance."""

    def _init(self, size: int, dtype: str) -> dict[str, arrays.Array]:
        return {"distance": np.ones((), dtype)}

    @abstractmethod
    def _direction(self, grad: Array, notes: Notes) -> Array: ...

    def _first_try(self, notes: Notes) -> Array:
        return notes["distance"]

    def _learn(
        self, notes: Notes, grad: Array, direction: Array, moved: Array, new: Callable[[], Array]
    ) -> Notes:
        """The notes after a step. `new` computes the gradient at its end, on the same batch."""
        return notes

    def _step(
        self,
        score: Callable[[Array], Array],
        steer: Callable[[Array], Array],
        x: Array,
        here: tuple[Array, Array],
        notes: Notes,
    ) -> tuple[Array, Notes]:
        """Go on from `x`, whose score and gradient are `here`. `steer` normalizes a gradient."""
        value, true_grad = here
        grad = steer(true_grad)
        direction = self._direction(grad, notes)
        direction = jnp.where(direction @ true_grad < 0, direction, -grad)
        distance, retry = self._search(
            lambda t: score(x + t * direction), value, direction @ true_grad, self._first_try(notes)
        )
        moved = distance * direction
        notes = self._learn(
            notes, grad, direction, moved, lambda: steer(jax.grad(score)(x + moved))
        )
        return x + moved, notes | {"distance": jnp.where(distance > 0, distance, retry)}

    def _search(
        self, along: Callable[[Array], Array], start: Array, slope: Array, first: Array
    ) -> tuple[Array, Array]:
        """The best distance that lowers the score enough, or 0; and the one to try next."""

        def try_one(search: _Search) -> _Search:
            t = search.next
            value = along(t)
            enough = value <= start + _ENOUGH_DECREASE * t * slope
            better = enough & (value < search.lowest)
            # The minimum of the parabola with this start and slope, through the new point
            bend = value - start - t * slope
            ratio = jnp.where(bend > 0, -slope * t / (2 * bend), jnp.inf)
            ratio = jnp.where(jnp.isfinite(value), ratio, 0)
            near = (abs(ratio - 1) <= self._slack) | (~better & (search.best > 0))
            return _Search(
                search.tries + 1,
                t * jnp.clip(ratio, 0.1, jnp.where(enough, 10, 0.5)),
                jnp.where(better, t, search.best),
                jnp.where(better, value, search.lowest),
                near & (better | (search.best > 0)),
            )

        end = jax.lax.while_loop(
            lambda search: ~search.done & (search.tries < self.line_search),
            try_one,
            _Search(jnp.int32(0), first, jnp.zeros_like(first), start, slope >= 0),
        )
        # At a minimum every try fails, and the next batch must not start from nothing.
        return end.best, jnp.where(end.next > np.finfo(first.dtype).eps, end.next, 1)


class _Search(NamedTuple):
    tries: Array
    next: Array
    best: Array
    lowest: Array
    done: Array


ASolver = Annotated[
    Any, Accepts("a solver, such as train.LBFGS()", lambda v: isinstance(v, Solver))
]


@solver("line_gradient_descent")
@dataclass(frozen=True)
class LineGradientDescent(Solver):
    """Search along the gradient."""

    def _direction(self, grad: Array, notes: Notes) -> Array:
        return -grad


@solver("conjugate_gradient")
@dataclass(frozen=True)
class ConjugateGradient(Solver):
    """Search along the gradient mixed with the last direction, by Polak and Ribière's rule."""

    _slack = 1e-3

    def _init(self, size: int, dtype: str) -> dict[str, arrays.Array]:
        vectors = {name: np.zeros(size, dtype) for name in ("gradient", "direction")}
        return super()._init(size, dtype) | vectors

    def _direction(self, grad: Array, notes: Notes) -> Array:
        last = notes["gradient"]
        share = _ratio(grad @ (grad - last), last @ last)
        return jnp.maximum(share, 0) * notes["direction"] - grad

    def _learn(
        self, notes: Notes, grad: Array, direction: Array, moved: Array, new: Callable[[], Array]
    ) -> Notes:
        return notes | {"gradient": grad, "direction": direction}


@solver("lbfgs")
@dataclass(frozen=True, kw_only=True)
class LBFGS(Solver):
    """Search along a Newton direction that is estimated from the last `history` steps."""

    history: Count = 4

    _slack = 1.0

    def _init(self, size: int, dtype: str) -> dict[str, arrays.Array]:
        rows = {name: np.zeros((self.history, size), dtype) for name in ("moves", "changes")}
        return super()._init(size, dtype) | rows

    def _first_try(self, notes: Notes) -> Array:
        return jnp.minimum(10 * notes["distance"], 1)

    def _direction(self, grad: Array, notes: Notes) -> Array:
        moves, changes = notes["moves"], notes["changes"]  # The newest is first.

        def remove(q: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            move, change = pair
            share = _ratio(move @ q, move @ change)
            return q - share * change, share

        def restore(r: Array, triple: tuple[Array, Array, Array]) -> tuple[Array, None]:
            move, change, share = triple
            return r + (share - _ratio(change @ r, move @ change)) * move, None

        q, shares = jax.lax.scan(remove, grad, (moves, changes))
        scale = _ratio(moves[0] @ changes[0], changes[0] @ changes[0])
        r = q * jnp.where(scale > 0, scale, 1)
        return -jax.lax.scan(restore, r, (moves, changes, shares), reverse=True)[0]

    def _learn(
        self, notes: Notes, grad: Array, direction: Array, moved: Array, new: Callable[[], Array]
    ) -> Notes:
        change = new() - grad
        curved = moved @ change > 0  # Any other pair would make the estimate point uphill.
        return notes | {
            name: jnp.where(curved, jnp.vstack([row, notes[name][:-1]]), notes[name])
            for name, row in (("moves", moved), ("changes", change))
        }


def _ratio(top: Array, bottom: Array) -> Array:
    """`top / bottom`, or 0 where nothing is known yet."""
    return jnp.where(bottom > 0, top / bottom, 0)
