"""What a ROC evaluation keeps: the positive and negative examples at each distinct score."""

from typing import Any, Self

import numpy as np

from samediff.evaluation._batch import Counts, Floats
from samediff.evaluation._state import stored_array

_ROWS = {"scores": np.float64, "positives": np.int64, "negatives": np.int64}


class Tally:
    """For each column, a list of arrays whose rows are `_ROWS`. No array is ever written to."""

    def __init__(self, columns: list[Floats]) -> None:
        self._pieces = [[column] for column in columns]
        self._sorted_size = 0
        self._size = sum(column.shape[1] for column in columns)

    def column(self, index: int) -> Floats:
        """Return the distinct scores in rising order, and the two counts at each."""
        scores, *counts = np.hstack(self._pieces[index])
        distinct, place = np.unique(scores, return_inverse=True)
        return np.array([distinct, *(np.bincount(place, row, len(distinct)) for row in counts)])

    def examples(self) -> Counts:
        return np.array([np.hstack(pieces)[1:].sum() for pieces in self._pieces], np.int64)

    def join(self, other: Self) -> None:
        for ours, theirs in zip(self._pieces, other._pieces, strict=True):
            ours.extend([piece for piece in theirs if piece.size])
        self._size += other._size
        # Sorting only when the size has doubled keeps a long stream at n log n in all.
        if self._size > 2 * self._sorted_size:
            self._pieces = [[self.column(index)] for index in range(len(self._pieces))]
            self._size = self._sorted_size = sum(column.shape[1] for (column,) in self._pieces)

    def dump(self) -> Any:
        return [
            {
                name: row.astype(dtype).tolist()
                for (name, dtype), row in zip(_ROWS.items(), self.column(index), strict=True)
            }
            for index in range(len(self._pieces))
        ]

    def load(self, data: Any) -> None:
        if len(data) != len(self._pieces):
            raise ValueError(f"`state` should have {len(self._pieces)} curves, but has {len(data)}")
        for pieces, column in zip(self._pieces, data, strict=True):
            size = len(column["scores"])
            rows = [stored_array(column[name], name, (size,), kind) for name, kind in _ROWS.items()]
            pieces.append(np.array(rows, float))
            self._size += size
