"""Ops that tell shapes, make tensors, or join, cut, pad and rearrange them."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

from samediff.formats.tensorflow.translators.tools import (
    Translator,
    bare,
    fixed,
    known,
    listed,
    rank,
    scalar,
    sizes,
    typed,
)
from samediff.ops import base, fft, math
from samediff.ops.table import Tensor, is_symbolic


def _with_default(default: Tensor, *, shape: Any = None) -> Tensor:
    """It can be fed, as any variable can. `known` does not look through a cast."""
    x = default.astype(default.dtype)
    x._value.shape = shape
    return x


def _ensure_shape(x: Tensor, *, shape: Any) -> Tensor:
    if shape is None:
        return x
    stated = [(axis, n) for axis, n in enumerate(shape) if n is not None]
    fits = reduce(operator.and_, (x.length(k) == n for k, n in stated), x.rank() == len(shape))
    y = base.identity(x)
    y._value.node.after = (base.assert_true(fits, message=f"Expected the shape {shape}.")._value,)
    return y


def _range(start: Tensor, stop: Tensor, step: Tensor) -> Tensor:
    """`stop` stays a variable, or the op would compute at once."""
    return base.arange(start=scalar(start), stop=stop, step=scalar(step), dtype=start.dtype)


def _one_hot(indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int = -1) -> Tensor:
    return base.where(base.one_hot(indices, depth=scalar(depth), axis=axis, dtype="bool"), on, off)


def _pad(x: Tensor, padding: Tensor, value: Tensor = None) -> Tensor:
    margins, filler = known(padding), 0 if value is None else scalar(value)
    if padding.shape == (0, 2):
        return x
    if not is_symbolic(filler):
        return base.pad(x, padding=margins, value=filler)
    inside = base.pad(base.ones_like(x), padding=margins)
    return base.where(inside, base.pad(x, padding=margins), value)


def _mirror_pad(x: Tensor, padding: Tensor, *, mode: str) -> Tensor:
    return x if padding.shape == (0, 2) else base.pad(x, padding=known(padding), mode=mode.lower())


def _reverse(x: Tensor, axis: Tensor) -> Tensor:
    return x if axis.shape == (0,) else base.flip(x, axis=known(axis))


def _reverse_marked(x: Tensor, marks: Tensor) -> Tensor:
    axes = [axis for axis, marked in enumerate(fixed(marks)) if marked]
    return base.flip(x, axis=axes) if axes else x


def _reverse_sequence(x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int = 0) -> Tensor:
    return base.reverse_sequence(x, lengths, axis=seq_dim, batch_axis=batch_dim)


def _roll(x: Tensor, shifts: Tensor, axes: Tensor) -> Tensor:
    places = fixed(axes)
    for shift, axis in zip(listed(shifts), places if axes.ndim else [places], strict=True):
        count = x.length(axis)
        x = base.gather(x, (base.arange(stop=count) - shift) % count, axis=axis)
    return x


def _concat(xs: Sequence[Tensor], axis: Tensor) -> Tensor:
    return base.concat(*xs, axis=scalar(axis))


def _split_v(x: Tensor, parts: Tensor, axis: Tensor, *, num_split: int) -> Tensor:
    parts = parts if parts.shape == (num_split,) else parts.reshape(num_split)
    return base.split(x, parts=listed(parts), axis=scalar(axis))


def _unpack(x: Tensor, *, num: int, axis: int = 0) -> Tensor:
    if x.shape is not None and x.shape[axis] is not None:
        return base.unstack(x, axis=axis)
    return [base.squeeze(part, axis=axis) for part in base.split(x, parts=num, axis=axis)]


def _broadcast_args(a: Tensor, b: Tensor) -> Tensor:
    zero = base.zeros_like(a).sum()
    both = base.fill(zero, shape=known(a)) + base.fill(zero, shape=known(b))
    return typed(both.runtime_shape(), a.dtype)


def _space_to_batch(x: Tensor, block: Sequence[int], padding: Tensor) -> Tensor:
    count, (batch, *old) = len(block), sizes(x)
    margins, rest = [tuple(pair) for pair in listed(padding)], old[len(block) :]
    x = base.pad(x, padding=((0, 0), *margins, *[(0, 0)] * len(rest)))
    new = [(n + a + b) // cells for n, (a, b), cells in zip(old, margins, block, strict=False)]
    x = x.reshape(batch, *(n for pair in zip(new, block, strict=True) for n in pair), *rest)
    within, between = range(2, 2 * count + 1, 2), range(1, 2 * count, 2)
    x = x.permute(*within, 0, *between, *range(2 * count + 1, 2 * count + 1 + len(rest)))
    return x.reshape(reduce(operator.mul, block, batch), *new, *rest)


def _batch_to_space(x: Tensor, block: Sequence[int], crops: Tensor) -> Tensor:
    count, (rows, *old) = len(block), sizes(x)
    batch, rest = rows // reduce(operator.mul, block, 1), old[count:]
    pairs = (axis for k in range(count) for axis in (count + 1 + k, k))
    x = x.reshape(*block, batch, *old)
    x = x.permute(count, *pairs, *range(2 * count + 1, 2 * count + 1 + len(rest)))
    new = [n * cells for n, cells in zip(old, block, strict=False)]
    kept = (slice(a, n - b) for n, (a, b) in zip(new, listed(crops), strict=True))
    return x.reshape(batch, *new, *rest)[:, *kept]


def _empty(shape: Tensor, *, dtype: str, init: bool = False) -> Tensor:
    return base.fill(typed(base.zeros_like(shape).sum(), dtype), shape=known(shape))


def _unravel(indices: Tensor, shape: Tensor) -> Tensor:
    strides = base.cumprod(shape, axis=0, exclusive=True, reverse=True)
    by_axis = (slice(None), *[None] * rank(indices))
    return typed(math.mod(indices // strides[by_axis], shape[by_axis]), indices.dtype)


TRANSLATORS: dict[str, Translator] = {
    "BatchToSpace": lambda x, crops, *, block_size: _batch_to_space(x, [block_size] * 2, crops),
    "BatchToSpaceND": lambda x, block, crops: _batch_to_space(x, fixed(block), crops),
    "BroadcastArgs": _broadcast_args,
    "BroadcastTo": lambda x, shape: base.broadcast_to(x, shape=known(shape)),
    "Concat": lambda axis, *xs: _concat(xs, axis),
    "ConcatV2": lambda *inputs: _concat(inputs[:-1], inputs[-1]),
    "ConjugateTranspose": lambda x, axes: fft.conj(base.permute(x, axes=known(axes))),
    "Empty": _empty,
    "EnsureShape": _ensure_shape,
    "ExpandDims": lambda x, axis: base.expand_dims(x, axis=scalar(axis)),
    "Fill": lambda shape, value: base.fill(value, shape=known(shape), dtype=value.dtype),
    "LinSpace": lambda start, stop, count: base.linspace(start, stop, count=scalar(count)),
    "MirrorPad": _mirror_pad,
    "OneHot": _one_hot,
    "OnesLike": bare(base.ones_like),
    "Pack": lambda *xs, axis=0: base.stack(*xs, axis=axis),
    "Pad": _pad,
    "PadV2": _pad,
    "ParallelConcat": lambda *xs, shape=None: base.concat(*xs),
    "PlaceholderWithDefault": _with_default,
    "Range": _range,
    "Rank": lambda x: typed(x.rank(), "int32"),
    "Reshape": lambda x, shape: base.reshape(x, shape=known(shape)),
    "Reverse": _reverse_marked,
    "ReverseSequence": _reverse_sequence,
    "ReverseV2": _reverse,
    "Roll": _roll,
    "Shape": lambda x, *, out_type="int32": typed(x.runtime_shape(), out_type),
    "ShapeN": lambda *xs, out_type="int32": [typed(x.runtime_shape(), out_type) for x in xs],
    "Size": lambda x, *, out_type="int32": typed(x.length(), out_type),
    "SpaceToBatch": lambda x, pads, *, block_size: _space_to_batch(x, [block_size] * 2, pads),
    "SpaceToBatchND": lambda x, block, pads: _space_to_batch(x, fixed(block), pads),
    "Split": lambda axis, x, *, num_split: base.split(x, parts=num_split, axis=scalar(axis)),
    "SplitV": _split_v,
    "Squeeze": lambda x, *, squeeze_dims=(): base.squeeze(x, axis=squeeze_dims or None),
    "Tile": lambda x, repeats: base.tile(x, repeats=known(repeats)),
    "Transpose": lambda x, axes: base.permute(x, axes=known(axes)),
    "Unpack": _unpack,
    "UnravelIndex": _unravel,
    "ZerosLike": bare(base.zeros_like),
}
