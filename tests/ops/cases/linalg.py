import numpy as np
import scipy.linalg

from tests.ops.case import Case, normal
from tests.ops.peer import torch

SQUARE, TALL, WIDE, B = normal(2, 4, 4), normal(2, 5, 3), normal(2, 3, 5), normal(2, 4, 3)
POSITIVE = SQUARE @ SQUARE.mT + np.eye(4)
U, V, TARGETS = normal(2, 3), normal(2, 3, seed=1), normal(2, 5, 2)


def symmetric(x):
    return (x + x.mT) / 2


def phases(vectors):
    largest = np.take_along_axis(vectors, abs(vectors).argmax(-2, keepdims=True), -2)
    return largest / abs(largest)


def svd(x):
    u, s, vh = np.linalg.svd(x, full_matrices=False)
    return u / phases(u), s, vh * phases(u).mT


def is_full_svd(u, s, vh):
    np.testing.assert_allclose(u @ u.mT, [np.eye(5)] * 2, atol=1e-12)
    np.testing.assert_allclose(u[..., :3] * s[:, None] @ vh, TALL)


def eigh(x):
    values, vectors = np.linalg.eigh(symmetric(x))
    return values, vectors / phases(vectors)


def eig(x):
    values, vectors = np.linalg.eig(x)
    order = np.argsort(values)
    return values[order] + 0j, (vectors / phases(vectors))[:, order] + 0j


def qr(x, mode="reduced"):
    q, r = np.linalg.qr(x, mode)
    signs = np.ones(r.shape[:-1])
    signs[:, :3] = np.sign(np.linalg.diagonal(r))
    return q * signs[:, None], r * signs[..., None]


def lu(x):
    inverse, lower, upper = scipy.linalg.lu(x, p_indices=True)
    return np.tril(lower, -1) + upper, np.argsort(inverse)


def ridge(a, b):
    return np.linalg.solve(a.mT @ a + 0.5 * np.eye(a.shape[-1]), a.mT @ b)


PARTS = [
    Case(
        "linalg.eye",
        [],
        {"rows": 2, "columns": 3, "k": 1, "batch_shape": (2,), "dtype": "int32"},
        numpy=lambda: np.array([np.eye(2, 3, 1, int)] * 2),
    ),
    Case(
        "linalg.tri",
        [],
        {"rows": 3, "columns": 4, "k": -1},
        numpy=lambda: np.tri(3, 4, -1),
        dl4j=("linalg.tri", "FLOAT", 3, 4, -1),
    ),
    Case(
        "linalg.triu",
        [WIDE],
        {"k": 1},
        numpy=lambda x: np.triu(x, 1),
        dl4j=("linalg.triu", WIDE, 1),
    ),
    Case("linalg.tril", [TALL], {"k": -1}, numpy=lambda x: np.tril(x, -1)),
    Case(
        "linalg.band_part",
        [WIDE],
        {"lower": -1, "upper": 2},
        numpy=lambda x: np.tril(x, 2),
        dl4j=("linalg.matrixBandPart", WIDE, -1, 2),
    ),
    Case(
        "linalg.band_part",
        [TALL],
        {"lower": 1, "upper": 0},
        numpy=lambda x: x * (np.eye(5, 3) + np.eye(5, 3, -1)),
    ),
    Case(
        "linalg.diag",
        [U],
        numpy=lambda x: np.diag(x.ravel()).reshape(2, 3, 2, 3),
        dl4j=("linalg.diag", U),
    ),
    Case("linalg.diag", [U], {"batch_axes": 1}, torch=lambda x: x.diag_embed()),
    Case(
        "linalg.diag_part",
        [normal(3, 3, 3, 3)],
        numpy=lambda x: np.einsum("ijij->ij", x),
        dl4j=("linalg.diag_part", normal(3, 3, 3, 3)),
    ),
    Case("linalg.diag_part", [TALL], {"batch_axes": 1}, numpy=np.linalg.diagonal),
    Case(
        "linalg.set_diag",
        [TALL, U],
        torch=lambda x, d: x.diagonal_scatter(d, 0, 1, 2),
        dl4j=("math.setDiag", TALL, U),
    ),
    Case("linalg.trace", [SQUARE], numpy=np.linalg.trace, dl4j=("math.trace", SQUARE)),
    Case("linalg.cross", [U, V], numpy=np.cross, dl4j=("linalg.cross", U, V)),
]

SYSTEMS = [
    Case(
        "linalg.solve",
        [SQUARE, B],
        {"adjoint": True},
        numpy=lambda a, b: np.linalg.solve(a.mT, b),
        dl4j=("linalg.solve", SQUARE, B, True),
    ),
    Case("linalg.solve", [SQUARE, normal(4)], numpy=np.linalg.solve),
    Case(
        "linalg.triangular_solve",
        [SQUARE, B],
        {"adjoint": True},
        numpy=lambda a, b: np.linalg.solve(np.tril(a).mT, b),
        dl4j=("linalg.triangularSolve", SQUARE, B, True, True),
    ),
    Case(
        "linalg.triangular_solve",
        [SQUARE[0], B],
        {"lower": False},
        numpy=lambda a, b: np.linalg.solve(np.triu(a), b),
    ),
    Case("linalg.lstsq", [WIDE[0], normal(3)], numpy=lambda a, b: np.linalg.lstsq(a, b)[0]),
    Case(
        "linalg.lstsq",
        [TALL, TARGETS],
        {"l2": 0.5},
        numpy=ridge,
        dl4j=("linalg.lstsq", TALL, TARGETS, 0.5),
    ),
    Case("linalg.lstsq", [WIDE, normal(2, 3, 2)], {"l2": 0.5}, numpy=ridge),
    Case("linalg.inv", [SQUARE], numpy=np.linalg.inv, dl4j=("linalg.matrixInverse", SQUARE)),
    Case("linalg.pinv", [TALL], numpy=np.linalg.pinv),
    Case("linalg.det", [SQUARE], numpy=np.linalg.det, dl4j=("linalg.matrixDeterminant", SQUARE)),
    Case("linalg.slogdet", [SQUARE], numpy=np.linalg.slogdet),
    Case("linalg.logdet", [POSITIVE], torch=lambda x: x.logdet(), dl4j=("linalg.logdet", POSITIVE)),
]

FACTORS = [
    Case(
        "linalg.cholesky",
        [POSITIVE],
        torch=lambda x: torch.linalg.cholesky(symmetric(x)),
        dl4j=("linalg.cholesky", POSITIVE),
    ),
    Case("linalg.lu", [SQUARE[0]], numpy=lu, dl4j=("linalg.lu", SQUARE[0])),
    Case("linalg.qr", [TALL], numpy=qr),
    Case("linalg.qr", [TALL], {"mode": "complete"}, numpy=lambda x: qr(x, "complete")),
    Case("linalg.svd", [WIDE], numpy=svd),
    Case("linalg.svd", [TALL], {"full_matrices": True}, check=is_full_svd, wrt=()),
    Case(
        "linalg.svd",
        [TALL],
        {"compute_uv": False},
        numpy=np.linalg.svdvals,
        dl4j=("linalg.svd", TALL, False, False),
    ),
    Case("linalg.eigh", [SQUARE], numpy=eigh),
    Case("linalg.eig", [SQUARE[0]], numpy=eig),
]

CASES = PARTS + SYSTEMS + FACTORS
