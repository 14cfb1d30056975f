"""Exact nearest neighbours among points that come and go."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from samediff.arrays import Array, as_array
from samediff.config import is_whole, number, whole
from samediff.errors import DataError, ShapeError

_RADIUS = number("of at least 0", lambda v: v >= 0)


class KDTree:
    """Points by Euclidean distance. Each has an id, which counts from 0 in order of insertion.

    SciPy's tree cannot change, so new points are searched one by one and deleted ones are passed
    over, until there are enough of them to be worth a new tree.

    >>> tree = KDTree([[0, 0], [3, 4]])
    >>> tree.insert([1, 0]), tree.delete(0)
    (2, None)
    >>> tree.nearest([0, 0], 2)
    [(2, 1.0), (1, 5.0)]
    """

    def __init__(self, points: Any = ()) -> None:
        self._points: dict[int, Array] = {}
        self._inserted = 0
        self._dimensions: int | None = None
        self._tree: Any = None
        self._in_tree: Array = np.zeros(0, int)
        self._new: dict[int, Array] = {}
        self._deleted = 0
        rows = np.array(as_array(points, "the points"), np.float64)
        if rows.shape == (0,):
            return
        if rows.ndim != 2 or not rows.shape[1]:
            raise ShapeError(
                f"The points must have the shape (points, dimensions), but got {rows.shape}. "
                "Give each point a row, even if it is one number."
            )
        if not (finite := np.isfinite(rows).all(1)).all():
            row = finite.argmin()
            raise DataError(f"Point {row} must be finite, but is {rows[row]}. Leave it out.")
        self._points = dict(enumerate(rows))
        self._new = self._points.copy()
        self._inserted, self._dimensions = rows.shape

    def __len__(self) -> int:
        return len(self._points)

    def __iter__(self) -> Iterator[int]:
        return iter([*self._points])

    def __contains__(self, id: object) -> bool:
        return is_whole(id, 0) and id in self._points

    def __getitem__(self, id: int) -> Array:
        return self._points[self._known(id)].copy()

    def insert(self, point: Any) -> int:
        """Add a point, and return its id."""
        id, vector = self._inserted, self._checked(point)
        self._points[id] = self._new[id] = vector
        self._inserted, self._dimensions = id + 1, len(vector)
        return id

    def delete(self, id: int) -> None:
        """Take a point out. The others keep their ids."""
        del self._points[self._known(id)]
        self._deleted += self._new.pop(id, None) is None

    def nearest(self, point: Any, count: int = 1) -> list[tuple[int, float]]:
        """The ids and distances of the `count` nearest points, nearest first."""
        count, point = whole(1).check(count, "`count` of nearest"), self._checked(point)
        self._refresh()
        wanted = min(count + self._deleted, len(self._in_tree))
        rows: Any = np.atleast_1d(self._tree.query(point, wanted)[1]) if wanted else []
        return self._ranked(point, rows)[:count]

    def within(self, point: Any, radius: float) -> list[tuple[int, float]]:
        """The ids and distances of all points at most `radius` away, nearest first."""
        radius, point = _RADIUS.check(radius, "`radius` of within"), self._checked(point)
        self._refresh()
        reach = radius * (1 + 1e-9)  # The tree rounds otherwise than `_ranked` does.
        rows = self._tree.query_ball_point(point, reach) if len(self._in_tree) else []
        return [found for found in self._ranked(point, rows) if found[1] <= radius]

    def _ranked(self, point: Array, rows: Any) -> list[tuple[int, float]]:
        """The new points, and those at these rows of the tree that are still there."""
        ids = [id for id in self._in_tree[rows].tolist() if id in self._points] + [*self._new]
        vectors = np.reshape([self._points[id] for id in ids], (len(ids), len(point)))
        distances = np.linalg.norm(vectors - point, axis=1).tolist()
        return [(id, distance) for distance, id in sorted(zip(distances, ids, strict=True))]

    def _refresh(self) -> None:
        if len(self._new) + self._deleted <= 16 + math.isqrt(len(self)):
            return
        from scipy import spatial

        self._tree = spatial.KDTree([*self._points.values()]) if self._points else None
        self._in_tree, self._new, self._deleted = np.array([*self._points], int), {}, 0

    def _known(self, id: int) -> int:
        if id not in self:
            raise DataError(
                f"The tree has no point with the id {id!r}. Pass one that `insert` or `nearest` "
                "returned, and that has not been deleted."
            )
        return id

    def _checked(self, point: Any) -> Array:
        vector = np.array(as_array(point, "the point"), np.float64)
        if vector.ndim != 1 or not len(vector) or self._dimensions not in (None, len(vector)):
            raise ShapeError(
                f"A point must have the shape ({self._dimensions or 'dimensions'},), but got "
                f"{vector.shape}. Pass one point at a time."
            )
        if not np.isfinite(vector).all():
            raise DataError(f"A point must be finite, but got {vector}. Leave it out.")
        return vector
