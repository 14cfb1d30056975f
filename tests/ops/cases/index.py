import numpy as np

from samediff.graph import indexing
from tests.ops.case import Case, normal

X, ROWS = normal(4, 5, 3), np.array([3, 0, -2])
INDEX = ("array", (None, None, -2), None)


def put(x, values, rows):
    x = x.copy()
    x[rows, ::-2, None] = values
    return x


CASES = [
    Case(
        "index.get",
        [X, ROWS],
        numpy=lambda x, rows: x[rows, ::-2, None],
        call=lambda *inputs: indexing.get(*inputs, index=INDEX),
    ),
    Case(
        "index.put",
        [X, normal(3, 1, 3), ROWS],
        numpy=put,
        call=lambda *inputs: indexing.put(*inputs, index=INDEX),
    ),
]
