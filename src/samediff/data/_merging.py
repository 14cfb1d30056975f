"""Joining arrays of examples, with their masks, where sequences may differ in length."""

from collections.abc import Sequence

import numpy as np

from samediff.arrays import Array
from samediff.errors import ShapeError


def joined(
    arrays: Sequence[Array], masks: Sequence[Array | None], time_axis: int | None, part: str
) -> tuple[Array, Array | None]:
    """One array and its mask. `time_axis` is None if the examples are no sequences."""
    _check_alike(arrays, time_axis, part)
    given = next((mask for mask in masks if mask is not None), None)
    if time_axis is None or len({x.shape[time_axis] for x in arrays}) == 1:
        if given is None:
            return np.concatenate(arrays), None
        shapes = [(len(x), *given.shape[1:]) for x in arrays]
        return np.concatenate(arrays), np.concatenate(_filled(masks, shapes, part))
    for_each_value = given is not None and given.ndim == 3
    shapes = [x.shape if for_each_value else (len(x), x.shape[time_axis]) for x in arrays]
    mask = _padded(_filled(masks, shapes, part), time_axis if for_each_value else 1)
    return _padded(arrays, time_axis), mask


def _check_alike(arrays: Sequence[Array], time_axis: int | None, part: str) -> None:
    def fixed(x: Array) -> list[int | None]:
        return [None if axis in (0, time_axis) else size for axis, size in enumerate(x.shape)]

    for number, x in enumerate(arrays):
        if fixed(x) != fixed(arrays[0]):
            raise ShapeError(
                f"Cannot merge {part} of shape {x.shape}, in data set {number}, with those of "
                f"shape {arrays[0].shape}. Only the steps of sequences may differ: pass "
                "channels_last=True for (batch, time, features), and give a mask with indices."
            )


def _filled(
    masks: Sequence[Array | None], shapes: Sequence[tuple[int, ...]], part: str
) -> list[Array]:
    for number, (mask, shape) in enumerate(zip(masks, shapes, strict=True)):
        if mask is not None and mask.shape != shape:
            raise ShapeError(
                f"Expected the mask of the {part} in data set {number} to have the shape {shape}, "
                f"but got {mask.shape}. Give all data sets masks of one kind."
            )
    return [
        np.ones(shape, np.float32) if mask is None else mask
        for mask, shape in zip(masks, shapes, strict=True)
    ]


def _padded(arrays: Sequence[Array], axis: int) -> Array:
    shape = [sum(map(len, arrays)), *arrays[0].shape[1:]]
    shape[axis] = max(x.shape[axis] for x in arrays)
    result, row = np.zeros(shape, np.result_type(*{x.dtype for x in arrays})), 0
    for x in arrays:
        result[(slice(row, row + len(x)), *map(slice, x.shape[1:]))] = x
        row += len(x)
    return result
