"""From a label for each text to class indices."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import ConfigError, DataError, choices


def plain(labels: Any, what: str) -> list[Any]:
    """The labels as Python's integers, or as its strings."""
    is_table = isinstance(labels, Mapping) or hasattr(labels, "columns")
    if is_table or isinstance(labels, str | bytes | set) or not isinstance(labels, Iterable):
        raise DataError(
            f"{what} must be a list, but is the {type(labels).__name__} {labels!r:.60}. "
            "Pass a list or one column, in order."
        )
    listed: list[Any] = [*labels]
    if all(map(_is_whole, listed)):
        return [*map(int, listed)]
    are_numbers = _is_whole(listed[0])
    for number, label in enumerate(listed):
        if not (_is_whole(label) if are_numbers else isinstance(label, str)):
            raise DataError(
                f"{what} must be a list of strings or of whole numbers, but entry {number} is "
                f"{label!r:.60}. Give every class a name."
            )
    return [*map(str, listed)]


def _is_whole(label: Any) -> bool:
    """Tables often hold whole numbers as floats."""
    is_float = isinstance(label, float | np.floating)
    return float(label).is_integer() if is_float else isinstance(label, Integral | np.bool_)


def checked_classes(names: Any) -> list[Any]:
    listed = plain(names, "`class_names`")
    if not len(set(listed)) == len(listed) > 1:
        raise ConfigError(
            f"Expected at least two classes, each with a name of its own, but got {listed!r:.200}. "
            "List every class once in `class_names`."
        )
    return listed


def indices(labels: Sequence[Any], class_names: Sequence[Any], texts: int) -> Array:
    """The place of each label among `class_names`."""
    if len(labels) != texts:
        raise DataError(f"There are {texts} texts and {len(labels)} labels. Give each text one.")
    places = {name: place for place, name in enumerate(class_names)}
    for number, label in enumerate(labels):
        if label not in places:
            raise DataError(
                f"Text {number} has the label {label!r}, which is not a class. "
                + choices(label, map(repr, class_names))
            )
    return np.array([places[label] for label in labels], int)
