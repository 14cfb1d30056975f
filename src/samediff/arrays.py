"""Taking arrays in from any library."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from samediff.errors import DataError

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
