"""Checking the dtypes, shapes and arrays that users give a graph."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from samediff.arrays import Array, as_array, is_array
from samediff.config import is_whole
from samediff.errors import ConfigError, DataError, ShapeError, choices
from samediff.graph.model import Shape, Value, compatible
from samediff.ops.table import is_float, is_symbolic
from samediff.ops.type_names import ALL

DTYPES = {name: np.dtype(jnp.dtype(name)) for name in ALL}


def dtype_of(given: Any, place: str) -> np.dtype[Any]:
    """The dtype that a name or one of NumPy's types stands for."""
    name = np.dtype(given).name if isinstance(given, np.dtype | type) else str(given).lower()
    if name not in DTYPES:
        raise ConfigError(f"`dtype` of {place} cannot be {given!r}. {choices(name, DTYPES)}")
    return DTYPES[name]


def shape_of(given: Any, place: str) -> Shape:
    """A partly known shape. DL4J's -1 means None."""
    if given is None:
        return None
    if not isinstance(given, tuple | list) or not all(n is None or is_whole(n, -1) for n in given):
        raise ConfigError(
            f"`shape` of {place} must be a tuple of sizes, with None for one that may vary, "
            f"but got {given!r}. Write for instance (None, 4)."
        )
    return tuple(None if n in (None, -1) else int(n) for n in given)


def numbers(given: Any, place: str) -> Array:
    if is_symbolic(given):
        raise DataError(f"Expected an array for {place}, but got a variable. Pass its `eval()`.")
    if isinstance(given, np.ndarray) and given.dtype == DTYPES["bfloat16"]:
        return given
    return as_array(given, place, complex_too=True)


def new_array(given: Any, place: str, floats: np.dtype[Any], dtype: Any = None) -> Array:
    """A copy of `given`. Python's floats have no width of their own, and become `floats`."""
    array = numbers(given, place)
    if dtype is not None:
        return converted(array, dtype_of(dtype, place), place)
    if not is_array(given) and array.dtype.kind in "fc":
        return array.astype(floats if is_float(array.dtype) else complex_of(floats))
    return array.astype(dtype_of(array.dtype, place))


def complex_of(floats: np.dtype[Any]) -> np.dtype[Any]:
    return DTYPES["complex128" if floats.itemsize == 8 else "complex64"]


def fitting(given: Any, value: Value) -> Array:
    """`given` as an array with the shape of `value`, whose numbers suit its dtype. No copy."""
    array = numbers(given, repr(value.name))
    if not compatible(array.shape, value.shape):
        one_example = value.shape is not None and compatible(array.shape, value.shape[1:])
        fix = "Add the first axis with x[None]." if one_example else "Reshape the array."
        if array.dtype.kind in "iu" and value.shape and array.ndim == len(value.shape) - 1:
            fix += " If these are class indices, make them one-hot."
        raise ShapeError(
            f"The {value.kind} {value.name!r} has the shape {value.shape}, but got {array.shape}. "
            + fix
        )
    _check_fits(array, value.dtype, repr(value.name))
    return array


def converted(array: Array, dtype: np.dtype[Any], place: str) -> Array:
    """A copy in `dtype`. Floats are rounded, but no other number may change."""
    _check_fits(array, dtype, place)
    return array.astype(dtype, order="C")


def _check_fits(array: Array, dtype: np.dtype[Any], place: str) -> None:
    if array.dtype == dtype or dtype.kind == "c":
        return
    if array.dtype.kind == "c":
        raise DataError(f"Expected {dtype} for {place}, but got complex numbers. Take `.real`.")
    if is_float(dtype):
        return
    with np.errstate(invalid="ignore"):
        changed = array.astype(dtype) != array
    if changed.any():
        raise DataError(
            f"Expected {dtype} for {place}, but got {array[changed][0]} at "
            f"{np.argwhere(changed)[0].tolist()}. Round the values, or declare another dtype."
        )
