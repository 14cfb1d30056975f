"""Creation, shapes, comparisons, products and reductions."""

import numpy as np

from tests.ops.case import Case, normal
from tests.ops.peer import f

X, Y = 4 * normal(2, 3, 4, 5)
A, B = normal(2, 3, 4)
ROW = normal(5)
IDS = np.int32([[0, 2], [1, 0]])
FLAGS = np.array([[0, 2, 0], [0, -1, 1]])


def as_numpy(name, inputs, attributes, reference=None, **more):
    """A case for an op whose attributes NumPy's function takes, too."""
    function = reference or getattr(np, name)
    return Case(
        f"base.{name}", inputs, attributes, numpy=lambda *xs: function(*xs, **attributes), **more
    )


CREATION = [
    Case("base.identity", [X], numpy=np.copy),
    Case("base.stop_gradient", [X], numpy=np.copy, wrt=()),
    Case("base.assert_true", [X < 99], {"message": "Too large."}, numpy=np.copy),
    Case("base.cast", [X], {"dtype": "int16"}, numpy=np.int16),
    Case("base.cast", [IDS], {"dtype": "float64"}, numpy=np.float64),
    Case("base.assign", [X, ROW], numpy=lambda x, row: 0 * x + row),
    Case("base.fill", [np.array(1.5)], {"shape": (2, 3)}, numpy=lambda v: np.full((2, 3), v)),
    Case("base.fill", [1], {"shape": (2,), "dtype": "bool"}, numpy=lambda _: np.ones(2, bool)),
    as_numpy("zeros_like", [X], {}),
    as_numpy("ones_like", [X], {"dtype": "int32"}),
    Case(
        "base.one_hot",
        [IDS.astype(int)],
        {"depth": 3, "dtype": "float64"},
        torch=lambda ids: f.one_hot(ids, 3).double(),
    ),
    Case(
        "base.one_hot",
        [np.int32([2, -1])],
        {"depth": 3, "axis": 0, "on": 5, "off": -1},
        numpy=lambda _: np.array([[-1.0, -1], [-1, -1], [5, -1]]),
        dl4j=("base.oneHot", np.int32([2, -1]), 3, 0, 5.0, -1.0),
    ),
    Case(
        "base.sequence_mask",
        [np.int32([1, 3, 0])],
        {"steps": 3, "dtype": "float32"},
        numpy=lambda _: np.array([[1.0, 0, 0], [1, 1, 1], [0, 0, 0]]),
        dl4j=("base.sequenceMask", np.int32([1, 3, 0]), 3, "FLOAT"),
    ),
    as_numpy("arange", [], {"start": 7, "stop": 1, "step": -2}),
    as_numpy("arange", [], {"start": 1, "stop": 2, "step": 0.3, "dtype": "float64"}),
    Case("base.linspace", [np.array(2.0), ROW], {"count": 4}, numpy=lambda *v: np.linspace(*v, 4)),
    as_numpy("meshgrid", [ROW, A[0]], {}, dl4j=("math.meshgrid", [ROW, A[0]], True)),
    as_numpy("meshgrid", [ROW, A[0], A[:, 0]], {"indexing": "ij"}),
]

SHAPES = [
    Case("base.shape", [X], numpy=lambda _: np.array([3, 4, 5])),
    Case("base.rank", [X], numpy=np.ndim),
    Case("base.size", [X], numpy=np.size),
    as_numpy("size", [X], {"axis": -1}),
    Case("base.reshape", [X], {"shape": (-1, 10)}, numpy=lambda x: x.reshape(-1, 10)),
    as_numpy("permute", [X], {"axes": (2, 0, 1)}, np.transpose),
    as_numpy("transpose", [X], {}, dl4j=("base.transpose", X)),
    as_numpy("expand_dims", [X], {"axis": 1}),
    as_numpy("squeeze", [X[:1, :, :1]], {"axis": -1}),
    as_numpy("broadcast_to", [ROW], {"shape": (2, 5)}),
    as_numpy("flip", [X], {"axis": (0, -1)}),
    Case("base.concat", [X, Y[:, :2]], {"axis": 1}, numpy=lambda *xs: np.concatenate(xs, 1)),
    Case("base.stack", [A, B], {"axis": -1}, numpy=lambda *xs: np.stack(xs, -1)),
    Case("base.unstack", [A], {"axis": 1}, numpy=lambda x: list(x.T)),
    Case("base.split", [X], {"parts": 2, "axis": 1}, numpy=lambda x: np.split(x, 2, 1)),
    Case(
        "base.split",
        [X],
        {"parts": (1, -1, 1), "axis": -1},
        numpy=lambda x: np.split(x, [1, 4], -1),
    ),
    Case(
        "base.flatten",
        [A, X],
        {"order": "f"},
        numpy=lambda a, x: np.r_[a.T.ravel(), x.T.ravel()],
        dl4j=("base.flatten", [A, X], "f"),
    ),
    Case("base.tile", [A], {"repeats": (2, 3)}, numpy=lambda x: np.tile(x, (2, 3))),
    as_numpy("repeat", [A], {"repeats": 2}),
    as_numpy("repeat", [A], {"repeats": (2, 0, 1), "axis": 0}),
    Case(
        "base.pad",
        [A],
        {"padding": ((1, 0), (2, 3)), "value": 7},
        torch=lambda x: f.pad(x, (2, 3, 1, 0), value=7),
    ),
    *(
        Case(
            "base.pad",
            [A],
            {"padding": ((1, 0), (2, 3)), "mode": mode},
            numpy=lambda x, mode=mode: np.pad(x, ((1, 0), (2, 3)), mode),
            dl4j=("nn.pad", A, np.int32([[1, 0], [2, 3]]), mode.upper(), 0.0),
        )
        for mode in ("reflect", "symmetric")
    ),
]

COMPARISONS = [
    *(
        as_numpy(name, [A.round(), B[0].round()], {})
        for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
    ),
    as_numpy("where", [X > 1, X, ROW], {}),
]

PRODUCTS = [
    as_numpy("matmul", [X, ROW], {}),
    Case(
        "base.matmul",
        [X, A],
        {"transpose_a": True, "transpose_b": True},
        numpy=lambda a, b: np.einsum("bki,jk->bij", a, b),
    ),
    Case("base.dot", [A, B], numpy=np.vdot, dl4j=("base.dot", A, B, [])),
    Case("base.dot", [X, ROW], {"axis": -1}, numpy=np.matmul),
    as_numpy("tensordot", [X, A], {"axes": ((1,), (1,))}, dl4j=("base.tensorMmul", X, A, [1], [1])),
    Case("base.einsum", [X, A], {"equation": "bik,bi->k"}, numpy=lambda x, a: np.tensordot(a, x)),
]

REDUCTIONS = [
    as_numpy("sum", [X], {"axis": 1, "keepdims": True}),
    as_numpy("mean", [X], {"axis": (0, -1)}),
    as_numpy("prod", [X.round()], {"axis": 0}),
    as_numpy("min", [X], {}),
    as_numpy("max", [X], {"axis": 1}),
    as_numpy("any", [FLAGS], {"axis": 0}),
    as_numpy("all", [FLAGS], {"axis": 0}),
    as_numpy("argmin", [X.round()], {"axis": 1, "keepdims": True}),
    as_numpy("argmax", [X], {}),
    Case(
        "base.argmax",
        [X],
        {"axis": (2, 0)},
        numpy=lambda x: np.array([x[:, i].argmax() for i in range(4)]),
        dl4j=("base.argmax", X, [2, 0]),
    ),
    as_numpy("var", [X], {"axis": 1}, dl4j=("base.variance", X, False, [1])),
    Case(
        "base.std",
        [X],
        {"axis": 1, "bias_corrected": True},
        numpy=lambda x: x.std(1, ddof=1),
        dl4j=("base.standardDeviation", X, True, [1]),
    ),
    Case("base.norm1", [X.round()], {"axis": 1}, torch=lambda x: x.norm(1, 1)),
    Case("base.norm2", [X], {"axis": (0, 1)}, torch=lambda x: x.norm(2, (0, 1))),
    Case("base.normmax", [X], {"axis": 1}, numpy=lambda x: abs(x).max(1)),
    Case("base.squared_norm", [X], numpy=lambda x: np.vdot(x, x)),
    Case(
        "base.cumsum",
        [X],
        {"axis": (0, 2)},
        numpy=lambda x: np.stack([x[:, i].cumsum().reshape(3, 5) for i in range(4)], 1),
        dl4j=("base.cumsum", X, False, False, [0, 2]),
    ),
    Case(
        "base.cumprod",
        [X.round()],
        {"axis": 1, "exclusive": True, "reverse": True},
        numpy=lambda x: np.stack([x[:, i + 1 :].prod(1) for i in range(4)], 1),
        dl4j=("base.cumprod", X.round(), True, True, [1]),
    ),
]

CASES = [*CREATION, *SHAPES, *COMPARISONS, *PRODUCTS, *REDUCTIONS]
