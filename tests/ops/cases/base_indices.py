"""Reading, writing and searching by index."""

from functools import partial

import numpy as np

from tests.ops.case import Case, normal

X, TABLE, ROWS = normal(3, 4, 5), normal(4, 3), normal(5, 3)
IDS = np.int32([2, 0, 2, 3, 2])
PLACES = np.int32([[0, 3], [2, 1], [0, 3]])
FLAGS = np.array([[0, 2, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0]])
REPEATED = np.array([3.0, 1, 2, 3, 5])
LENGTHS = np.int32([5, 0, 3])
LARGEST = np.finfo(float).max


def scattered(combine, x, ids, rows):
    x = x.copy()
    for i, row in zip(ids, np.broadcast_to(rows, (len(ids), 3)), strict=True):
        x[i] = combine(x[i], row)
    return x


def by_segment(reduce, empty, x, ids):
    return np.array([reduce(x[ids == i], 0) if i in ids else [empty] * 3 for i in range(5)], float)


def reversed_steps(x, lengths):
    return np.stack(
        [np.c_[row[:, :n][:, ::-1], row[:, n:]] for row, n in zip(x, lengths, strict=True)]
    )


def dense(places, values):
    x = np.full((3, 4), -1.0)
    for place, value in zip(places, values, strict=True):
        x[*place] = value
    return x


READING = [
    Case("base.gather", [X, PLACES], {"axis": -2}, numpy=lambda x, i: x[:, i]),
    Case(
        "base.gather",
        [TABLE, IDS],
        numpy=lambda x, i: x[i],
        dl4j=("math.embeddingLookup", TABLE, IDS, "MOD"),
    ),
    Case(
        "base.gather_nd",
        [X, PLACES],
        numpy=lambda x, i: x[*i.T],
        dl4j=("base.gatherNd", X, PLACES),
    ),
    Case("base.take_along_axis", [TABLE.T, PLACES - 1], numpy=partial(np.take_along_axis, axis=1)),
    Case(
        "base.slice",
        [X, np.array([0, 1])],
        {"size": (None, 2)},
        numpy=lambda x, _: x[:, 1:3],
        dl4j=("base.slice", X, [0, 1, 0], [-1, 2, -1]),
    ),
    Case(
        "base.reverse_sequence",
        [X, LENGTHS],
        {"axis": 2},
        numpy=reversed_steps,
        dl4j=("base.reverseSequence", X, LENGTHS, 2, 0),
    ),
    Case("base.invert_permutation", [np.int32([2, 0, 3, 1])], numpy=np.argsort),
    Case(
        "base.dynamic_partition",
        [ROWS, IDS],
        {"parts": 4},
        numpy=lambda x, ids: [x[ids == i] for i in range(4)],
    ),
]

WRITING = [
    *(
        Case(
            "base.scatter",
            [TABLE, IDS, ROWS],
            {"mode": mode},
            numpy=partial(scattered, combine),
            dl4j=(f"base.scatter{java}", TABLE, IDS, ROWS) if java else (),
        )
        for mode, java, combine in [
            ("update", None, lambda _, new: new),
            ("add", "Add", np.add),
            ("subtract", "Sub", np.subtract),
            ("multiply", "Mul", np.multiply),
            ("divide", "Div", np.divide),
            ("min", "Min", np.minimum),
            ("max", "Max", np.maximum),
        ]
    ),
    Case("base.scatter", [TABLE, IDS, 2], {"mode": "add"}, numpy=partial(scattered, np.add)),
    *(
        Case(
            "base.segment_reduce",
            [ROWS, IDS],
            {"segments": 5, "mode": mode},
            numpy=partial(by_segment, reduce, empty),
            dl4j=(f"base.unsortedSegment{java}", ROWS, IDS, 5),
        )
        for mode, java, reduce, empty in [
            ("sum", "Sum", np.sum, 0),
            ("mean", "Mean", np.mean, 0),
            ("sqrt_n", "SqrtN", lambda x, axis: x.sum(axis) / len(x) ** 0.5, 0),
            ("prod", "Prod", np.prod, 1),
        ]
    ),
    Case(
        "base.segment_reduce",
        [ROWS, IDS],
        {"segments": 5, "mode": "min", "empty": 7},
        numpy=partial(by_segment, np.min, 7),
    ),
    Case(
        "base.segment_reduce",
        [ROWS, IDS],
        {"segments": 5, "mode": "max"},
        numpy=partial(by_segment, np.max, -LARGEST),
        wrt=(),
        dl4j=("base.unsortedSegmentMax", ROWS, IDS, 5),
    ),
    Case("base.sparse_to_dense", [PLACES, ROWS[0]], {"shape": (3, 4), "default": -1}, numpy=dense),
    Case(
        "base.dynamic_stitch",
        [IDS[:2], IDS[2:4], ROWS[:2], TABLE[:2]],
        numpy=lambda _i, _j, a, b: np.stack([a[1], np.zeros(3), b[0], b[1]]),
    ),
]

SEARCHING = [
    Case("base.nonzero", [FLAGS], numpy=np.nonzero),
    Case("base.first_index", [FLAGS], {"axis": 1}, numpy=lambda _: np.array([1, -1, 0])),
    Case("base.last_index", [FLAGS], {"keepdims": True}, numpy=lambda _: np.array([[8]])),
    Case("base.sort", [X], {"axis": 1, "descending": True}, numpy=lambda x: -np.sort(-x, 1)),
    Case("base.argsort", [REPEATED], {"descending": True}, numpy=lambda _: np.r_[4, 0, 3, 2, 1]),
    Case("base.top_k", [X], {"k": 2, "axis": 1}, torch=lambda x: tuple(x.topk(2, 1))),
    Case("base.unique", [TABLE], numpy=np.unique),
    Case(
        "base.unique",
        [REPEATED],
        {"return_index": True, "return_inverse": True, "return_counts": True},
        numpy=np.unique_all,
        wrt=(),
    ),
    Case(
        "base.list_diff",
        [REPEATED, np.array([2.0, 7])],
        numpy=lambda x, _: (x[[0, 1, 3, 4]], np.array([0, 1, 3, 4])),
        wrt=(0,),
        dl4j=("math.listDiff", REPEATED, np.array([2.0, 7])),
    ),
]

CASES = [*READING, *WRITING, *SEARCHING]
