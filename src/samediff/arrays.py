"""Taking arrays in from any library, and the helpers of ND4J that NumPy lacks."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from samediff.errors import DataError, ShapeError

__all__ = [
    "last_time_step",
    "reverse_time_series",
    "rows_to_time_series",
    "tensor_along_dimension",
    "tensors_along_dimension",
    "time_series_to_rows",
    "to_tsv",
]

Array = NDArray[Any]


def is_array(value: object) -> bool:
    """Whether `value` is some library's array, as opposed to a list or a number."""
    return hasattr(value, "__array__") or hasattr(value, "__dlpack__")


def as_array(value: Any, what: str, *, complex_too: bool = False) -> Array:
    """View anything with `__array__` or DLPack, or nested lists, as a NumPy array of numbers.

    >>> as_array([[1, 2]], "the features").shape
    (1, 2)
    """
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    try:
        only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
        array = np.from_dlpack(value) if only_dlpack else np.asarray(value)
        if array.dtype.kind in "OV" and array.ndim:  # Mixed data frames; bfloat16.
            array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise DataError(
            f"Expected {what} to be an array of numbers with rows of one length, "
            f"but converting it failed: {error}"
        ) from error
    if array.dtype.kind not in ("fiubc" if complex_too else "fiub"):
        came = "text" if array.dtype.kind in "US" else f"{type(value).__name__} of {array.dtype}"
        raise DataError(
            f"Expected {what} to be an array of real numbers, but got {came}. Convert it first; "
            "np.unique(names, return_inverse=True) turns class names into indices."
        )
    return array


def tensor_along_dimension(array: Any, index: int, *axes: int) -> Array:
    """A view of sub-array number `index` among those that span `axes`, counted in C order.

    >>> tensor_along_dimension(np.arange(12).reshape(2, 3, 2), 3, 1).tolist()
    [7, 9, 11]
    """
    moved, outer = _spanning(array, axes)
    count = math.prod(outer)
    if not isinstance(index, int | np.integer) or not -count <= index < count:
        raise ShapeError(
            f"Expected an index below {count}, the number of tensors along the axes {axes}, "
            f"but got {index!r}."
        )
    place: Any = (*np.unravel_index(index % count, outer), ...)
    return np.asarray(moved[place])


def tensors_along_dimension(array: Any, *axes: int) -> Array:
    """All the sub-arrays that span `axes`, along a new first axis. It may be a copy.

    >>> tensors_along_dimension(np.zeros((2, 3, 4)), 1).shape
    (8, 3)
    """
    moved, outer = _spanning(array, axes)
    return moved.reshape(math.prod(outer), *moved.shape[len(outer) :])


def _spanning(value: Any, axes: tuple[int, ...]) -> tuple[Array, tuple[int, ...]]:
    """Move `axes` to the end, in rising order as ND4J does. Also give the other axes' sizes."""
    array = as_array(value, "the array", complex_too=True)
    try:
        inner = sorted(normalize_axis_tuple(axes, array.ndim))
    except (ValueError, TypeError) as error:
        raise ShapeError(
            f"Expected different axes of the shape {array.shape}, but got {axes}."
        ) from error
    outer = [axis for axis in range(array.ndim) if axis not in inner]
    return array.transpose(outer + inner), tuple(array.shape[axis] for axis in outer)


def time_series_to_rows(series: Any) -> Array:
    """`(batch, features, time) -> (time * batch, features)`, all of step 0 first, as in DL4J.

    A mask `(batch, time)` gives one column.

    >>> time_series_to_rows([[[1, 2]], [[3, 4]]]).tolist()
    [[1], [3], [2], [4]]
    """
    array = as_array(series, "the series")
    array = _series(array[:, None] if array.ndim == 2 else array)
    batch, features, time = array.shape
    return array.transpose(2, 0, 1).reshape(time * batch, features)


def rows_to_time_series(rows: Any, batch_size: int) -> Array:
    """Undo `time_series_to_rows`: `(time * batch, features) -> (batch, features, time)`."""
    array = as_array(rows, "the rows")
    is_count = isinstance(batch_size, int | np.integer) and batch_size > 0
    if array.ndim != 2 or not is_count or len(array) % batch_size:
        raise ShapeError(
            f"Expected rows (time * batch, features) for a batch of {batch_size!r}, "
            f"but got {array.shape}."
        )
    return array.reshape(len(array) // batch_size, batch_size, array.shape[1]).transpose(1, 2, 0)


def last_time_step(series: Any, mask: Any = None) -> Array:
    """Each example's last step that counts: `(batch, features, time) -> (batch, features)`.

    >>> last_time_step([[[1, 2, 3]]], mask=[[1, 1, 0]]).tolist()
    [[2]]
    """
    array = _series(series)
    counts = _steps_that_count(array, mask)
    if not (any_step := counts.any(axis=1)).all():
        raise DataError(
            f"Example {any_step.argmin()} has no step that counts, and so no last. Leave it out."
        )
    return np.asarray(array[np.arange(len(array)), :, -1 - counts[:, ::-1].argmax(axis=1)])


def reverse_time_series(series: Any, mask: Any = None) -> Array:
    """Reverse the steps that count in `(batch, features, time)`. The padding keeps its place.

    >>> reverse_time_series([[[1, 2, 0]]], mask=[[1, 1, 0]]).tolist()
    [[[2, 1, 0]]]
    """
    array = _series(series)
    counts, result = _steps_that_count(array, mask), array.copy()
    result.transpose(0, 2, 1)[counts] = array.transpose(0, 2, 1)[:, ::-1][counts[:, ::-1]]
    return result


def _series(value: Any) -> Array:
    array = as_array(value, "the series")
    if array.ndim != 3:
        raise ShapeError(f"Expected a series (batch, features, time), but got {array.shape}.")
    return array


def _steps_that_count(series: Array, mask: Any) -> Array:
    shape = series.shape[::2]
    counts = np.ones(shape, bool) if mask is None else as_array(mask, "the mask").astype(bool)
    if counts.shape != shape:
        raise ShapeError(f"Expected a mask (batch, time) of {shape}, but got {counts.shape}.")
    return counts


def to_tsv(array: Any) -> str:
    """A line for each entry of the first axis, with the fewest digits that read back exactly.

    >>> to_tsv(np.float32([[0.1, 2], [3, 4]]))
    '0.1\\t2.0\\n3.0\\t4.0\\n'
    """
    values = np.atleast_1d(as_array(array, "the array"))
    values = values.astype(np.uint8) if values.dtype == bool else values
    return "".join("\t".join(row.astype(str).flat) + "\n" for row in values[:, None])
