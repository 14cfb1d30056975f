"""Matching the names of columns and of classes, however they are spelled."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from samediff.data._names import name_key
from samediff.errors import DataError, choices


def find(name: str, names: Sequence[str], owner: str) -> str | None:
    """The one of `names` that is `name`, give or take letter case, spaces and underscores."""
    if name in names:
        return name
    found = [other for other in names if name_key(other) == name_key(name)]
    if len(found) > 1:
        raise DataError(
            f"{owner} has {len(found)} columns that {name!r} could mean. "
            "Give each column a name of its own."
        )
    return found[0] if found else None


def column_named(name: str, names: Sequence[str], owner: str) -> str:
    """The column with this name, or with this number, counted from 1."""
    if (found := find(name, names, owner)) is not None:
        return found
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    fix = choices(name, names) if len(names) <= 30 else "Check its header."
    raise DataError(f"{owner} has no column {name!r}. {fix}")


def matched(wanted: Sequence[str], names: Sequence[str], owner: str) -> list[str]:
    """For each of `wanted`, its column among `names`."""
    exact, loose = {*names}, dict[str, list[str]]()
    for name in names:
        loose.setdefault(name_key(name), []).append(name)
    found = [x if x in exact else find(x, loose.get(name_key(x), []), owner) for x in wanted]
    if missing := [repr(name) for name, at in zip(wanted, found, strict=True) if at is None]:
        raise DataError(
            f"{owner} lacks columns that the model needs: {listing(missing)}. "
            f"Its header has: {listing(names)}."
        )
    if len({*found}) < len(found):
        raise DataError(f"{owner} must spell its columns as the model does: {listing(wanted)}.")
    return [name for name in found if name is not None]


def listing(names: Sequence[str], *, limit: int = 12) -> str:
    """Join `names`, up to `limit` of them.

    >>> listing("abcde", limit=3)
    'a, b, c and 2 more'
    """
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def class_name(value: Any) -> str:
    """Write a label as text, so that 1 and 1.0 are one class."""
    return (
        str(value) if isinstance(value, str) else np.format_float_positional(value + 0.0, trim="-")
    )


def class_key(name: str) -> str:
    """What two spellings of one label have in common."""
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
    return class_name(float(name)) if is_number(name) and len(name) < 16 else name


def is_number(text: str) -> bool:
    """Whether `text` is a finite number."""
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
