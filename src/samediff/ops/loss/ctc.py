"""Connectionist temporal classification: a loss on sequences that are not aligned."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from samediff.config import whole
from samediff.errors import ConfigError, ShapeError
from samediff.ops.checks import require
from samediff.ops.lengths import live_steps
from samediff.ops.loss.weights import MEAN, cleaned, fitted, reduced
from samediff.ops.table import op

# Stands for log(0), whose gradients would be NaN.
_NEVER = -1e30


@op("loss.ctc_loss")
def ctc_loss(
    labels: Array,
    logits: Array,
    label_lengths: Array | None = None,
    logit_lengths: Array | None = None,
    weights: Array | None = None,
    *,
    blank: int = 0,
    reduction: str = MEAN,
) -> Array:
    """For each example, `-log` of the chance that the steps spell its labels.

    Steps spell what is left when repeats are merged and the class `blank` is dropped. `labels` is
    `(batch, length)`, and `logits`, which may be log-probabilities, `(batch, time, classes)`. The
    lengths, `(batch,)`, say how many of each are real; by default, all.
    """
    name = "loss.ctc_loss"
    if labels.ndim != 2 or logits.ndim != 3 or len(labels) != len(logits):
        raise ShapeError(
            "the labels must be (batch, length) and the logits (batch, time, classes)."
        )
    batch, time, classes = logits.shape
    if whole(0).check(blank, f"`blank` of {name}") >= classes:
        raise ConfigError(f"`blank` of {name} must be one of the {classes} classes, not {blank}.")
    weights = fitted(weights, (batch, 1), 1)
    spelled = live_steps(label_lengths, labels.shape, f"`label_lengths` of {name}")
    live = live_steps(logit_lengths, (batch, time), f"`logit_lengths` of {name}")

    index = labels.astype(int)
    known = (index == labels) & (index >= 0) & (index < classes) & (index != blank)
    require(
        known | ~spelled | (weights == 0),
        f"{name} got a label that is the blank, {blank}, or not a whole number from 0 to "
        f"{classes - 1}. If it is padding, pass `label_lengths`.",
    )
    repeats = (spelled[:, 1:] & (index[:, 1:] == index[:, :-1])).sum(1)
    fits = spelled.sum(1) + repeats <= live.sum(1)
    require(
        fits | (weights[:, 0] == 0),
        f"{name} got an example with too few steps for its labels. "
        "It needs one for each label, and one more between equal neighbours.",
    )

    dtype = jnp.result_type(logits, float)
    logits = jnp.where(live[..., None], cleaned(logits, weights[..., None]), 0)
    log_p = jax.nn.log_softmax(logits.astype(jnp.promote_types(dtype, jnp.float32)))
    terms = -_log_chance(jnp.where(known, index, blank), log_p, spelled.sum(1), live, blank)
    # Where `require` is silent, bad data must not pass for a number.
    terms = jnp.where(fits & (known | ~spelled).all(1), terms, jnp.nan)
    return reduced(terms.astype(dtype), weights, reduction, name)


def _log_chance(labels: Array, log_p: Array, lengths: Array, live: Array, blank: int) -> Array:
    """Sum over all paths through the labels, with a blank before, between and after them."""
    batch, length = labels.shape
    states = jnp.full((batch, 2 * length + 1), blank, labels.dtype).at[:, 1::2].set(labels)
    # A path may jump over a blank unless that would merge two equal labels.
    may_jump = states != _shifted(states, 2, blank)
    emitted = jnp.maximum(jnp.take_along_axis(log_p, states[:, None], axis=2), _NEVER)

    def step(reached: Array, inputs: tuple[Array, Array]) -> tuple[Array, None]:
        emitted, live = inputs
        jumped = jnp.where(may_jump, _shifted(reached, 2, _NEVER), _NEVER)
        ways = jnp.stack([reached, _shifted(reached, 1, _NEVER), jumped])
        return jnp.where(live[:, None], jax.nn.logsumexp(ways, 0) + emitted, reached), None

    start = jnp.full(states.shape, _NEVER, log_p.dtype).at[:, 0].set(0)
    reached, _ = lax.scan(step, start, (emitted.swapaxes(0, 1), live.T))
    # A path ends on the last label or on the blank after it.
    ends = jax.nn.logsumexp(jnp.stack([reached, _shifted(reached, 1, _NEVER)]), 0)
    return jnp.take_along_axis(ends, 2 * lengths[:, None], axis=1)[:, 0]


def _shifted(x: Array, places: int, fill: float) -> Array:
    return jnp.pad(x, ((0, 0), (places, 0)), constant_values=fill)[:, :-places]
