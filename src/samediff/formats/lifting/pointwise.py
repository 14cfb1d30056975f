"""Rules for activations, arithmetic, normalization, products and lookups."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from samediff import nn
from samediff.arrays import Array
from samediff.errors import UnsupportedError
from samediff.formats.lifting.draft import Draft, Fixed, Part, View
from samediff.formats.lifting.routing import at_each_place, put, take

Rule = Callable[..., Any]
"""It takes the draft, then the op's inputs and attributes, and gives a view for each result."""

_EPS = 2.0**-16  # DL4J takes none below 1e-5, and 1 less this one is exact in float32.
_NEAR = 16  # Adding this and taking it away again is off by a millionth at most.

_ACTIVATIONS = {
    "math.cube": "cube",
    "math.rational_tanh": "rationaltanh",
    "math.rectified_tanh": "rectifiedtanh",
    "nn.hard_sigmoid": "hardsigmoid",
    "nn.hard_tanh": "hardtanh",
    **{
        f"nn.{name}": name
        for name in ("gelu", "precise_gelu", "selu", "sigmoid", "softplus", "softsign", "swish")
    },
    "nn.tanh": "tanh",
}
_GATED = {("sigmoid",): "swish", ("tanh", "softplus"): "mish"}
"""The activations that are `x` times these activations of `x`, the outermost first."""


def weights(**given: Any) -> dict[str, Array]:
    """The arrays of those that are there."""
    if any(isinstance(x, View) for x in given.values()):
        raise UnsupportedError("weights that depend on the data")
    return {name: x.array for name, x in given.items() if x is not None}


def _activation(name: str, draft: Draft, x: View) -> View:
    return at_each_place(draft, x, partial(draft.add, nn.Activation(name)))


def _softmax(draft: Draft, x: View, *, axis: Any) -> View:
    if not isinstance(axis, int):
        raise UnsupportedError("a softmax over several axes")
    return at_each_place(draft, x, partial(draft.add, nn.Activation("softmax")), channels=axis)


def _per_channel(x: View, operand: Fixed) -> tuple[Array, int | None]:
    """A number, or else a vector with the axis of `x` that it runs along."""
    found = []
    for shape, array in zip(x.shapes, operand.arrays, strict=True):
        if np.broadcast_shapes(shape, array.shape) != shape:
            raise UnsupportedError("a constant that enlarges the data")
        array = array.reshape((1,) * (x.ndim - array.ndim) + array.shape)
        along = [k for k in range(x.ndim) if (array != array.take([0], k)).any()]
        if len(along) > 1:
            raise UnsupportedError("a constant that varies along several axes")
        found.append(array[*(slice(None) if k in along else 0 for k in range(x.ndim))])
    return Fixed(found).array.astype(float), along[0] if along else None


def _number(x: View, operand: Fixed) -> float:
    value, axis = _per_channel(x, operand)
    if axis is not None:
        raise UnsupportedError("a limit that differs between the channels")
    return float(value)


def _affine(draft: Draft, x: View, scale: Any, shift: Any, axis: int | None = None) -> View:
    """`x * scale + shift`. For vectors it is a frozen batch norm, unless `assembly` can fold it."""
    if not np.isfinite(scale + shift).all():
        raise UnsupportedError("arithmetic with infinity or NaN")

    def extend(part: Part) -> Part:
        if axis is None:
            part = part if scale == 1 else draft.add(nn.Scale(float(scale)), part)
            return part if shift == 0 else draft.add(nn.Shift(float(shift)), part)
        gamma, beta = np.broadcast_arrays(scale, shift)
        statistics = {"mean": np.zeros(gamma.shape), "var": np.full(gamma.shape, 1 - _EPS)}
        layer = nn.BatchNorm(eps=_EPS, frozen=True)
        return draft.add(layer, part, gamma=gamma, beta=beta, **statistics)

    return at_each_place(draft, x, extend, channels=axis)


def _clip(draft: Draft, x: View, *, low: Any = None, high: Any = None) -> View:
    """A ReLU with a ceiling, moved to start at a limit, unless that would cost `x` its digits."""
    low, high = (None if n is None or np.isinf(n) else n for n in (low, high))
    if name := {(0, 6): "relu6", (-1, 1): "hardtanh", (None, None): "identity"}.get((low, high)):
        return _activation(name, draft, x)
    name = "relu" if None in (low, high) else f"relu(max={max(high - low, 0)})"
    if low is not None and (low >= -_NEAR or (high is not None and high < low)):
        return _affine(draft, _activation(name, draft, _affine(draft, x, 1, -low)), 1, low)
    if high is not None and high <= _NEAR:
        return _affine(draft, _activation(name, draft, _affine(draft, x, -1, high)), -1, high)
    return _binary(
        "add", draft, _clip(draft, x, low=0, high=high), _clip(draft, x, low=low, high=0)
    )


def _with_constant(mode: str, draft: Draft, x: View, operand: Fixed, comes_first: bool) -> View:
    x = x.moved(lambda tags: tags[(None,) * (operand.arrays[0].ndim - tags.ndim)])
    if mode in ("max", "min"):
        return _clip(draft, x, **{"low" if mode == "max" else "high": _number(x, operand)})
    value, axis = _per_channel(x, operand)
    if mode == "divide" and (comes_first or not value.all()):
        raise UnsupportedError("a division by the data, or by 0")
    if mode in ("product", "divide"):
        return _affine(draft, x, value if mode == "product" else 1 / value, 0, axis)
    if mode == "subtract":
        return _affine(draft, x, *((-1, value) if comes_first else (1, -value)), axis)
    return _affine(draft, x, 1, value, axis)


def _binary(mode: str, draft: Draft, x: View | Fixed, y: View | Fixed) -> View:
    if isinstance(x, Fixed):
        assert isinstance(y, View)
        return _with_constant(mode, draft, y, x, comes_first=True)
    if isinstance(y, Fixed):
        return _with_constant(mode, draft, x, y, comes_first=False)
    if mode == "divide":
        raise UnsupportedError("a division by the data")
    if mode == "min":
        negated = (_affine(draft, each, -1, 0) for each in (x, y))
        return _affine(draft, _binary("max", draft, *negated), -1, 0)
    rank = max(x.ndim, y.ndim)
    views = [each.moved(lambda tags: tags[(None,) * (rank - tags.ndim)]) for each in (x, y)]
    leader = views[0].tags[0].size < views[1].tags[0].size
    led, order = take(draft, views[leader])
    other, _ = take(
        draft, views[not leader], channels=order[-1], batch=order[0], last=led.channels_last
    )
    if mode == "product" and (gated := _gated(draft, led, other) or _gated(draft, other, led)):
        return put(draft, gated, order)
    sources = (other, led) if leader else (led, other)
    return put(draft, draft.add(nn.ElementWise(mode), *sources), order)


def _gated(draft: Draft, x: Part, gate: Part) -> Part | None:
    names = []
    while gate is not x and isinstance(gate.layer, nn.Activation):
        names.append(gate.layer.activation)
        (gate,) = gate.sources
    name = _GATED.get(tuple(names)) if gate is x else None
    return draft.add(nn.Activation(name), x) if name else None


def _prelu(draft: Draft, x: View, alpha: Fixed, *, shared_axes: tuple[int, ...]) -> View:
    if shared_axes:
        raise UnsupportedError("`shared_axes`")
    slopes = weights(alpha=alpha)["alpha"]
    value, axis = _per_channel(x, alpha)
    if axis is None and len(own := np.flatnonzero(np.array(slopes.shape) > 1)) == 1:
        value, axis = slopes.ravel(), x.ndim - slopes.ndim + int(own[0])  # They start out equal.

    def extend(part: Part) -> Part:
        every = range(1, len(part.kind.shape) + 1)
        kept = None if axis is None else every[-1 if part.channels_last else 0]
        layer = nn.PReLU(shared_axes=tuple(k for k in every if k != kept))
        return draft.add(layer, part, W=value)

    return at_each_place(draft, x, extend, channels=axis)


def _bias_add(draft: Draft, x: View, b: Fixed, *, channels_last: bool) -> View:
    return _affine(draft, x, 1, weights(b=b)["b"], -1 if channels_last else 1)


def _batch_norm(draft: Draft, x: View, *tensors: Fixed, axis: Any, eps: float) -> View:
    if not isinstance(axis, int):
        raise UnsupportedError("statistics along several axes")
    arrays = weights(**dict(zip(("mean", "var", "gamma", "beta"), tensors, strict=True)))
    layer = nn.BatchNorm(eps=float(f"{eps:.7g}"))  # Files keep it in float32.
    return at_each_place(draft, x, partial(draft.add, layer, **arrays), channels=axis)


def _linear(draft: Draft, x: View, w: Fixed, b: Fixed | None = None) -> View:
    arrays = weights(W=w, b=b)
    if (matrix := arrays["W"]).ndim != 2 or not isinstance(x, View):
        raise UnsupportedError("a product that is not the data times a matrix")
    units, bias = matrix.shape[1], b is not None

    def extend(part: Part) -> Part:
        if (rank := len(part.kind.shape)) <= 2:
            return draft.add(nn.Dense(units, bias=bias), part, **arrays)
        layer = (nn.Conv2D if rank == 3 else nn.Conv3D)(units, kernel=1, bias=bias)
        return draft.add(layer, part, **arrays)

    return at_each_place(draft, x, extend, channels=-1)


def _matmul(draft: Draft, a: Any, b: Any, *, transpose_a: bool, transpose_b: bool) -> View:
    def turned(x: Any, wanted: bool) -> Any:
        if isinstance(x, Fixed):
            return Fixed([y.swapaxes(-1, -2) for y in x.arrays]) if wanted else x
        return x.moved(lambda y: y.swapaxes(-1, -2)) if wanted else x

    if isinstance(a, View):
        return _linear(draft, turned(a, transpose_a), turned(b, transpose_b))
    product = _linear(draft, turned(b, not transpose_b), turned(a, not transpose_a))
    return product.moved(lambda y: y.swapaxes(-1, -2))


def _lookup(draft: Draft, table: Fixed, ids: View, *, axis: int) -> View:
    matrix = weights(W=table)["W"]
    if axis or matrix.ndim != 2 or ids.ndim > 2:
        raise UnsupportedError("a lookup that is not of the rows of a matrix")
    part, order = take(draft, ids.moved(lambda tags: tags[..., None]), channels=-1)
    layer = (nn.Embedding if ids.ndim == 1 else nn.EmbeddingSequence)(*matrix.shape)
    return put(draft, draft.add(layer, part, W=matrix), order)


RULES: dict[str, Rule] = {
    **{op: partial(_activation, name) for op, name in _ACTIVATIONS.items()},
    "base.gather": _lookup,
    "base.matmul": _matmul,
    "math.add": partial(_binary, "add"),
    "math.clip": _clip,
    "math.divide": partial(_binary, "divide"),
    "math.maximum": partial(_binary, "max"),
    "math.minimum": partial(_binary, "min"),
    "math.multiply": partial(_binary, "product"),
    "math.negative": lambda draft, x: _affine(draft, x, -1, 0),
    "math.square": lambda draft, x: _binary("product", draft, x, x),
    "math.subtract": partial(_binary, "subtract"),
    "nn.batch_norm": _batch_norm,
    "nn.bias_add": _bias_add,
    "nn.elu": lambda draft, x, *, alpha: _activation(f"elu({alpha:.7g})", draft, x),
    "nn.leaky_relu": lambda draft, x, *, alpha: _activation(f"leakyrelu({alpha:.7g})", draft, x),
    "nn.linear": _linear,
    "nn.prelu": _prelu,
    "nn.relu": lambda draft, x, *, cutoff: _clip(draft, x, low=cutoff),
    "nn.relu6": lambda draft, x, *, cutoff: _clip(draft, x, low=cutoff, high=6),
    "nn.softmax": _softmax,
}
