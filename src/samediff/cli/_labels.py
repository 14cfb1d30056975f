"""What a file's labels mean: classes or quantities, and which class each one is."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from samediff.arrays import Array
from samediff.cli._console import listing, note
from samediff.cli._examples import Examples, number_name
from samediff.errors import DataError, ShapeError

_FEW_CLASSES = 20
_MISSING = {"", "?", "n/a", "#n/a", "na", "nan", "null"}


@dataclass(frozen=True)
class Labels:
    """Labels as `(n, columns)`, or as `(n, time, columns)` if there is one for each step."""

    examples: Examples
    values: Array
    mask: Array | None

    @classmethod
    def of(cls, examples: Examples, *, per_step: bool, channels_last: bool) -> Self:
        """Arrange the labels of `examples`, which have the layout of their features."""
        values, mask = np.asarray(examples.labels), examples.labels_mask
        if values.ndim == 1 + per_step:
            values = values[..., None]
        elif values.ndim != 2 + per_step:
            raise ShapeError(
                f"The labels of {examples.path} have shape {values.shape}, but there must be a "
                f"label, or a vector of them, for each {'time step' if per_step else 'example'}."
            )
        elif not channels_last:
            values = np.moveaxis(values, 1, -1)
        if mask is None and per_step:
            mask = examples.features_mask  # Or the padding would count as examples.
        if mask is not None and mask.shape not in (values.shape[:-1], (*values.shape[:-1], 1)):
            raise ShapeError(
                f"The labels of {examples.path} need a mask of shape {values.shape[:-1]}, "
                f"but it has shape {mask.shape}."
            )
        return cls(examples, values, mask)

    def suggests_classes(self) -> bool:
        """Tell whether these are text, one-hot rows, or whole numbers that repeat as classes do."""
        if self.values.shape[-1] > 1:
            rows = self.values[self._counted]
            return bool(np.isin(rows, (0, 1)).all() and (rows.sum(-1) == 1).all())
        if self.values.dtype.kind == "U":
            return True
        found, count = self._distinct.astype(float), self._counted.sum()
        if not found.size or (found % 1).any():
            return False
        if found[0] in (0, 1) and found[-1] - found[0] == len(found) - 1:  # Indices.
            return bool(len(found) <= max(count / 2, 2))
        return bool(len(found) <= min(max(count / 5, 2), _FEW_CLASSES))

    def class_names(self, *, insist: bool) -> list[str]:
        """Return the classes, sorted. One that may be a slip is an error, unless we `insist`."""
        if self.values.shape[-1] > 1:
            return [str(index) for index in range(self.values.shape[-1])]
        names = [_name(value) for value in self._distinct]
        for value, doubt in self._doubts(names):
            if not insist:
                raise DataError(
                    f"{self._place(value)}: the label {value!r} {doubt}. Correct it, "
                    "or pass --task classification to make it a class of its own."
                )
            note(f"The label {value!r} is a class of its own, though it {doubt}.")
        if len(names) < 2:
            raise DataError(
                f"The labels of {self.examples.path} have only one class ({listing(names)}), "
                "so there is nothing to learn. Add other examples, or choose another --label."
            )
        return names

    def indices(self, names: Sequence[str]) -> Array:
        """Return the position in `names` of each label, without the last axis."""
        loose: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            loose.setdefault(_key(name), []).append(index)
        if self.values.dtype.kind != "U" and not self.examples.from_table:
            # An array of numbers, for classes with words as names, holds their indices.
            words = not any(map(_is_number, names))
            loose |= {str(index): [index] for index in range(len(names)) if words}
        exact = {name: [index] for index, name in enumerate(names)}
        positions = []
        for value in self._distinct:
            found = exact.get(_name(value)) or loose.get(_key(_name(value)), [])
            if len(found) != 1:
                raise DataError(
                    f"{self._place(value)}: the model does not know the label {_name(value)!r}. "
                    f"Its classes are: {listing(names)}."
                )
            positions += found
        indices = np.zeros(self._counted.shape, np.int32)
        labels = self.values[self._counted][:, 0]
        indices[self._counted] = np.take(positions, np.searchsorted(self._distinct, labels))
        return indices

    def check_one_class_each(self) -> None:
        """Refuse a vector of labels that marks no class, or several."""
        values = self.numbers()
        bad = self._counted & (((values >= 1).sum(-1) > 1) | (values.max(-1) <= 0))
        if bad.any():
            raise DataError(
                f"{self.examples.label_place(int(np.argwhere(bad)[0, 0]))}: the label must mark "
                "exactly one class. For several at once, train with --task regression or in Python."
            )

    def numbers(self) -> Array:
        """Return the values as numbers, or name one that is not."""
        if self.values.dtype.kind != "U":
            return self.values
        for value in np.unique(self.values):
            if not _is_number(value):
                raise DataError(
                    f"{self._place(value)}: the label {str(value)!r} is not a number, "
                    "as regression needs. Correct it or remove the example."
                )
        return self.values.astype(np.float64)

    @cached_property
    def _counted(self) -> Array:
        shape = self.values.shape[:-1]
        return np.ones(shape, bool) if self.mask is None else self.mask.reshape(shape) != 0

    @cached_property
    def _distinct(self) -> Array:
        return np.unique(self.values[self._counted])

    def _place(self, value: object) -> str:
        return self.examples.label_place(int(np.argwhere(self.values == value)[0, 0]))

    def _doubts(self, names: list[str]) -> Iterator[tuple[str, str]]:
        if self.values.dtype.kind != "U":
            return
        counts = dict(zip(names, np.unique_counts(self.values[self._counted]).counts, strict=True))
        total = self._counted.sum()
        mostly_numbers = sum(counts[name] for name in names if _is_number(name)) > total / 2
        spellings: dict[str, str] = {}
        for name in sorted(names, key=counts.__getitem__, reverse=True):
            usual = spellings.setdefault(_key(name), name)
            if _key(name) in _MISSING:
                yield name, "looks like a missing value"
            elif mostly_numbers and not _is_number(name):
                yield name, "is not a number, as the others are"
            elif usual != name and len(name) > 1:  # The letters a and A may well be two classes.
                yield name, f"looks like another spelling of {usual!r}"
        if len(names) > max(total / 2, 4):
            yield names[0], "is not a plain number, and the labels repeat too seldom for classes"


def _name(value: object) -> str:
    return str(value) if isinstance(value, str) else number_name(value)


def _key(name: str) -> str:
    """Return what two spellings of one label have in common."""
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
    return number_name(float(name)) if _is_number(name) and len(name) < 16 else name


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
