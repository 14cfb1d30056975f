"""The labels of an `.npz`: classes or quantities, and which class each one is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from samediff.arrays import Array
from samediff.cli._console import note
from samediff.cli._examples import Examples
from samediff.data.encoding.classes import Positions, are_classes, checked_classes
from samediff.data.encoding.names import class_name, is_number
from samediff.errors import DataError, ShapeError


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
        return are_classes(self._distinct.astype(float), int(self._counted.sum()))

    def class_names(self, *, insist: bool) -> list[str]:
        """Return the classes, sorted. One that may be a slip is an error, unless we `insist`."""
        if self.values.shape[-1] > 1:
            return [str(index) for index in range(self.values.shape[-1])]
        found = np.unique_counts(self.values[self._counted])
        counts = dict(sorted(zip(found.values, found.counts.tolist(), strict=True)))
        named = {class_name(value): count for value, count in counts.items()}
        return checked_classes(named, self.examples.path, self._place, note if insist else None)

    def indices(self, names: Sequence[str]) -> Array:
        """Return the position in `names` of each label, without the last axis."""
        # An array of numbers, for classes with words as names, holds their indices.
        known = Positions(names, indices=self.values.dtype.kind != "U")
        positions = known.of(map(class_name, self._distinct), self._place)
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
            if not is_number(value):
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

    def _place(self, name: str) -> str:
        value = next(x for x in np.unique(self.values) if class_name(x) == name)
        return self.examples.label_place(int(np.argwhere(self.values == value)[0, 0]))
