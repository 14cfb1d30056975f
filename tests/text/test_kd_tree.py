import math

import numpy as np
import pytest

from samediff.errors import DataError, ShapeError
from samediff.text import KDTree


@pytest.mark.parametrize("start", [0, 100])
def test_queries_equal_brute_force_while_points_come_and_go(start):
    random = np.random.default_rng(start)
    points = dict(enumerate(random.integers(8, size=(start, 3))))  # A grid has many ties.
    tree = KDTree([*points.values()])
    for step in range(600):
        point = random.integers(8, size=3)
        if points and random.random() < (0.3 if step < 300 else 0.9):
            tree.delete(gone := random.choice([*points]))
            del points[gone]
        else:
            points[tree.insert(point)] = point
        query = random.integers(8, size=3)
        distances = {id: math.sqrt(sum((x - query) ** 2)) for id, x in points.items()}
        assert len(tree) == len(points)
        assert dict(tree.within(query, 3)) == {id: d for id, d in distances.items() if d <= 3}
        found = tree.nearest(query, 4)
        assert [d for _, d in found] == sorted(distances.values())[:4]
        assert all(distances[id] == d for id, d in found)


def test_bad_points_and_ids():
    tree = KDTree([[0, 0]])
    with pytest.raises(ShapeError, match=r"\(2,\), but got \(3,\)"):
        tree.insert([1, 2, 3])
    with pytest.raises(DataError, match="finite"):
        tree.nearest([np.nan, 0])
    with pytest.raises(DataError, match="id 1"):
        tree.delete(1)


def test_a_tree_holds_its_ids():
    tree = KDTree([[0], [1], [2]])
    tree.delete(1)
    assert ([*tree], 2 in tree, 1 in tree, False in tree) == ([0, 2], True, False, False)


def test_bad_tables_of_points():
    for points in 5, [1, 2]:
        with pytest.raises(ShapeError, match=r"\(points, dimensions\)"):
            KDTree(points)
    with pytest.raises(DataError, match="Point 1 must be finite"):
        KDTree([[0], [np.inf]])
