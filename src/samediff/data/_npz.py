"""Finding features, labels and masks among the arrays of an `.npz` file."""

import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samediff.errors import DataError, choices

_PAIRS = [("features", "labels"), ("x", "y"), ("x_train", "y_train"), ("arr_0", "arr_1")]
_TEST_PAIR = ("x_test", "y_test")
_MASKS = ("features_mask", "labels_mask")


@dataclass(frozen=True)
class Arrays:
    """Examples along axis 0, and the keys under which the file has them."""

    features: NDArray[Any]
    labels: NDArray[Any] | None
    features_mask: NDArray[Any] | None
    labels_mask: NDArray[Any] | None
    features_key: str
    labels_key: str | None


def read_npz(
    content: bytes, path: str, *, label: str | None = None, remark: Callable[[str], None] = print
) -> list[Arrays]:
    """Read the bytes of the file `path`: its examples, then its test examples if it has both."""
    arrays = _load(content, path)
    keys = {key.casefold(): key for key in arrays}
    if len(keys) < len(arrays):
        raise DataError(f"{path} has arrays whose names differ only in case: {', '.join(arrays)}.")
    if label is not None:
        if label.casefold() not in keys:
            raise DataError(f"{path} has no array {label!r}. {choices(label, arrays)}")
        label = keys.pop(label.casefold())
    masks = [keys.pop(name, None) for name in _MASKS]
    pairs = [pair for pair in _PAIRS if pair[0] in keys][:1]
    pairs += [_TEST_PAIR] if _TEST_PAIR[0] in keys else []
    if not pairs and len(keys) == 1:
        pairs = [(key, "") for key in keys]
    if not pairs:
        raise DataError(
            f"{path} has the arrays {', '.join(arrays) or '(none)'}, and none is named as the "
            "features. Save it with numpy.savez(path, features=..., labels=...)."
        )
    (features, labels), *tests = pairs
    if label is not None and label.casefold() != labels:
        tests = []  # Their labels are of another kind.
    chosen: list[tuple[Any, ...]] = [(keys[features], label or keys.get(labels), *masks)]
    chosen += [(keys[x], keys.get(y), None, None) for x, y in tests]
    if unused := [key for key in arrays if not any(key in part for part in chosen)]:
        remark(f"Not using the arrays {', '.join(unused)} of {path}.")
    return [_part(arrays, path, *part) for part in chosen]


def _load(content: bytes, path: str) -> dict[str, NDArray[Any] | None]:
    """Return each array, or None for one that only pickle could read."""
    arrays: dict[str, NDArray[Any] | None] = {}
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            for key in archive.files:
                try:
                    if isinstance(array := archive[key], np.ndarray):
                        arrays[key] = array
                except ValueError as error:
                    if "allow_pickle" not in str(error):
                        raise
                    arrays[key] = None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError) as error:
        raise DataError(f"{path} is damaged or cut short ({error}). Save it again.") from error
    if not arrays:
        raise DataError(
            f"{path} is a zip file without arrays, such as a workbook or a model. "
            "Data must be a CSV file or an .npz file."
        )
    return arrays


def _part(
    arrays: dict[str, NDArray[Any] | None], path: str, features: str, *others: str | None
) -> Arrays:
    """Check the arrays with the keys of features, labels, features mask and labels mask."""
    x = _checked(arrays[features], f"{path}, array {features!r}")
    found = [
        None if key is None else _checked(arrays[key], f"{path}, array {key!r}", text=not index)
        for index, key in enumerate(others)
    ]
    for key, array in zip(others, found, strict=True):
        if array is not None and len(array) != len(x):
            raise DataError(
                f"{path} has {len(x)} examples in {features!r}, but {len(array)} in {key!r}. "
                "Examples go along axis 0 of every array."
            )
    labels, features_mask, labels_mask = found
    return Arrays(x, labels, features_mask, labels_mask, features, others[0])


def _checked(array: NDArray[Any] | None, place: str, *, text: bool = False) -> NDArray[Any]:
    if array is None:
        raise DataError(
            f"{place} holds Python objects, and loading those could run code. "
            "Save it with a numeric or string dtype; pad sequences and add a features_mask."
        )
    if not array.ndim or not array.size:
        raise DataError(f"{place} has shape {array.shape}, so it holds no examples.")
    if text and array.dtype.kind in "SU":
        return np.strings.decode(array, errors="replace") if array.dtype.kind == "S" else array
    if array.dtype.kind not in "biuf":
        raise DataError(f"{place} has the dtype {array.dtype}, but it must hold real numbers.")
    if array.dtype.kind == "f" and (bad := ~(abs(array) <= np.finfo(np.float32).max)).any():
        index = tuple(map(int, np.unravel_index(bad.argmax(), bad.shape)))
        raise DataError(
            f"{place} has {array[index]} at {list(index)}, which is not a finite 32-bit number. "
            "Replace it or remove the example."
        )
    return array
