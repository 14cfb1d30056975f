"""What each column of a table holds, and how many of its cells are unfit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from samediff.data.transforms.schema import Schema
from samediff.files import PathLike, replacing


@dataclass(frozen=True)
class ColumnAnalysis:
    """Each cell is one of: `valid`, `missing`, `unreadable` as its type, or `outside` its limits.

    `statistics` and `histogram` are of finite numbers, of times, and of the lengths of texts and
    vectors. The histogram has each bin's lower edge, upper edge and count.
    """

    type: str
    valid: int
    missing: int
    unreadable: int
    outside: int
    distinct: int
    statistics: Mapping[str, Any]
    histogram: tuple[tuple[Any, Any, int], ...]
    commonest: Mapping[Any, int]


@dataclass(frozen=True)
class DataAnalysis:
    """What `analyze` found. `sequences` is of the sequences' lengths, if the table has any."""

    rows: int
    columns: Mapping[str, ColumnAnalysis]
    sequences: ColumnAnalysis | None = None

    def to_html(self, title: str = "Data analysis") -> str:
        """One page, with no script and nothing to fetch."""
        from samediff.data.transforms._page import page

        return page(self, title)

    def save_html(self, path: PathLike, *, title: str = "Data analysis") -> None:
        with replacing(path) as file:
            file.write(self.to_html(title).encode())


def analyze(table: Any, schema: Schema | None = None, *, bins: int = 20) -> DataAnalysis:
    """Count and describe the cells of each column, by `schema` or else by the table's own types."""
    from samediff.data.transforms._survey import survey

    return survey(table, schema, bins)
