"""Reading shapes, making tensors, and moving values about."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from samediff.formats.onnx.known import Known, vector
from samediff.formats.onnx.table import (
    Node,
    Raw,
    Setting,
    chosen,
    declare,
    is_static,
    rank,
    scalar,
    size,
    sizes,
    translates,
)
from samediff.formats.onnx.tensors import dtype_of
from samediff.graph import SDVariable
from samediff.ops import base, cnn, linalg, math
from samediff.ops.table import Tensor, is_float


def product(factors: Iterable[Any]) -> Any:
    """Of numbers and scalar variables, with no op for the numbers."""
    factors = list(factors)
    number = functools.reduce(operator.mul, filter(is_static, factors), 1)
    variables = [factor for factor in factors if not is_static(factor)]
    return functools.reduce(operator.mul, variables + [number] * (number != 1 or not variables))


def choose(condition: Any, a: Any, b: Any) -> Any:
    """`where` that adds no op to the graph for numbers and arrays."""
    if isinstance(condition, bool):
        return a if condition else b
    return np.where(condition, a, b) if is_static(condition, a, b) else base.where(condition, a, b)


def reshaped(x: Tensor, shape: Sequence[Any]) -> Tensor:
    y = base.reshape(x, shape=tuple(shape))
    return declare(y, [_rest(x, shape) if is_static(n) and n == -1 else n for n in shape])


def _rest(x: Tensor, shape: Sequence[Any]) -> int | None:
    """The size that -1 stands for, if the unknown sizes on both sides are the same ones."""
    if x.shape is None:
        return None
    before = [_origin(x, axis) for axis, n in enumerate(x.shape) if n is None]
    if sorted(before) != sorted(_origin_of_size(n) for n in shape if not is_static(n)):
        return None
    given = -product(filter(is_static, shape))
    return product(n for n in x.shape if n is not None) // given if given > 0 else None


def _origin_of_size(n: SDVariable) -> tuple[str, int]:
    node = n._value.node
    if node and node.op == "base.size" and isinstance(axis := node.attributes["axis"], int):
        return _origin(n.inputs[0], axis)
    return n.name, -1


def _origin(x: SDVariable, axis: int) -> tuple[str, int]:
    """The earliest tensor that is sure to have this unknown size, and the axis that has it."""
    while (node := x._value.node) is not None:
        space, name = node.op.split(".") if "." in node.op else ("", "")
        if node.op == "base.reshape" and not is_static(n := _setting(x, "shape")[axis]):
            return _origin_of_size(n)
        open_inputs = [other for other in x.inputs if other.shape is None or None in other.shape]
        if len(open_inputs) != 1 or x.shape is None or open_inputs[0].ndim != x.ndim:
            break
        is_by_row = node.op in _BY_ROW and open_inputs[0] is x.inputs[0] and axis < len(x.shape) - 1
        if not (is_by_row or (axis == 0 and space == "cnn" and "batch" not in name)):
            break
        x = open_inputs[0]
    return x.name, axis


_BY_ROW = {
    *("base.matmul", "base.identity", "base.cast", "math.add", "math.multiply", "math.divide"),
    *("nn.linear", "nn.relu", "nn.tanh", "nn.sigmoid", "nn.batch_norm", "nn.layer_norm"),
}
"""Ops that keep all axes but the last of their first input, if no other has an unknown size."""


def _setting(x: SDVariable, name: str) -> tuple[Any, ...]:
    assert x._value.node
    return tuple(x.graph._wrapped(x._value.node.attributes[name]))


@translates("Constant")
def constant(
    *,
    value: Any = None,
    sparse_value: Any = None,
    value_float: float | None = None,
    value_floats: tuple[float, ...] | None = None,
    value_int: int | None = None,
    value_ints: tuple[int, ...] | None = None,
) -> Any:
    forms = [(value, None), (sparse_value, None), (value_float, "f4"), (value_floats, "f4")]
    forms += [(value_int, "i8"), (value_ints, "i8")]
    (array,) = (np.asarray(given, dtype) for given, dtype in forms if given is not None)
    return array


@translates("ConstantOfShape")
def constant_of_shape(node: Node, shape: Setting, *, value: Any = None) -> Tensor:
    filler = node.constant(np.float32(0) if value is None else value.reshape(()))
    return declare(base.broadcast_to(filler, shape=shape), shape)


@translates("Range")
def arange(node: Node, start: Raw, limit: Raw, delta: Raw, *, stash_type: int = 1) -> Tensor:
    """Narrow floats are counted in float64, which is at least as exact as `stash_type` asks."""
    importer = node.scope.importer
    dtype = "float64" if is_float(start.dtype) else "int64"
    start, limit, delta = (
        scalar(importer.setting(x if isinstance(x, Known) else x.astype(dtype)))
        for x in (start, limit, delta)
    )
    if not is_static(delta) or dtype == "float64":
        count = -((start - limit) // delta)
        count = int(count) if is_static(count) else count.astype("int64")
        return start + delta * count_to(node, count).astype(dtype)
    if is_static(start, limit):  # As a variable, so that no array is made yet.
        return base.arange(start=start, stop=node.constant(limit), step=delta)
    return declare(base.arange(start=start, stop=limit, step=delta), [None])


def count_to(node: Node, count: Any) -> Tensor:
    """The int64 from 0 up to `count`, as a variable."""
    if is_static(count):
        return base.arange(stop=node.constant(count, np.int64))
    return declare(base.arange(stop=count), [None])


@translates("EyeLike")
def eye_like(node: Node, x: Raw, *, dtype: int | None = None, k: int = 0) -> Tensor:
    rows, columns = (count_to(node, n) for n in sizes(x))
    return (rows[:, None] + k == columns).astype(x.dtype if dtype is None else dtype_of(dtype))


@translates("Shape")
def shape_of(x: Raw, *, start: int = 0, end: int | None = None) -> Any:
    return base.shape(x)[start:end] if x.shape is None else vector(sizes(x)[start:end])


@translates("Size")
def size_of(x: Raw) -> Any:
    return base.size(x) if x.shape is None or None in x.shape else np.int64(product(x.shape))


@translates("Reshape")
def reshape(x: Tensor, shape: Setting, *, allowzero: int = 0) -> Tensor:
    """A size of 0 copies that of the input. One that is computed from sizes means itself."""

    def resolved(axis: int, n: Any) -> Any:
        if is_static(n):
            return n or size(x, axis)
        may_copy = n.op == "index.get" and axis < (x.ndim or 0)
        return base.where(n == 0, size(x, axis), n) if may_copy else n

    return reshaped(x, shape if allowzero else [resolved(*entry) for entry in enumerate(shape)])


@translates("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    axis += rank(x) if axis < 0 else 0
    if axis == 1 and rank(x) and None not in x.shape[1:] and 0 not in x.shape:
        return declare(x.reshape(-1, product(x.shape[1:])), [x.shape[0], product(x.shape[1:])])
    shape = sizes(x)
    return reshaped(x, (product(shape[:axis]), product(shape[axis:])))


@translates("Squeeze")
def squeeze(x: Tensor, axes: Setting = None) -> Tensor:
    if is_static(axes):
        return base.squeeze(x, axis=axes)
    return declare(base.squeeze(x, axis=axes), [None] * (rank(x) - len(axes)))


@translates("Unsqueeze")
def unsqueeze(node: Node, x: Tensor, axes: Setting) -> Tensor:
    if is_static(axes):
        return base.expand_dims(x, axis=axes)
    places = base.stack(*axes) if isinstance(axes, tuple) else axes[None]
    total = rank(x) + places.shape[0]
    is_new = (places[:, None] % total == np.arange(total)).any(0)
    old = base.cumsum((~is_new).astype("int64"), axis=0)
    shape = base.concat(node.constant([1], np.int64), base.shape(x))[base.where(is_new, 0, old)]
    return reshaped(x, [*shape])


@translates("Transpose")
def transpose(x: Tensor, *, perm: tuple[int, ...] | None = None) -> Tensor:
    return base.transpose(x) if perm is None else base.permute(x, axes=perm)


@translates("Expand")
def expand(x: Tensor, shape: Setting) -> Tensor:
    """Both sides broadcast, so a size of 1 in `shape` keeps that of the input."""

    def broadcast(have: Any, want: Any) -> Any:
        if is_static(have):
            return want if have == 1 else have
        return choose(want == 1, have, want)

    total = max(rank(x), len(shape))
    padded = ((1,) * (total - len(side)) + side for side in (sizes(x), shape))
    target = tuple(map(broadcast, *padded))
    return declare(base.broadcast_to(x, shape=target), target)


@translates("Tile")
def tile(x: Tensor, repeats: Setting) -> Tensor:
    pairs = zip(x.shape or (None,) * len(repeats), repeats, strict=True)
    shape = [n * count if n is not None and is_static(count) else None for n, count in pairs]
    return declare(base.tile(x, repeats=repeats), shape)


@translates("Concat")
def concat(*xs: Tensor, axis: int = 1) -> Tensor:
    return base.concat(*xs, axis=axis)


@translates("Trilu")
def trilu(node: Node, x: Tensor, k: Setting = 0, *, upper: int = 1) -> Tensor:
    if is_static(k := scalar(k)):
        return (linalg.triu if upper else linalg.tril)(x, k=k)
    above = count_to(node, size(x, -1)) - count_to(node, size(x, -2))[:, None]
    return base.where(above >= k if upper else above <= k, x, base.zeros_like(x))


@translates("Pad")
def pad(
    x: Tensor,
    pads: Setting = None,
    value: Setting = None,
    axes: Setting = None,
    *,
    mode: str = "constant",
    paddings: tuple[int, ...] | None = None,
) -> Tensor:
    """Negative amounts cut. The first opset calls them `paddings`."""
    pads = paddings if pads is None else pads
    count = len(pads) // 2
    before, after = (by_axis(x, axes, part, 0) for part in (pads[:count], pads[count:]))
    shape = [
        n + a + b if n is not None and is_static(a, b) else None
        for n, a, b in zip(x.shape, before, after, strict=True)
    ]
    margins = tuple(zip(map(_positive, before), map(_positive, after), strict=True))

    def cut(y: Tensor) -> Tensor:
        if is_static(*before, *after) and min(*before, *after, 0) >= 0:
            return y
        ends = (n - _positive(-b) for n, b in zip(sizes(y), after, strict=True))
        return declare(y[tuple(map(slice, (_positive(-a) for a in before), ends))], unknown)

    unknown = [None] * rank(x)
    if mode != "constant":
        return declare(base.pad(cut(x), padding=margins, mode=mode), shape)
    y = base.pad(x, padding=margins, value=0 if value is None else scalar(value))
    return declare(cut(declare(y, unknown)), shape)  # A cut may reach into the other margin.


def _positive(n: Any) -> Any:
    return max(n, 0) if is_static(n) else math.maximum(n, 0)


def by_axis(x: Tensor, axes: Any, settings: Sequence[Any], usual: Any) -> list[Any]:
    """A setting for each axis of `x`, from those for `axes`. `usual` may differ by axis."""
    each = list(usual) if isinstance(usual, tuple) else [usual] * rank(x)
    for axis, setting in zip(range(len(settings)) if axes is None else axes, settings, strict=True):
        if is_static(axis):
            each[axis] = setting
        else:
            each = [base.where(axis % rank(x) == n, setting, old) for n, old in enumerate(each)]
    return each


@translates("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if chosen({"DCR": False, "CRD": True}, mode, "mode"):
        x = _regrouped(x, size(x, 1) // blocksize**2)
    return cnn.depth_to_space(x, block=blocksize)


@translates("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    y = cnn.space_to_depth(x, block=blocksize)
    return _regrouped(y, blocksize**2) if chosen({"DCR": 0, "CRD": 1}, mode, "mode") else y


def _regrouped(x: Tensor, runs: Any) -> Tensor:
    """Interleave the channels of `runs` equal runs."""
    batch, _, *space = shape = sizes(x)
    return reshaped(reshaped(x, (batch, runs, -1, *space)).swapaxes(1, 2), shape)
