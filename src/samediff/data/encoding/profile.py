"""Learning what a column is, a part of the table at a time and in bounded memory."""

import math
import re

import polars as pl

from samediff.data.encoding.columns import (
    Category,
    Column,
    Date,
    Ignored,
    Number,
    Text,
    Time,
    days,
    spelled_alike,
    words,
)
from samediff.data.statistics import SMALLEST_SPREAD

MOST_CATEGORIES, MOST_WORDS = 200, 500
_MOST_COUNTED = 20_000
_FEWEST_IDENTIFIERS = 20  # Among fewer rows, values may all differ by chance.
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uu?id|guid|key)|^(row[\W_]?)?(index|idx|no\.?|nr\.?|num(ber)?|#)|^row"
    r"|^unnamed: ?0)$|[a-z](Id|ID)$|^(?i:id)[\W_]"
)


class Counts:
    """How often the commonest texts occur. Until there are too many, the counts are exact."""

    def __init__(self) -> None:
        self.table = pl.DataFrame(schema={"value": pl.String, "count": pl.Int64})
        self.total, self.is_whole = 0, True

    def add(self, counted: pl.DataFrame) -> None:
        """Take in the columns `value` and `count`."""
        self.total += int(counted["count"].sum())
        merged = pl.concat([self.table, counted]).group_by("value").agg(pl.col("count").sum())
        self.is_whole &= merged.height <= _MOST_COUNTED
        self.table = merged.sort("count", "value", descending=[True, False]).head(_MOST_COUNTED)

    def respelled(self) -> "Counts":
        """With each value under its commonest spelling. The letters a and A stay apart."""
        values, result = self.table["value"], Counts()
        keys = values.zip_with(values.str.len_chars() == 1, spelled_alike(values))
        usual = self.table.with_columns(key=keys).select(pl.first("value").over("key"), "count")
        result.add(usual)
        return result

    def commonest(self, most: int, *, least_count: int = 1) -> tuple[str, ...]:
        """Up to `most` values, in the order of the alphabet."""
        return tuple(self.table.filter(pl.col("count") >= least_count)["value"].head(most).sort())


def counted(cells: pl.Series) -> pl.DataFrame:
    """The `value` and `count` of each different cell that is not missing."""
    found = cells.drop_nulls().rename("value").value_counts()
    return found.with_columns(pl.col("count").cast(pl.Int64))


class Spread:
    """The mean and deviation of what is not missing."""

    def __init__(self) -> None:
        self.count, self.mean, self._squares = 0, 0.0, 0.0

    def add(self, cells: pl.Series) -> None:
        """Take in floats."""
        if not len(values := cells.drop_nulls().to_numpy()):
            return
        mean, total = float(values.mean()), self.count + len(values)
        gap = mean - self.mean
        self._squares += len(values) * (float(values.var()) + gap**2 * self.count / total)
        self.mean, self.count = self.mean + gap * len(values) / total, total

    @property
    def std(self) -> float:
        """1 for what never varied, or a later value would be multiplied by 100,000."""
        std = math.sqrt(self._squares / max(self.count, 1))
        return std if std > SMALLEST_SPREAD else 1.0


class Profile:
    """One column, whose cells are of `kind`. Unless that is `settled`, it may be another."""

    def __init__(self, name: str, kind: str, *, settled: bool) -> None:
        self.name, self.kind, self._settled = name, kind, settled
        self._rows = self._missing = self._words_in_all = 0
        self._spread, self._values, self._words = Spread(), Counts(), Counts()
        self._clock = False
        self._numbers_rows = not settled and kind == "number" and bool(_IDENTIFIER.search(name))

    def add(self, cells: pl.Series) -> None:
        """Take in the next rows."""
        self._rows, self._missing = self._rows + len(cells), self._missing + cells.null_count()
        if self.kind in ("date", "time"):
            cells = days(cells)
            self._clock |= bool((cells % 1 != 0).any())
        if self.kind in ("number", "date", "time"):
            self._spread.add(cells)
            if self._numbers_rows:
                self._numbers_rows = bool((cells % 1 == 0).all())
                self._values.add(counted(cells.cast(pl.String)))
            return
        self._values.add(values := counted(cells))
        if self.kind == "text" or not self._settled:
            found = values.with_columns(value=words(values["value"]))
            found = found.filter(pl.col("value").list.len() > 0).explode("value")
            self._words.add(found.group_by("value").agg(pl.col("count").sum()))
            spaced = values["value"].str.count_matches(r"\p{Han}|[\S--\p{Han}]+")
            self._words_in_all += int((spaced * values["count"]).sum())

    def column(self) -> Column:
        """What to do with the column, given all of its rows."""
        name, gaps, spread = self.name, self._missing > 0, self._spread
        if self._missing == self._rows:
            return Ignored(name, "since it is empty")
        if self.kind in ("date", "time"):
            return (Date if self.kind == "date" else Time)(
                name, spread.mean, spread.std, gaps, self._clock
            )
        if self.kind == "number" and not (self._numbers_rows and self._all_differ()):
            return Number(name, spread.mean, spread.std, gaps)
        if self.kind == "text" or (not self._settled and self._is_prose()):
            shared = self._words.commonest(MOST_WORDS, least_count=2)
            return Text(name, shared) if shared else Ignored(name, "since no word is in two rows")
        if not self._settled and self._all_differ():
            return Ignored(name, "since it looks like an identifier")
        counts = self._values.respelled()
        others = counts.table.height > MOST_CATEGORIES
        values = counts.commonest(MOST_CATEGORIES, least_count=2 if others else 1)
        return Category(name, values, others, gaps)

    def is_spoiled(self) -> bool:
        """Whether it is text only because some cells among its measurements are bad."""
        values, counts = self._values.table["value"], self._values.table["count"]
        if self._settled or self.kind != "category" or values.str.contains(r"^0\d+$").any():
            return False
        numbers = values.str.contains(r"^[-+]?\d{1,15}([.,]\d+)?$")
        fractions = numbers & values.str.contains("[.,]")
        varied = fractions.any() or numbers.sum() > max(_FEWEST_IDENTIFIERS, 0.9 * len(values))
        return bool(varied and counts.filter(numbers).sum() > counts.sum() / 2)

    def _all_differ(self) -> bool:
        """Whether next to no value comes twice."""
        counts, total = self._values.table["count"], self._values.total
        if total < (2 if _IDENTIFIER.search(self.name) else _FEWEST_IDENTIFIERS):
            return False
        repeats = int(counts.sum()) - len(counts)
        return repeats <= 0.05 * (total if self._values.is_whole else len(counts))

    def _is_prose(self) -> bool:
        """Sentences are, unless a few are all there is. So are a few words that seldom repeat."""
        total, distinct = self._values.total, self._values.table.height
        length = self._words_in_all / max(total, 1)
        varied = distinct > min(max(total / 4, _FEWEST_IDENTIFIERS), MOST_CATEGORIES)
        return (length >= 3 and distinct > min(total / 2, 10)) or (length >= 1.5 and varied)
