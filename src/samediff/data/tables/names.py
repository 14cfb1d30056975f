"""Column names, which match whatever their letter case and spacing."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from samediff.data._names import name_key
from samediff.errors import DataError


def cells_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """Return a column without its name, since a series' methods take `^a$` for a pattern."""
    return frame[name].alias("")


def numbered(width: int) -> list[str]:
    """Return the names of columns that have no header."""
    return [f"column_{number}" for number in range(1, width + 1)]


def distinct(header: Sequence[str]) -> list[str]:
    """Tell repeated names apart.

    >>> distinct(["a", "b", "a"])
    ['a', 'b', 'a (2)']
    """
    names: dict[str, None] = {}
    last: dict[str, int] = defaultdict(lambda: 1)
    for given in header:
        name = given
        while name in names:
            last[given] += 1
            name = f"{given} ({last[given]})"
        names[name] = None
    return list(names)


class Finder:
    """Looks up names in the `header` of the file `path`."""

    def __init__(self, header: Sequence[str], path: str) -> None:
        self._path = path
        self._columns: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for given, name in zip(header, distinct(header), strict=True):
            self._columns[name_key(given)].append((given, name))
            if name != given:
                self._columns[name_key(name)].append((name, name))

    def __call__(self, name: str) -> str | None:
        near = self._columns.get(name_key(name), [])
        found = [pair for pair in near if pair[0] == name] or near
        if len(found) > 1:
            raise DataError(
                f"{self._path} has {len(found)} columns that {name!r} could mean. "
                "Give each column a name of its own."
            )
        return found[0][1] if found else None
