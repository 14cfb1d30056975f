"""The statistics of one step, computed on the device. Only their few numbers come to the host."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from samediff import arrays
from samediff.train.schedules import Schedule
from samediff.train.step import SOLVER, Values
from samediff.train.trainer import Trainer
from samediff.ui._database import BINS, FIGURES, RECORD
from samediff.ui._subject import Subject

_MOST_VALUES = 4096
"""A histogram is of this many values, from the same random places each time."""
_MOST_PICTURES = 32
_LONGEST_SIDE = 48
_EXAMPLES_TO_BE_DEAD = 128

_Summary = dict[str, Array]


class Track(NamedTuple):
    """One thing that each sample has a histogram of."""

    node: int
    array: str
    kind: str


class Sample(NamedTuple):
    records: arrays.Array
    pictures: Mapping[int, arrays.Array]


class Probe:
    """Measures a step from outside, so that training is the same to the bit as without it.

    Before the step it runs the step's own pass, with the same random draws. The update is what
    the parameters then differ by, whichever updater, solver or constraint moved them.
    """

    def __init__(self, subject: Subject, trainer: Trainer) -> None:
        self.subject, self.trainer, self.objective = subject, trainer, trainer.objective
        parts = [*enumerate(subject.parts)]
        self._keys = {(n, name): key for n, part in parts for name, key in part.arrays.items()}
        rules = self.objective.rules
        self._trained = {at: k for at, k in self._keys.items() if k in rules and not rules[k].idle}
        self._watched = {n: part for n, part in parts if part.watched}
        self.tracks = [
            *(Track(*at, "parameters") for at in self._keys),
            *(Track(*at, "gradients") for at in self._trained),
            *(Track(n, "", "activations") for n in self._watched),
            *(Track(*at, "updates") for at in self._trained),
        ]
        self._before, self._after = self._compile(self._pass), self._compile(self._updates)
        self._quiet_for: dict[int, arrays.Array] = {}

    def start(self, batch: Any, number: int, epoch: int) -> Callable[[], Sample]:
        """Call this before a step, and what it returns after it."""
        carry = self.trainer.read(
            lambda state: {k: x for k, x in state.carry.items() if not k.startswith(SOLVER)}
        )
        counts = np.int32(number), np.int32(epoch)
        first, old, fired, pictures = self.trainer.call(self._before, carry, batch, counts)
        rates, examples = self._rates(number, epoch), _examples(batch)

        def finish() -> Sample:
            summaries = jax.device_get([first, self.trainer.call(self._after, old)])
            records = np.full(len(self.tracks), _UNKNOWN)
            for name in summaries[0]:
                records[name] = np.concatenate([summary[name] for summary in summaries])
            records["rate"][len(records) - len(rates) :] = rates
            for n, units in jax.device_get(fired).items():
                place = self.tracks.index(Track(n, "", "activations"))
                records["dead"][place] = self._dead_share(n, units, examples)
            return Sample(records, jax.device_get(pictures))

        return finish

    def _compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        compiled = self.trainer.compile(function, compiler_options=self.trainer._options)
        return compiled if self.trainer._compiled else jax.disable_jit()(compiled)

    def _pass(self, values: Values, carry: Values, batch: Any, counts: tuple[Array, Array]) -> Any:
        objective = self.objective
        key, clock = objective.key(counts[0]), objective.clock(*counts)
        trained = {name: values[name] for name in self._trained.values()}
        grads = jax.grad(lambda x: objective.loss(values | carry | x, batch, key, clock)[0])(
            trained
        )
        by_name = self.subject.activations(values | carry, batch, key, clock)
        outputs = {n: (part, by_name[part.name]) for n, part in self._watched.items()}
        summary = _summarize(
            [*(values[name] for name in self._keys.values()), *(grads[name] for name in trained)],
            [x for _, x in outputs.values()],
        )
        fired = {
            n: (x > 0).reshape(-1, x.shape[-1]).any(0)
            for n, (part, x) in outputs.items()
            if part.relu and x.size
        }
        pictures = {n: _pictures(x[0]) for n, (part, x) in outputs.items() if part.image and x.size}
        return summary, jax.tree.map(jnp.copy, trained), fired, pictures  # The step deletes these.

    def _updates(self, values: Values, old: Values) -> _Summary:
        return _summarize([values[name] - old[name] for name in self._trained.values()])

    def _rates(self, number: int, epoch: int) -> list[float]:
        objective = self.trainer.objective  # A listener may have changed its rates.
        if objective.solver:
            return [math.nan] * len(self._trained)
        rates = [vars(objective.rules[key].updater).get("lr") for key in self._trained.values()]
        schedules = {id(rate): rate for rate in rates if isinstance(rate, Schedule)}
        now = {name: rate.value_at(number, epoch) for name, rate in schedules.items()}
        return [math.nan if rate is None else now.get(id(rate), rate) for rate in rates]

    def _dead_share(self, node: int, fired: arrays.Array, examples: int) -> float:
        """A small batch leaves many live units quiet, so this counts across samples."""
        quiet = self._quiet_for.get(node)
        if quiet is None or quiet.shape != fired.shape:
            quiet = np.zeros(fired.shape, int)
        self._quiet_for[node] = quiet = np.where(fired, 0, quiet + examples)
        return float(np.mean(quiet >= _EXAMPLES_TO_BE_DEAD))


_UNKNOWN = np.array((*[np.nan] * len(FIGURES), 0), RECORD)


def _examples(batch: Any) -> int:
    first = jax.tree.leaves(batch)[0]
    return len(first) if first.ndim else 1


def _summarize(whole: Sequence[Array], sampled: Sequence[Array] = ()) -> _Summary:
    """A row of figures for each array. The mean magnitudes of `whole` are of all their values."""
    rows = [*map(_some_values, (*whole, *sampled))]
    x = jnp.array(rows, jnp.float32).reshape(-1, _MOST_VALUES)
    known = jnp.isfinite(x)
    low = x.min(1, where=known, initial=jnp.inf, keepdims=True)
    high = x.max(1, where=known, initial=-jnp.inf, keepdims=True)
    place = jnp.where(high > low, (x - low) / (high - low), 0.5)
    bins = jnp.where(known, jnp.minimum(jnp.floor(BINS * place), BINS - 1), -1)
    exact = jnp.array([jnp.abs(array).mean() for array in whole], jnp.float32)
    return {
        "magnitude": jnp.abs(x).mean(1, where=known).at[: len(whole)].set(exact),
        "mean": x.mean(1, where=known),
        "deviation": x.std(1, where=known),
        "low": low[:, 0],
        "high": high[:, 0],
        "counts": (bins[:, None] == jnp.arange(BINS, dtype=x.dtype)[:, None]).sum(2),
    }


def _some_values(x: Array) -> Array:
    """`_MOST_VALUES` of the values; of a smaller array, all and then NaN."""
    x = x.ravel()
    if x.size > _MOST_VALUES:
        x = x[np.sort(np.random.default_rng(0).choice(x.size, _MOST_VALUES, replace=False))]
    return jnp.pad(x.astype(jnp.float32), (0, _MOST_VALUES - x.size), constant_values=jnp.nan)


def _pictures(image: Array) -> Array:
    """The first channels as `(channels, height, width)` bytes, each from its least to its most."""
    stride = math.ceil(max(image.shape[:2]) / _LONGEST_SIDE)
    x = jnp.moveaxis(image[::stride, ::stride, :_MOST_PICTURES], -1, 0).astype(jnp.float32)
    low, high = x.min((1, 2), keepdims=True), x.max((1, 2), keepdims=True)
    return jnp.round(255 * jnp.nan_to_num((x - low) / (high - low))).astype(jnp.uint8)
