"""Normalization by statistics, and rescaling by constants."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from samediff import nn, ops
from samediff.errors import UnsupportedError
from samediff.formats.keras.assembly import Call, Flow, Rule
from samediff.nn.inputs import is_channels_last
from samediff.nn.layers.by_axes import AxisNorm, GroupNorm
from samediff.ops.table import Tensor

_LEAST_DEVIATION = 1e-7
_EPS = 2.0**-10
"""With this added to a variance of `1 - _EPS`, a batch norm divides by exactly 1."""


def _along(call: Call, x: Flow, axes: tuple[int, ...], add: Callable[[Flow], Flow]) -> Flow:
    """Have `add` make a layer on channels, for which these axes are taken."""
    if axes in ((1,), (x.rank,)):
        return add(call.laid_out(x, axes == (x.rank,))).masked_by(x.mask)
    order = (*(axis for axis in range(1, x.rank + 1) if axis not in axes), *axes)
    moved = call.add(nn.Permute(order, channels_last=True), x)
    joined = math.prod(size or 0 for size in moved.shape[-len(axes) :])
    y = call.reshaped(add(call.reshaped(moved, (*moved.shape[: -len(axes)], joined))), moved.shape)
    back = tuple(order.index(axis) + 1 for axis in sorted(order))
    return call.add(nn.Permute(back), y).masked_by(x.mask)


def _batch_norm(call: Call) -> Flow:
    call.refuse("mode", "renorm")
    scale, center = call.get("scale", True), call.get("center", True)
    gamma, beta, mean, var = (
        x if x is None else x.ravel() for x in call.weights(scale, center, 1, 1)
    )
    if scale != center:
        gamma, beta = (gamma, np.zeros_like(mean)) if scale else (np.ones_like(mean), beta)
        if not call.frozen:
            call.note(
                f"it also trains a {'beta' if scale else 'gamma'}, since DL4J has both or none"
            )
    if call.x.mask and not call.frozen and call.origin.version >= (3,):
        call.note("in training, its statistics include masked steps")
    layer = nn.BatchNorm(
        decay=call.get("momentum", 0.99),
        eps=call.get("epsilon", 1e-3),
        lock_gamma_beta=gamma is None,
        frozen=call.frozen,
    )
    values = {"gamma": gamma, "beta": beta, "mean": mean, "var": var}
    axes = call.axes(call.get("axis", -1), call.x)
    return _along(call, call.x, axes, lambda x: _by_channel(call, layer, x, values))


def _by_channel(call: Call, layer: nn.BatchNorm, x: Flow, values: dict[str, Any]) -> Flow:
    """DL4J's batch norm throws on volumes, so their two middle axes become one for it."""
    if x.rank < 4 or not all(x.shape):
        return call.add(layer, x, **values)
    (first, *middle, end), last = x.shape, is_channels_last(x.node.kind)
    images = call.reshaped(x, (first, math.prod(size or 0 for size in middle), end), last)
    return call.reshaped(call.add(layer, images, **values), x.shape, last)


def _layer_norm(call: Call) -> Flow:
    call.refuse("rms_scaling")
    x, eps = call.laid_out(call.x), call.get("epsilon", 1e-3)
    axes, centered = call.axes(call.get("axis", -1), x), call.spec.kind == "LayerNormalization"
    scale, shift = call.get("scale", True), centered and call.get("center", True)
    values = dict(zip(("gamma", "beta"), call.weights(scale, shift), strict=True))
    if axes == (x.rank,) and scale and shift:
        return call.add(nn.LayerNorm(eps=eps, frozen=call.frozen), x, **values).masked_by(x.mask)
    shape = [size or -1 if axis in axes else 1 for axis, size in enumerate(x.shape, 1)]
    values = {key: array.reshape(shape) for key, array in values.items() if array is not None}
    layer = AxisNorm(axes, eps=eps, centered=centered, scale=scale, shift=shift, frozen=call.frozen)
    return call.add(layer, x, **values).masked_by(x.mask)


def _group_norm(call: Call) -> Flow:
    if call.x.mask:
        raise UnsupportedError("a mask")
    scale, shift = call.get("scale", True), call.get("center", True)
    gamma, beta = call.weights(scale, shift)
    axes = call.axes(call.get("axis", -1), call.x)
    groups = call.x.shape[axes[0] - 1] if call["groups"] == -1 else call["groups"]
    settings = {"eps": call.get("epsilon", 1e-3), "scale": scale, "shift": shift}
    layer = GroupNorm(groups or 0, **settings, frozen=call.frozen)
    return _along(call, call.x, axes, lambda x: call.add(layer, x, gamma=gamma, beta=beta))


def unit_length(call: Call, x: Flow, axes: tuple[int, ...]) -> Flow:
    """Divide by the Euclidean length over some axes."""
    if axes == (x.rank,) and x.rank <= 2:
        layer = nn.L2Normalize(axis="features" if x.rank == 2 else None, eps=1e-12)
        return call.add(layer, call.laid_out(x)).masked_by(x.mask)
    return call.compute(_unit_length, x, axes=axes).masked_by(x.mask)


def _unit_length(x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    return x / ops.math.maximum(ops.base.norm2(x, axis=axes, keepdims=True), 1e-12)


def affine(call: Call, x: Flow, scale: Any, offset: Any = 0.0, mean: Any = 0.0) -> Flow:
    """`(x - mean) * scale + offset` for constants that broadcast to one example."""
    arrays = np.broadcast_arrays(*(np.array(a, float, ndmin=x.rank) for a in (scale, offset, mean)))
    if any(size != 1 for size in arrays[0].shape[: -x.rank]):
        raise UnsupportedError(
            f"a constant of the shape {arrays[0].shape}, with a batch of its own"
        )
    shape = arrays[0].shape[-x.rank :]
    gamma, beta, mean = (array.ravel() for array in arrays)
    if not (axes := tuple(axis for axis, size in enumerate(shape, 1) if size > 1)):
        y = call.add(nn.Shift(-mean.item()), x) if mean.item() else x
        y = call.add(nn.Scale(gamma.item()), y) if gamma.item() != 1 else y
        return (call.add(nn.Shift(beta.item()), y) if beta.item() else y).masked_by(x.mask)
    if any(x.shape[axis - 1] != shape[axis - 1] for axis in axes):
        raise UnsupportedError(f"a constant of the shape {shape} for examples of {x.shape}")
    values = {"gamma": gamma, "beta": beta, "mean": mean, "var": np.full(len(mean), 1 - _EPS)}
    layer = nn.BatchNorm(eps=_EPS, frozen=True)
    return _along(call, x, axes, lambda x: _by_channel(call, layer, x, values))


def _normalization(call: Call) -> Flow:
    x, stated = call.x, call.get("mean") is not None
    axes = call.axes(call.get("axis", []), x)
    mean, variance = (call["mean"], call["variance"]) if stated else call.weights(1, 1, 1)[:2]
    shape = [size or -1 if axis in axes else 1 for axis, size in enumerate(x.shape, 1)]
    mean, variance = (np.reshape(a, shape if np.size(a) > 1 else ()) for a in (mean, variance))
    deviation = np.maximum(np.sqrt(variance), _LEAST_DEVIATION)
    if call.get("invert"):
        return affine(call, x, deviation, mean)
    return affine(call, x, 1 / deviation, mean=mean)


def _rescaling(call: Call) -> Flow:
    x, scale = call.x, np.array(call["scale"])
    # Keras goes by a global setting here, which the file lacks.
    if call.net.has_channels_first and x.rank == 3 and scale.shape == x.shape[:1]:
        scale = scale[:, None, None]
    return affine(call, x, scale, call.get("offset", 0.0))


RULES: dict[str, Rule] = {
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _layer_norm,
    "GroupNormalization": _group_norm,
    "UnitNormalization": lambda call: unit_length(call, call.x, call.axes(call["axis"], call.x)),
    "Normalization": _normalization,
    "Rescaling": _rescaling,
}
