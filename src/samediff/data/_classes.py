"""From the numbers that files have as labels to the columns of a one-hot row."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.config import Accepts, is_whole


def _is_classes(value: Any) -> bool:
    if not isinstance(value, list | tuple | range | np.ndarray):
        return is_whole(value, 2)
    return all(isinstance(x, Real) for x in value) and len({*value}) == len(value) > 1


CLASSES = Accepts(
    "the number of classes, or a list with the label of each",
    _is_classes,
    lambda value: np.array(value if isinstance(value, Iterable) else range(value), np.float64),
)


def positions(labels: Array, classes: Array) -> Array:
    """Where each label is among `classes`, or -1."""
    order = np.argsort(classes)
    nearest = order[np.searchsorted(classes[order], labels).clip(max=len(classes) - 1)]
    return np.where(classes[nearest] == labels, nearest, -1)


def one_hot(indices: Array, count: int) -> Array:
    rows: Array = (indices[..., None] == np.arange(count)).astype(np.float32)
    return rows


def unknown(label: float, classes: Array) -> str:
    """The end of a message about a label that is not among `classes`."""
    listed = np.array2string(
        classes, separator=", ", threshold=12, formatter={"all": "{:g}".format}
    )
    return f"the label {label:g}, but the classes are {listed}. List every label in `classes`."
