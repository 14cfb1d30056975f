"""Describing tensors, and making them of a request's values."""

import math
import reprlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import DataError, ShapeError, choices

TEXT = np.dtype(object)
_NUMBERS = {int, float, bool}


@dataclass(frozen=True)
class Tensor:
    """An input or an output. None stands for a size, or a whole shape, that is free."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None


def shown(value: object) -> str:
    """A value of a request, cut short for a message."""
    return "null" if value is None else reprlib.repr(value)


def shape_text(shape: Iterable[int | None]) -> str:
    """A shape as the protocol writes it."""
    return str([-1 if size is None else size for size in shape])


def numbers(values: Any, field: str) -> Array:
    """JSON's nested lists as an array, if they have one length at each depth and hold numbers."""
    # As objects first: NumPy would parse text, and give each cell the room of the longest.
    cells = np.array(values, object)
    flat = cells.ravel().tolist()
    if not (kinds := {*map(type, flat)}) <= _NUMBERS:
        at = next(index for index, cell in enumerate(flat) if type(cell) not in _NUMBERS)
        if all(type(cell) is list for cell in flat):
            at = next((index for index, x in enumerate(flat) if len(x) != len(flat[0])), 0)
            raise ShapeError(
                f"{_place(field, cells.shape, at)} must have the shape of the lists beside it, "
                f"but is {shown(flat[at])}. Send examples of other lengths in other requests."
            )
        raise DataError(
            f"{_place(field, cells.shape, at)} must be a number, but is {shown(flat[at])}."
        )
    return np.array(flat, np.float64 if float in kinds else None).reshape(cells.shape)


def converted(array: Array, dtype: np.dtype[Any], field: str, *, finite: bool) -> Array:
    """`array` in `dtype`. Floats are rounded, but no other number may change."""
    if array.dtype == TEXT:
        raise DataError(f"{field} must hold numbers of type {dtype}, but holds text.")
    if not array.size:
        raise DataError(f"{field} has the shape {shape_text(array.shape)}, and so no values.")
    with np.errstate(all="ignore"):
        result = array.astype(dtype, copy=False)
        if dtype.kind in "iub":
            good = result == array
        else:
            good = np.isfinite(result) if finite else np.isfinite(result) == np.isfinite(array)
    if not good.all():
        at = int(np.argmin(good))
        raise DataError(
            f"{_place(field, array.shape, at)} must be a finite number that fits {dtype}, "
            f"but is {array.ravel()[at]}."
        )
    return result


def check_names(given: Collection[str], wanted: Collection[str], field: str) -> None:
    """Refuse a name that is not among `wanted`, and the lack of one that is."""
    for name in (name for name in given if name not in wanted):
        raise DataError(
            f"{field} has {shown(name)}, which is no input of the model. "
            + choices(name[:100], wanted)
        )
    for name in (name for name in wanted if name not in given):
        raise DataError(f"{field} lacks the input {name!r}. Add it.")


def _place(field: str, shape: tuple[int, ...], flat_index: int) -> str:
    strides = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return field + "".join(f"[{flat_index // s % n}]" for s, n in zip(strides, shape, strict=True))
