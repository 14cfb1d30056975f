"""What the reader of each kind of source gives the table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from samediff.data.tables.chunk import Chunk

Wanted = Mapping[str, pl.DataType]
"""Columns, each with a type that it may be parsed to at once."""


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
    notes: list[str] = field(default_factory=list)

    def note(self, remark: str) -> None:
        """Tell the user, once, what was assumed or left out."""
        if remark not in self.notes:
            self.notes.append(remark)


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
