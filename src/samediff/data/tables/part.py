"""What the reader of each kind of source gives the table."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from samediff.data.tables.chunk import Chunk

_LOG = logging.getLogger("samediff")

Wanted = Mapping[str, pl.DataType]
"""Columns, each with a type that it may be parsed to at once."""


class Notes(list[str]):
    """What was assumed or left out. Some of that shows only when the last rows are read."""

    _tell: Callable[[str], None] | None = None

    def add(self, remark: str) -> None:
        if remark not in self:
            self.append(remark)
            if self._tell is not None:
                self._tell(remark)

    def report(self, tell: Callable[[str], None] = _LOG.warning) -> None:
        """Tell the user of these and of all to come, unless that is being done already."""
        if self._tell is None:
            self._tell = tell
            for remark in self:
                tell(remark)


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the caller has stated about the files. `read_table` explains each."""

    format: str | None = None
    separator: str | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str | None = None
    pattern: str | None = None
    expected: Sequence[str] = ()
    zones: bool = False
    notes: Notes = field(default_factory=Notes)


class Part(ABC):
    """One file or frame of a table."""

    path: str
    dtypes: dict[str, pl.DataType | None]
    """The columns in order. None marks text whose type is yet to be found."""
    header: list[str] | None
    """The names as the source gives them, if it does."""
    keyed = False
    """Whether each row names its own columns, so that it may lack some."""
    point_may_group = False
    """Whether the file looks as if it came from where 1.234 is a whole number."""

    @abstractmethod
    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """Yield every row, with at least the `wanted` columns."""

    def scan(self) -> pl.LazyFrame | None:
        """Return the part as Polars reads it, if that needs no checks of ours."""
        return None


def first_line(error: BaseException) -> str:
    """Return the gist of another library's message."""
    return str(error).strip().partition("\n")[0].rstrip(".")[:200]
