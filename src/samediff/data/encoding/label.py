"""The column that a network learns to predict."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from samediff.arrays import Array
from samediff.config import Config, Finite, Positive
from samediff.data.encoding.classes import Place, Positions, are_classes, checked_classes
from samediff.data.encoding.columns import Distinct, column
from samediff.data.encoding.names import class_name, is_number
from samediff.data.encoding.profile import Counts, Spread, counted
from samediff.data.encoding.rows import Rows
from samediff.errors import DataError


@column("label")
@dataclass(frozen=True)
class Label(Config):
    """One of `classes`, or without them a quantity with this mean and deviation."""

    name: str
    classes: Distinct | None = None
    mean: Finite = 0.0
    std: Positive = 1.0

    @property
    def kind(self) -> str:
        return "number" if self.classes is None else "category"

    def encode(self, rows: Rows) -> Array:
        """The index of each row's class, or its quantity as `(rows, 1)`."""
        cells = rows.require(self.name)
        if self.classes is None:
            return cells.to_numpy(writable=True)[:, None]
        found = cells.unique(maintain_order=True)
        spelled = {_tidy(text): text for text in found.reverse()}
        positions = Positions(self.classes).of(
            map(_tidy, found), lambda label: rows.first(self.name, spelled[label]) or ""
        )
        if not positions:
            return np.zeros(0, np.int32)
        return cells.replace_strict(found, positions, return_dtype=pl.Int32).to_numpy(writable=True)


class LabelProfile:
    """Learns the label. If `classify` is None, the labels decide what they are."""

    def __init__(self, name: str, dtype: pl.DataType, classify: bool | None) -> None:
        self.name, self._classify = name, classify
        counts = dtype.is_numeric() if classify is None else not classify
        self.kind = "number" if counts else "category"
        self._spread, self._values = Spread(), Counts()
        self._may_be_classes = classify is not False

    def add(self, rows: Rows) -> None:
        """Take in the next rows."""
        cells = rows.require(self.name)
        if self.kind == "number":
            self._spread.add(cells)
            self._may_be_classes &= self._values.is_whole and bool((cells % 1 == 0).all())
        if self._may_be_classes:
            self._values.add(counted(cells).cast({"value": pl.String}))

    def has_long_classes(self) -> bool:
        """Whether they are classes too long for floats, which must be read again as text."""
        return self._are_classes() and bool((np.abs(self._numbers()) >= 2**53).any())

    def _numbers(self) -> Array:
        return np.unique(self._values.table["value"].cast(pl.Float64).to_numpy())

    def _are_classes(self) -> bool:
        """Whether labels that were read as numbers are classes."""
        possible = self.kind == "number" and self._may_be_classes and self._values.is_whole
        return possible and are_classes(self._numbers(), self._values.total)

    def label(self, owner: str, place: Place, remark: Callable[[str], None]) -> Label:
        """The label, given all rows. `place` finds a cell by its text."""
        if self.kind == "number" and not self._are_classes():
            return Label(self.name, None, self._spread.mean, self._spread.std)
        counts, spelled = Counter[str](), dict[str, str]()
        for text, count in self._values.table.iter_rows():
            counts[name := _tidy(text)] += count
            spelled.setdefault(name, text)
        names = sorted(counts, key=float if all(map(_is_quantity, counts)) else None)
        if not self._values.is_whole:
            raise DataError(
                f"The label {self.name!r} of {owner} has over {len(spelled):,} different values, "
                "which is too many for classes. Choose another label, or make it a number."
            )
        ordered = {name: counts[name] for name in names}
        insist = remark if self._classify else None
        classes = checked_classes(ordered, owner, lambda name: place(spelled[name]), insist)
        return Label(self.name, tuple(classes))


def _is_quantity(text: str) -> bool:
    """Codes like 007 are not."""
    return is_number(text) and not re.fullmatch(r"0\d+|\d{16,}|.*_.*", text)


def _tidy(text: str) -> str:
    """One spelling for each number, so that 1, 1.0 and 1,0 are one class."""
    number = re.sub(r"^(-?\d+),(\d\d?|\d{4,})$", r"\1.\2", text)
    return class_name(float(number)) if _is_quantity(number) else text
