import numpy as np
from scipy import special, stats
from scipy.spatial import distance

from tests.ops.case import Case, normal, uniform
from tests.ops.peer import f

X, Y = 4 * normal(2, 3, 4, 5)
ROW = normal(5)
POSITIVE, UNIT = uniform(1.5, 3, 3, 4), uniform(-0.9, 0.9, 3, 4)
A, B = uniform(0.1, 1, 2, 3, 4)
SPARSE = np.array([[0.0, 2, -1], [0, 0, 3]])
SPECIAL = np.array([0, np.inf, -np.inf, np.nan])
HALVES = np.array([0.5, 1.5, 2.5, -0.5, -2.5, 0.49999999999999994, 1.2])
DIVIDENDS, DIVISORS = np.int32([-7, 7, 7, -6]), np.int32([2, -2, 2, 3])
TRUTHS = [np.array([0, 0, 3, -1]), np.array([False, True, False, True])]
LABELS, PREDICTIONS = np.int32([0, 1, 2, 2, 2]), np.int32([0, 2, 2, 1, 2])


def along_rows(measure):
    return lambda x, y: np.array([measure(*pair) for pair in zip(x, y, strict=True)])


def rational_tanh(x):
    z = 2 * x / 3
    return 1.7159 * np.sign(z) * (1 - 1 / (1 + abs(z) + z**2 + 1.41645 * z**4))


def clipped(x, limit, axis):
    return x * np.minimum(1, limit / np.linalg.norm(x, axis=axis, keepdims=True))


def confusion(labels, predictions, weights):
    return np.histogram2d(labels, predictions, [range(5)] * 2, weights=weights)[0]


FUNCTIONS = [
    *(
        Case(f"math.{name}", [x], numpy=getattr(np, name))
        for x, names in [
            (X, "negative exp expm1 square reciprocal sign floor ceil"),
            (X, "sin cos tan atan sinh cosh asinh"),
            (POSITIVE, "log log1p sqrt acosh"),
            (UNIT, "asin acos atanh"),
        ]
        for name in names.split()
    ),
    Case("math.abs", [X.round()], torch=lambda x: x.abs()),
    Case("math.atan2", [X, Y], numpy=np.atan2, dl4j=("math.atan2", X, Y)),
    Case("math.cube", [X], numpy=lambda x: x**3),
    Case("math.erf", [UNIT], numpy=special.erf),
    Case("math.erfc", [POSITIVE], numpy=special.erfc),
    Case("math.log", [POSITIVE], {"base": 2}, numpy=np.log2, dl4j=("math.log", POSITIVE, 2.0)),
    Case("math.rational_tanh", [SPARSE], numpy=rational_tanh, dl4j=("math.rationalTanh", SPARSE)),
    Case(
        "math.rectified_tanh",
        [SPARSE],
        torch=lambda x: x.tanh().relu(),
        dl4j=("math.rectifiedTanh", SPARSE),
    ),
    Case(
        "math.round",
        [HALVES],
        numpy=lambda _: np.array([1.0, 2, 3, -1, -3, 0, 1]),
        dl4j=("math.round", HALVES),
    ),
    Case("math.round", [HALVES], {"halves": "even"}, numpy=np.round, wrt=()),
    Case("math.rsqrt", [POSITIVE], numpy=lambda x: x**-0.5),
    Case(
        "math.step",
        [SPARSE],
        {"cutoff": 2},
        numpy=lambda x: 1.0 * (x > 2),
        wrt=(),
        dl4j=("math.step", SPARSE, 2.0),
    ),
]

ARITHMETIC = [
    *(
        Case(f"math.{name}", [X, ROW], numpy=getattr(np, name))
        for name in ("add", "subtract", "multiply", "divide", "fmod", "maximum", "minimum")
    ),
    Case("math.floor_divide", [X, Y], numpy=np.floor_divide, dl4j=("math.floorDiv", X, Y)),
    Case("math.floor_divide", [DIVIDENDS, DIVISORS], numpy=np.floor_divide),
    Case("math.mod", [X, Y], numpy=np.mod, dl4j=("math.floorMod", X, Y)),
    Case("math.fmod", [DIVIDENDS, DIVISORS], numpy=np.fmod, dl4j=("math.mod", DIVIDENDS, DIVISORS)),
    Case("math.truncate_divide", [X, Y], numpy=lambda x, y: np.trunc(x / y)),
    Case(
        "math.truncate_divide",
        [DIVIDENDS, DIVISORS],
        numpy=lambda *_: np.array([-3, -3, 3, -2]),
        dl4j=("math.div", DIVIDENDS, DIVISORS),
    ),
    Case("math.power", [POSITIVE, UNIT], numpy=np.power),
    Case("math.power", [SPARSE, 2], numpy=np.power),
    Case("math.power", [SPARSE, 0.0], numpy=np.power),
    Case("math.squared_difference", [X, Y], numpy=lambda x, y: (x - y) ** 2),
    Case(
        "math.clip",
        [X],
        {"low": -1, "high": 2},
        torch=lambda x: x.clamp(-1, 2),
        dl4j=("math.clipByValue", X, -1.0, 2.0),
    ),
    Case("math.merge_add", [X, Y, X], numpy=lambda *xs: sum(xs)),
    Case("math.merge_avg", [X, Y, X], numpy=lambda *xs: sum(xs) / 3),
    Case("math.merge_max", [X, Y], numpy=np.maximum, dl4j=("math.mergeMax", [X, Y])),
    Case(
        "math.merge_max_index",
        [X, Y, X],
        numpy=lambda x, y, _: 1 * (y > x),
        dl4j=("math.mergeMaxIndex", [X, Y, X], "INT"),
    ),
]

LOGIC = [
    *(
        Case(f"math.{name}", TRUTHS, numpy=getattr(np, name))
        for name in ("logical_and", "logical_or", "logical_xor")
    ),
    Case("math.logical_not", TRUTHS[:1], numpy=np.logical_not),
    *(
        Case(f"math.{name}", [SPECIAL], numpy=getattr(np, name))
        for name in ("isfinite", "isinf", "isnan")
    ),
    Case(
        "math.is_max",
        [np.array([[1.0, 3], [3, 0]])],
        numpy=lambda _: np.array([[False, True], [False, False]]),
        dl4j=("math.isMax", np.array([[1.0, 3], [3, 0]])),
    ),
    Case("math.is_max", [X], {"axis": (2, 0)}, numpy=lambda x: x == x.max((0, 2), keepdims=True)),
    Case("math.is_non_decreasing", [np.array([[1, 2], [2, 5]])], numpy=lambda _: np.True_),
    Case("math.is_strictly_increasing", [np.array([[1, 2], [2, 5]])], numpy=lambda _: np.False_),
]

DISTANCES = [
    *(
        Case(
            f"math.{name}_{kind}",
            [x, y],
            {"axis": 1},
            numpy=along_rows(measure),
            wrt=() if name == "hamming" else None,
            dl4j=(f"math.{name}{kind.title()}", x, y, [1]),
        )
        for name, kind, x, y, measure in [
            ("euclidean", "distance", A, B, distance.euclidean),
            ("manhattan", "distance", A, B, distance.cityblock),
            ("cosine", "distance", A, UNIT, distance.cosine),
            ("cosine", "similarity", A, UNIT, lambda x, y: 1 - distance.cosine(x, y)),
            ("hamming", "distance", A.round(), B.round(), distance.hamming),
            ("jaccard", "distance", A, B, lambda *xy: 1 - sum(np.fmin(*xy)) / sum(np.fmax(*xy))),
        ]
    ),
    Case(
        "math.cosine_distance",
        [A[:2, None], UNIT],
        {"axis": -1},
        numpy=lambda x, y: distance.cdist(x[:, 0], y, "cosine"),
    ),
]

STATISTICS = [
    Case(
        "math.mean_abs",
        [X],
        {"axis": 1},
        numpy=lambda x: abs(x).mean(1),
        dl4j=("math.reduceAmean", X, [1]),
    ),
    Case(
        "math.min_abs",
        [X],
        {"axis": 1},
        numpy=lambda x: abs(x).min(1),
        dl4j=("math.reduceAmin", X, [1]),
    ),
    Case("math.count_nonzero", [SPARSE], {"axis": 1}, numpy=lambda _: np.array([2, 1])),
    Case("math.count_zero", [SPARSE], {"axis": 1}, numpy=lambda _: np.array([1, 2])),
    Case("math.zero_fraction", [SPARSE[0]], numpy=lambda _: np.float64(1 / 3)),
    Case("math.logsumexp", [300 * X], {"axis": 1}, torch=lambda x: x.logsumexp(1)),
    Case("math.entropy", [A], numpy=lambda x: special.entr(x).sum(), dl4j=("math.entropy", A, [])),
    Case(
        "math.entropy",
        [A],
        {"axis": 1, "base": 2},
        numpy=lambda x: -(x * np.log2(x)).sum(1),
        dl4j=("math.shannonEntropy", A, [1]),
    ),
    Case(
        "math.moments",
        [X],
        {"axis": (0, 2)},
        numpy=lambda x: (x.mean((0, 2)), x.var((0, 2))),
        dl4j=("math.moments", X, [0, 2], False),
    ),
    Case(
        "math.normalize_moments",
        [3, (A - 1).sum(0), ((A - 1) ** 2).sum(0)],
        {"shift": 1},
        numpy=lambda *_: (A.mean(0), A.var(0)),
        wrt=(),
        dl4j=("math.normalizeMoments", np.array(3.0), (A - 1).sum(0), ((A - 1) ** 2).sum(0), 1.0),
    ),
    Case(
        "math.standardize",
        [X],
        {"axis": (0, 2)},
        numpy=lambda x: stats.zscore(x, (0, 2)),
        dl4j=("math.standardize", X, [0, 2]),
    ),
    Case("math.standardize", [X], {"eps": 0.1}, torch=lambda x: f.layer_norm(x, (5,), eps=0.1)),
    Case(
        "math.clip_by_norm",
        [X],
        {"limit": 8, "axis": 1},
        numpy=lambda x: clipped(x, 8, 1),
        dl4j=("math.clipByNorm", X, 8.0, [1]),
    ),
    Case(
        "math.clip_by_avg_norm",
        [X],
        {"limit": 2, "axis": 1},
        numpy=lambda x: clipped(x, 8, 1),
        dl4j=("math.clipByAvgNorm", X, 2.0, [1]),
    ),
    Case(
        "math.confusion_matrix",
        [LABELS, PREDICTIONS],
        {"classes": 3},
        numpy=lambda *_: np.array([[1, 0, 0], [0, 0, 1], [0, 1, 2]]),
        dl4j=("math.confusionMatrix", LABELS, PREDICTIONS, 3),
    ),
    Case("math.confusion_matrix", [LABELS, PREDICTIONS, ROW], {"classes": 4}, numpy=confusion),
]

CASES = [*FUNCTIONS, *ARITHMETIC, *LOGIC, *DISTANCES, *STATISTICS]
