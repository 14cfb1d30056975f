"""Rules for element-wise ops, reductions and random draws."""

from collections.abc import Callable
from functools import reduce
from math import log, tau
from typing import Any

import numpy as np

from samediff.formats.flat_graph.rules import tools
from samediff.formats.flat_graph.rules.tools import (
    Rule,
    axes_of,
    constant,
    floats,
    merged,
    ratio,
    root,
    share,
    size,
    sizes,
)
from samediff.ops import base, bitwise, math, nn, random
from samediff.ops.table import Tensor, is_float

_REDRAWS = 7
"""A normal draw is beyond 2 once in 22 times. After these tries, the rest are clipped."""


def _truth(x: Tensor) -> Tensor:
    return x if x.dtype == bool else x != 0


def _are_whole(*xs: Tensor) -> bool:
    return not any(is_float(x.dtype) for x in xs)


def _where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    condition = _truth(condition)
    if x.dtype == y.dtype == bool:
        return (condition & x) | (~condition & y)
    like = x if is_float(x.dtype) or y.dtype == bool else y
    chosen = share(condition, like)
    return _only(x, chosen) + _only(y, 1 - chosen)


def _only(x: Tensor, chosen: Tensor) -> Tensor:
    """`x` where `chosen` is 1, and else 0. DL4J's own `where` has no gradient."""
    if not is_float(x.dtype) or (x.kind == "constant" and np.isfinite(x.value).all()):
        return x * chosen
    bound = chosen / (1 - chosen)  # Infinity or 0. DL4J's `maximum` puts it in place of a NaN.
    nans = math.sqrt(-share(math.isnan(x), x) * chosen)
    return math.minimum(math.maximum(x, -bound), bound) * chosen + nans


def _clip(x: Tensor, *, low: Any, high: Any) -> Tensor:
    # At a bound, DL4J gives the gradient to both, and of a NaN it keeps the second.
    return math.minimum(high, math.maximum(low, x))


def _extreme(name: str) -> Rule:
    """DL4J's gradient is right only if nothing is broadcast."""

    def rule(x: Tensor, y: Tensor) -> Any:
        if not (tools.learns(x) or tools.learns(y)):
            return NotImplemented
        if x.shape != y.shape or None in (x.shape or ()):
            x, y = (a + base.zeros_like(b) if b.shape != () else a for a, b in ((x, y), (y, x)))
        return x.graph.native(name, x, y)

    return rule


def _truncate_divide(x: Tensor, y: Tensor) -> Any:
    if _are_whole(x, y):
        return NotImplemented
    return math.sign(x / y) * math.floor(abs(x / y))


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    if not _are_whole(x, y):
        return math.floor(x / y)
    quotient = math.truncate_divide(x, y)
    return quotient - share(math.sign(x - quotient * y) * math.sign(y) < 0, quotient)


def _power(x: Tensor, y: Tensor) -> Any:
    exponent = y.value.item() if y.kind == "constant" and y.shape == () else None
    if exponent in (1, 2, 3):
        return reduce(math.multiply, [x] * int(exponent))
    if exponent == 0:
        return base.ones_like(x)
    return math.sqrt(x) if exponent == 0.5 else NotImplemented


def _round(x: Tensor, *, halves: str) -> Any:
    if halves == "away" or not is_float(x.dtype):
        return NotImplemented if is_float(x.dtype) else x
    nearest = math.round(x)
    return nearest + share(abs(nearest - x) == 0.5, x) * (2 * math.round(x / 2) - nearest)


def _rational_tanh(x: Tensor) -> Tensor:
    z, side = x * (2 / 3), 1 - 2 * share(x < 0, x)
    return 1.7159 * side * (1 - 1 / (1 + side * z + z**2 + 1.41645 * (z**2) ** 2))


def _logical(function: Callable[..., Tensor]) -> Rule:
    return lambda *xs: (
        NotImplemented if all(x.dtype == bool for x in xs) else function(*map(_truth, xs))
    )


def _on_bits(logical: Callable[..., Tensor]) -> Rule:
    return lambda *xs: logical(*xs) if all(x.dtype == bool for x in xs) else NotImplemented


def _ones(x: Tensor) -> Tensor:
    """The bits of `x` that are set, along a new last axis."""
    return (x[..., None] >> constant(x, np.arange(8 * x.dtype.itemsize))) & 1


def _rotated(x: Tensor, shift: Tensor) -> Tensor:
    width = 8 * x.dtype.itemsize
    left = (shift % width).astype(x.dtype)
    return (x << left) | ((x >> (width - left) % width) & ((constant(x, 1) << left) - 1))


def _count(x: Tensor, axis: Any) -> Any:
    return tools.product([size(x, k) for k in axes_of(x, axis)])


def _reduction(function: Callable[..., Tensor], widen: Callable[[Tensor], Tensor]) -> Rule:
    """DL4J reduces everything when it is given no axes."""

    def rule(x: Tensor, *, axis: Any, keepdims: bool) -> Any:
        if (wide := widen(x)) is not x:
            return function(wide, axis=axis, keepdims=keepdims)
        if axis is None and not keepdims:
            return x if x.shape == () else NotImplemented
        if x.ndim == 2 and len(axes := axes_of(x, axis)) == 1 and x.shape[axes[0]] in (None, 1):
            # DL4J throws if it reduces a matrix along an axis of size 1.
            return function(x[..., None], axis=axes, keepdims=keepdims).squeeze(-1)
        if axis == (axes := axes_of(x, axis)):
            return NotImplemented if axes else x
        return function(x, axis=axes, keepdims=keepdims)

    return rule


def _wide(x: Tensor) -> Tensor:
    return x if is_float(x.dtype) else x.astype("int64")


def _kept(y: Tensor, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return base.expand_dims(y, axis=axes_of(x, axis)) if keepdims else y


def _argmax(x: Tensor, *, axis: Any, keepdims: bool) -> Any:
    if axis == -1 and not keepdims and x.dtype != bool:
        return NotImplemented
    return _kept(base.argmax(merged(_wide(x), axis), axis=-1), x, axis, keepdims)


def _last_index(condition: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
    met = merged(_truth(condition), axis).astype("int64")
    return _kept(
        (met * (tools.iota(met, size(met, -1)) + 1)).max(-1) - 1, condition, axis, keepdims
    )


def _first_index(condition: Tensor, **over: Any) -> Tensor:
    met = _truth(condition).astype("int64")
    return base.argmax(met, **over) + base.max(met, **over) - 1


def _is_max(x: Tensor, *, axis: Any) -> Tensor:
    lines = merged(x, axis)
    hot = tools.iota(x, size(lines, -1)) == lines.argmax(-1)[..., None]
    return tools.unmerged(hot, x, axis)


def _rises(x: Tensor, compare: Callable[..., Tensor]) -> Tensor:
    flat = x.reshape(-1)
    return compare(flat[1:], flat[:-1]).all()


def _running(function: Callable[..., Tensor]) -> Rule:
    def rule(x: Tensor, *, axis: Any, exclusive: bool, reverse: bool) -> Any:
        if axis == 0 and not (exclusive or reverse or x.dtype == bool):
            return NotImplemented
        lines = merged(_wide(x), axis)
        lines = base.flip(lines, axis=-1) if reverse else lines
        if exclusive:
            first = tools.full(lines, [*sizes(lines)[:-1], 1], function is base.cumprod)
            lines = base.concat(first, lines, axis=-1)[..., :-1]
        # DL4J's gradient is right only along the first axis.
        totals = tools.moved(function(tools.moved(lines, -1, 0), axis=0), 0, -1)
        return tools.unmerged(base.flip(totals, axis=-1) if reverse else totals, x, axis)

    return rule


def _var(x: Tensor, *, axis: Any, keepdims: bool, bias_corrected: bool) -> Tensor:
    squares = (x - x.mean(axis, keepdims=True)) ** 2
    return squares.sum(axis, keepdims=keepdims) / (_count(x, axis) - bias_corrected)


def _logsumexp(x: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
    most = tools.limits(floats(x)).max
    top = base.stop_gradient(math.clip(x.max(axis, keepdims=True), low=-most, high=most))
    y = math.log(math.exp(x - top).sum(axis, keepdims=True)) + top
    return y if keepdims else y.squeeze(axes_of(x, axis))


def _entropy(x: Tensor, *, axis: Any, keepdims: bool, base: float | None) -> Tensor:
    return -(x * math.log(x + share(x == 0, x), base=base)).sum(axis, keepdims=keepdims)


def _standardize(x: Tensor, *, axis: Any, eps: float) -> Tensor:
    return ratio(x - x.mean(axis, keepdims=True), root(x.var(axis, keepdims=True) + eps))


def _shortened(x: Tensor, limit: Any, axis: Any) -> Tensor:
    length = base.norm2(x, axis=axis, keepdims=True)
    over = share(length > limit, length)
    return x * (1 - over + over * limit / (length * over + 1 - over))


def _cosine(x: Tensor, y: Tensor, **over: Any) -> Tensor:
    return ratio(base.dot(floats(x), y, **over), _norm(x, y, over) * _norm(y, x, over))


def _norm(x: Tensor, other: Tensor, over: dict[str, Any]) -> Tensor:
    return base.norm2(x + base.zeros_like(other), **over)


def _confusion(labels: Tensor, guesses: Tensor, weights: Tensor = None, *, classes: Any) -> Tensor:
    weights = _wide(base.ones_like(labels) if weights is None else weights)
    cells = base.segment_reduce(weights, labels * classes + guesses, segments=classes * classes)
    return cells.reshape(classes, classes)


def _draw(formula: Callable[..., Tensor], count: int = 1) -> Rule:
    """`formula` takes a function that draws from 0 to 1, up to `count` times, and the parameters."""

    def rule(key: Tensor, *given: Tensor, shape: Any, dtype: str) -> Tensor:
        wide = "float64" if dtype == "float64" else "float32"
        given = tuple(x.astype(wide) for x in given)
        shape = tuple(sizes(reduce(math.add, given))) if shape is None else shape
        draws = iter(key.graph.uniform((count, *tools.listed(shape)), wide))
        return formula(lambda: next(draws), *given).astype(dtype)

    return rule


def _normal(draw: Callable[[], Tensor]) -> Tensor:
    return math.sqrt(-2 * math.log(_above_zero(draw))) * math.cos(tau * draw())


def _above_zero(draw: Callable[[], Tensor]) -> Tensor:
    return math.maximum(1 - draw(), 1e-9)


def _truncated(draw: Callable[[], Tensor]) -> Tensor:
    z = _normal(draw)
    for _ in range(_REDRAWS):
        z = z + share(abs(z) > 2, z) * (_normal(draw) - z)
    return math.clip(z, low=-2, high=2)


def _noise(x: Tensor, key: Tensor, *, normal: bool) -> Tensor:
    dtype = "float64" if x.dtype == np.float64 else "float32"
    return (random.normal if normal else random.uniform)(key, shape=tuple(sizes(x)), dtype=dtype)


def _binomial(key: Tensor, n: Tensor, p: Tensor, *, shape: Any, dtype: str) -> Tensor:
    trials = tools.fixed(n.value.item() if n.kind == "constant" and not n.ndim else None, "an `n`")
    shape = sizes(p) if shape is None else shape if isinstance(shape, tuple) else [shape]
    return random.bernoulli(key, p, shape=(int(trials), *shape), dtype="int64").sum(0).astype(dtype)


def _of_floats(function: Callable[..., Tensor]) -> Rule:
    return lambda *xs: NotImplemented if not _are_whole(*xs) else function(*map(floats, xs))


def _log(x: Tensor, *, base: float | None) -> Any:
    if base is None and is_float(x.dtype):
        return NotImplemented
    return math.log(floats(x)) / (1 if base is None else log(tools.fixed(base, "a base")))


_OF_FLOATS = (
    "divide exp expm1 log1p sqrt sin cos tan asin acos atan sinh cosh asinh acosh atanh erf erfc"
)
RULES: dict[str, Rule] = {
    **{f"math.{name}": _of_floats(getattr(math, name)) for name in _OF_FLOATS.split()},
    **{f"math.logical_{n}": _logical(getattr(math, f"logical_{n}")) for n in ("and", "or")},
    "math.logical_xor": lambda x, y: _truth(x) != _truth(y),
    "math.logical_not": lambda x: _wide(x) == 0,
    "bitwise.and_": _on_bits(math.logical_and),
    "bitwise.or_": _on_bits(math.logical_or),
    "bitwise.xor": _on_bits(math.logical_xor),
    "bitwise.invert": lambda x: math.logical_not(x) if x.dtype == bool else x ^ constant(x, -1),
    "bitwise.rotate_left": _rotated,
    "bitwise.rotate_right": lambda x, shift: _rotated(x, -shift.astype("int64")),
    "bitwise.hamming_distance": lambda x, y, **over: base.sum(
        _ones(bitwise.xor(x, y)).sum(-1), **over
    ),
    "base.where": _where,
    **{name: _extreme(name) for name in ("math.maximum", "math.minimum")},
    "math.clip": _clip,
    "math.log": _log,
    "math.power": _power,
    "math.round": _round,
    "math.truncate_divide": _truncate_divide,
    "math.floor_divide": _floor_divide,
    "math.mod": lambda x, y: x - x // y * y,
    "math.fmod": lambda x, y: x - math.truncate_divide(x, y) * y,
    "math.squared_difference": lambda x, y: (x - y) ** 2,
    "math.square": lambda x: x * x,
    "math.cube": lambda x: x * x * x,
    "math.rsqrt": lambda x: 1 / math.sqrt(x),
    "math.reciprocal": lambda x: 1 / x,
    "math.step": lambda x, *, cutoff: share(x > cutoff, x),
    "math.rational_tanh": _rational_tanh,
    "math.rectified_tanh": lambda x: nn.relu(nn.tanh(x)),
    "math.merge_add": lambda *xs: reduce(math.add, xs),
    "math.merge_avg": lambda *xs: math.merge_add(*xs) / len(xs),
    "math.merge_max": lambda *xs: base.stack(*xs).max(0),
    "math.merge_max_index": lambda *xs: base.stack(*xs).argmax(0),
    **{f"base.{n}": _reduction(getattr(base, n), _wide) for n in ("sum", "prod", "min", "max")},
    "base.mean": _reduction(base.mean, floats),
    "base.any": lambda x, **over: base.max(_truth(x).astype("int64"), **over) > 0,
    "base.all": lambda x, **over: base.min(_truth(x).astype("int64"), **over) > 0,
    "base.argmax": _argmax,
    "base.argmin": lambda x, **over: base.argmax(-_wide(x), **over),
    "base.first_index": _first_index,
    "base.last_index": _last_index,
    "base.cumsum": _running(base.cumsum),
    "base.cumprod": _running(base.cumprod),
    "base.var": _var,
    "base.std": lambda x, **settings: root(base.var(x, **settings)),
    "base.norm1": lambda x, **over: base.sum(abs(x), **over),
    "base.norm2": lambda x, **over: root(base.squared_norm(x, **over)),
    "base.normmax": lambda x, **over: base.max(abs(x), **over),
    "base.squared_norm": lambda x, **over: base.sum(floats(x) ** 2, **over),
    "base.dot": lambda x, y, **over: base.sum(x * y, **over),
    "math.mean_abs": lambda x, **over: base.mean(abs(x), **over),
    "math.min_abs": lambda x, **over: base.min(abs(x), **over),
    "math.count_nonzero": lambda x, **over: base.sum(_truth(x), **over),
    "math.count_zero": lambda x, **over: base.sum(~_truth(x), **over),
    "math.zero_fraction": lambda x, **over: base.mean(floats(~_truth(x), x), **over),
    "math.is_max": _is_max,
    "math.is_non_decreasing": lambda x: _rises(x, base.greater_equal),
    "math.is_strictly_increasing": lambda x: _rises(x, base.greater),
    "math.logsumexp": _logsumexp,
    "math.entropy": _entropy,
    "math.moments": lambda x, **over: (base.mean(x, **over), base.var(x, **over)),
    "math.normalize_moments": lambda count, sums, squares, *, shift: (
        sums / count + shift,
        squares / count - (sums / count) ** 2,
    ),
    "math.standardize": _standardize,
    "math.clip_by_norm": lambda x, *, limit, axis: _shortened(x, limit, axis),
    "math.clip_by_avg_norm": lambda x, *, limit, axis: _shortened(x, limit * _count(x, axis), axis),
    "math.confusion_matrix": _confusion,
    "math.euclidean_distance": lambda x, y, **over: base.norm2(x - y, **over),
    "math.manhattan_distance": lambda x, y, **over: base.norm1(x - y, **over),
    "math.cosine_similarity": _cosine,
    "math.cosine_distance": lambda x, y, **over: 1 - _cosine(x, y, **over),
    "math.hamming_distance": lambda x, y, **over: base.mean(floats(x != y, x), **over),
    "math.jaccard_distance": lambda x, y, **over: ratio(
        base.norm1(floats(x - y), **over), base.sum(floats(math.maximum(x, y)), **over)
    ),
    "noise.like": _noise,
    "random.fold_in": lambda key, _: key,
    "random.uniform": _draw(lambda draw, low, high: low + (high - low) * draw()),
    "random.normal": _draw(lambda draw, loc, scale: loc + scale * _normal(draw), 2),
    "random.normal_truncated": _draw(
        lambda draw, loc, scale: loc + scale * _truncated(draw), 2 + 2 * _REDRAWS
    ),
    "random.lognormal": _draw(lambda draw, mean, sigma: math.exp(mean + sigma * _normal(draw)), 2),
    "random.exponential": _draw(lambda draw, scale: -scale * math.log(_above_zero(draw))),
    "random.bernoulli": _draw(lambda draw, p: draw() < p),
    "random.binomial": _binomial,
}
