"""What the recurrent ops share: checks on shapes, directions, lengths and the loop over time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from samediff.config import one_of
from samediff.errors import ShapeError
from samediff.ops.lengths import live_steps
from samediff.ops.nn import ACTIVATION, ACTIVATIONS

State = tuple[Array, ...]
Weights = Mapping[str, Array]
Step = Callable[[Array, State, Weights], tuple[Array, State]]
Whole = Callable[[Array, Array | None, Weights, State], tuple[Array, State]]

_DIRECTION = one_of("a direction", ("forward", "backward", "bidirectional", "bidirectional_sum"))


def activation_named(value: str, place: str) -> Callable[[Array], Array]:
    """Look up an activation, or raise an error that names `place`."""
    return ACTIVATIONS[ACTIVATION.check(value, place)]


def input_product(x: Array, weights: Weights) -> Array:
    """`x @ w + b`, where `b` is optional."""
    return x @ weights["w"] + weights["b"] if "b" in weights else x @ weights["w"]


@dataclass(frozen=True)
class Cell:
    """One kind of recurrence, with the tensors of one call."""

    name: str
    units: int
    step: Step
    """`(projected input, state, weights) -> (output, next state)`."""
    weights: Mapping[str, Array | None]
    shapes: Callable[[int], Mapping[str, tuple[int, ...]]]
    """The shape of each weight, given the number of features."""
    state: Mapping[str, Array | None]
    project: Callable[[Array, Weights], Array] = input_product
    """The work on the input that does not depend on the state."""
    whole: Whole | None = None
    """`(x, mask, weights, state) -> (outputs, last state)` for all steps, with the batch first.

    A masked step zeroes the state.
    """

    def once(self, x: Array) -> tuple[Array, State]:
        """Take one step on `(batch, features)`."""
        if x.ndim != 2:
            raise ShapeError("`x` must be one step, (batch, features).")
        weights, state = self._checked(x, (), "(batch, features)")
        return self.step(self.project(x, weights), state, weights)

    def unroll(
        self,
        x: Array,
        lengths: Array | None,
        direction: str,
        left_padded: bool,
        channels_last: bool,
        mask: Array | None = None,
    ) -> tuple[Array, ...]:
        """Return the output of every step, then the parts of the last state."""
        direction = _DIRECTION.check(direction, f"`direction` of {self.name}")
        both = direction.startswith("bidirectional")
        layout = "(batch, time, features)" if channels_last else "(batch, features, time)"
        if x.ndim != 3:
            raise ShapeError(f"`x` must be {layout}.")
        axes = (0, 2, 1) if channels_last else (0, 1, 2)
        x = jnp.moveaxis(x, axes, (1, 2, 0))
        weights, state = self._checked(x, (2,) if both else (), layout)

        check_shapes(mask=(mask, (x.shape[1], len(x))))
        live = None if mask is None else mask.T[..., None] != 0
        empty = None
        if lengths is not None:
            real = live_steps(lengths, (x.shape[1], len(x)), f"`lengths` of {self.name}")
            real = (real[:, ::-1] if left_padded else real).T[..., None]
            live, empty = real if live is None else live & real, ~real.any(0)
        if live is not None:
            x = jnp.where(live, x, 0)  # NaN in the padding would reach the gradients.

        run: Callable[..., tuple[Array, State]] = self._scan
        is_blank = all(part is None for part in self.state.values())
        if self.whole and mask is None and (lengths is None or is_blank):
            run = partial(_at_once, self.whole, left_padded)
        if both:
            (ahead, first), (back, second) = (
                run(x, live, *_half((weights, state), index), reverse=index == 1)
                for index in (0, 1)
            )
            y = jnp.concatenate([ahead, back], -1) if direction == "bidirectional" else ahead + back
            state = tuple(jnp.stack(pair) for pair in zip(first, second, strict=True))
        else:
            y, state = run(x, live, weights, state, reverse=direction == "backward")
        if empty is not None:
            state = tuple(jnp.where(empty[None] if both else empty, 0, part) for part in state)
        return jnp.moveaxis(y, (1, 2, 0), axes), *state

    def _scan(
        self, x: Array, live: Array | None, weights: Weights, state: State, *, reverse: bool
    ) -> tuple[Array, State]:
        def step(state: State, inputs: tuple[Array, Array | None]) -> tuple[State, Array]:
            projected, live = inputs
            y, new = self.step(projected, state, weights)
            if live is None:
                return new, y
            kept = tuple(jnp.where(live, *pair) for pair in zip(new, state, strict=True))
            return kept, jnp.where(live, y, 0)

        # One large product for all steps is much faster than a small one in each.
        state, y = lax.scan(step, state, (self.project(x, weights), live), reverse=reverse)
        return y, state

    def _checked(self, x: Array, directions: tuple[int, ...], layout: str) -> tuple[Weights, State]:
        """The weights that are given, and the whole state. `x` ends in `(batch, features)`."""
        batch, features = x.shape[-2:]
        shapes = {**self.shapes(features), **dict.fromkeys(self.state, (batch, self.units))}
        given = {key: v for key, v in {**self.weights, **self.state}.items() if v is not None}
        for key, value in given.items():
            if value.shape != (wanted := (*directions, *shapes[key])):
                raise ShapeError(
                    f"`{key}` must have the shape {wanted}, not {value.shape}, for "
                    f"{'two directions of ' if directions else ''}{self.units} units and "
                    f"{features} features, as `x` is read as {layout}."
                )
        dtype = jnp.result_type(x, *given.values(), float)
        zeros = jnp.zeros((*directions, batch, self.units), dtype)
        state = tuple(given.pop(key, zeros).astype(dtype) for key in self.state)
        return given, state


def _at_once(
    whole: Whole,
    left_padded: bool,
    x: Array,
    live: Array | None,
    weights: Weights,
    state: State,
    *,
    reverse: bool,
) -> tuple[Array, State]:
    """`Cell._scan` by `whole`. The padding is moved to the front, where the state is 0 anyway."""

    def in_order(steps: Array) -> Array:
        return steps[:, ::-1] if reverse else steps

    x = in_order(x.swapaxes(0, 1))
    mask = None if live is None else in_order(live[..., 0].T)
    if mask is None or left_padded != reverse:
        y, state = whole(x, mask, weights, state)
    else:
        lengths = mask.sum(1)
        y, state = whole(_rolled(x, lengths), mask[:, ::-1], weights, state)
        y = _rolled(y, -lengths)
    return in_order(y).swapaxes(0, 1), state


def _rolled(x: Array, firsts: Array) -> Array:
    """Each sequence from this step of its own, and then the steps before."""
    steps = (firsts[:, None] + jnp.arange(x.shape[1])[None]) % x.shape[1]
    return x.at[jnp.arange(len(x))[:, None], steps].get(unique_indices=True)


def _half(tensors: tuple[Weights, State], index: int) -> tuple[Weights, State]:
    half: tuple[Weights, State] = jax.tree.map(lambda part: part[index], tensors)
    return half


def units_of(name: str, w: Array) -> int:
    """The number of units: the rows of the weights `name`."""
    if w.ndim < 2:
        raise ShapeError(f"`{name}` must be a matrix, but has the shape {w.shape}.")
    return w.shape[-2]


def check_shapes(**tensors: tuple[Array | None, tuple[int, ...]]) -> None:
    """Raise unless each tensor that is given has the shape beside it."""
    for name, (given, shape) in tensors.items():
        if given is not None and given.shape != shape:
            raise ShapeError(f"`{name}` must have the shape {shape}, not {given.shape}.")
