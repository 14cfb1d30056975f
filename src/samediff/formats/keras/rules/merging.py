"""Layers that join tensors, and what each does with masks."""

from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_lowercase

from samediff import nn, ops
from samediff.errors import UnsupportedError
from samediff.formats.keras.assembly import Call, Flow, Rule
from samediff.formats.keras.rules.normalization import unit_length
from samediff.nn.inputs import axes, is_channels_last
from samediff.ops.table import Tensor

_MODES = {
    "Add": "add",
    "Subtract": "subtract",
    "Multiply": "product",
    "Average": "average",
    "Maximum": "max",
    "Minimum": "min",
}
_OLD_MODES = {"sum": "add", "mul": "product", "ave": "average", "max": "max"}
_JOINS_MASKS_BY_OR = (3, 4)


def _in_one_layout(call: Call, xs: Sequence[Flow]) -> list[Flow]:
    last = is_channels_last(max(xs, key=lambda x: x.node.layer is not None).node.kind)
    return [call.laid_out(x, last) for x in xs]


def combined(call: Call, xs: Sequence[Flow], mode: str) -> Flow:
    """Join value by value. A tensor of fewer axes gets the missing ones after the batch."""
    rank = max(x.rank for x in xs)
    last = is_channels_last(next(x for x in xs if x.rank == rank).node.kind)
    xs = [
        x if x.rank == rank else call.reshaped(x, (1,) * (rank - x.rank) + x.shape, last)
        for x in xs
    ]
    xs = _in_one_layout(call, xs)
    if mode != "min":
        return call.add(nn.ElementWise(mode), *xs)
    negated = [call.add(nn.Scale(-1), x) for x in xs]
    return call.add(nn.Scale(-1), call.add(nn.ElementWise("max"), *negated))


def _joined_mask(call: Call, xs: Sequence[Flow]) -> Flow | None:
    """A step counts if it does in any input; before Keras 3, if it does in all."""
    masks = [*dict.fromkeys(x.mask for x in xs if x.mask)]
    either = call.origin.version >= _JOINS_MASKS_BY_OR
    if not masks or (either and not all(x.mask for x in xs)):
        return None
    return masks[0] if len(masks) == 1 else combined(call, masks, "max" if either else "product")


def _element_wise(call: Call, mode: str) -> Flow:
    xs, mask = call.inputs, _joined_mask(call, call.inputs)
    if call.origin.version < _JOINS_MASKS_BY_OR or not any(x.mask for x in xs):
        return combined(call, xs, mode).masked_by(mask)
    if mode == "product":  # A masked factor is 1, and the product is 0 where all are masked.
        xs = [call.compute(_or_else, x.mask, x, value=1.0) if x.mask else x for x in xs]
        return combined(call, [*xs, mask] if mask else xs, mode).masked_by(mask)
    y, *others = xs
    if mode in ("max", "min"):  # A masked value gives way to the other.
        for x in others:
            new = call.compute(_chosen, x.mask, x, y) if x.mask else x
            old = call.compute(_chosen, y.mask, y, new) if y.mask else y
            y = combined(call, [old, new], mode).masked_by(_joined_mask(call, [x, y]))
        return y
    return combined(call, xs, mode).masked_by(mask)


def _or_else(mask: Tensor, x: Tensor, *, value: float) -> Tensor:
    return ops.base.where(mask, x, value)


def _chosen(mask: Tensor, x: Tensor, other: Tensor) -> Tensor:
    return ops.base.where(mask, x, other)


def concatenated(call: Call, xs: Sequence[Flow], stated: int) -> Flow:
    """Join along an axis."""
    (axis,), xs = call.axes(stated, xs[0]), _in_one_layout(call, xs)
    name = axes(xs[0].node.kind)[axis - 1]
    return call.add(nn.Merge(axis="features" if name in ("size", "channels") else name), *xs)


def _concatenate(call: Call, key: str = "axis") -> Flow:
    xs, axis = call.inputs, call.get(key, -1)
    y = concatenated(call, xs, axis)
    if call.axes(axis, y) == (y.rank,) or not any(x.mask for x in xs):
        return y.masked_by(_joined_mask(call, xs))
    masks = [x.mask or call.compute(_all_steps, x) for x in xs]
    return y.masked_by(concatenated(call, masks, axis))


def _all_steps(x: Tensor) -> Tensor:
    return ops.base.ones_like(x[..., :1])


def _dot(call: Call, key: str = "axes", normalize: bool = False) -> Flow:
    (a, b), stated = call.inputs, call[key]
    first, second = (stated, stated) if isinstance(stated, int) else stated
    (first,), (second,) = call.axes(first, a), call.axes(second, b)
    if normalize or call.get("normalize"):
        a, b = unit_length(call, a, (first,)), unit_length(call, b, (second,))
    if a.rank == b.rank == 1 and a.shape[0]:  # As layers of DL4J: a product, and then a sum.
        product = call.reshaped(combined(call, [a, b], "product"), (a.shape[0], 1))
        return call.add(nn.GlobalPool("sum"), product)
    return call.compute(_batch_dot, a, b, first=first, second=second)


def _batch_dot(a: Tensor, b: Tensor, *, first: int, second: int) -> Tensor:
    left, right = [*ascii_lowercase[: a.ndim]], ["a", *ascii_lowercase[10 : 9 + b.ndim]]
    left[first] = right[second] = "z"
    result = "".join(letter for letter in left + right[1:] if letter != "z")
    y = ops.base.einsum(a, b, equation=f"{''.join(left)},{''.join(right)}->{result}")
    return y[:, None] if y.ndim == 1 else y


def _old_merge(call: Call) -> Flow:
    """Keras 1 has one layer for all ways to join."""
    call.seen |= {"mode_type", "dot_axes", "concat_axis", "layers"}
    call.seen |= {"output_shape_type", "output_mask_type"}
    others: dict[str, Callable[[], Flow]] = {
        "concat": partial(_concatenate, call, "concat_axis"),
        "dot": partial(_dot, call, "dot_axes"),
        "cos": partial(_old_cosine, call),
    }
    if not isinstance(mode := call["mode"], str) or mode not in (*others, *_OLD_MODES):
        raise UnsupportedError("a function as its mode, and stored code is never run")
    return others[mode]() if mode in others else _element_wise(call, _OLD_MODES[mode])


def _old_cosine(call: Call) -> Flow:
    y = _dot(call, "dot_axes", normalize=True)
    return call.reshaped(y, (1, *y.shape))


RULES: dict[str, Rule] = {
    **{kind: partial(_element_wise, mode=mode) for kind, mode in _MODES.items()},
    "Concatenate": _concatenate,
    "Dot": _dot,
    "Merge": _old_merge,
}
