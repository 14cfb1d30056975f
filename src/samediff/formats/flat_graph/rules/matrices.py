"""Rules for products and linear algebra."""

from collections import Counter
from typing import Any

import numpy as np

from samediff.errors import UnsupportedError
from samediff.formats.flat_graph.rules import tools
from samediff.formats.flat_graph.rules.tools import Rule, iota, product, rank, size, sizes
from samediff.ops import base, linalg, math
from samediff.ops.table import Tensor, is_float, is_symbolic


def _flipped(x: Tensor) -> Tensor:
    return x.swapaxes(-1, -2)


def _matmul(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Any:
    """DL4J is given two matrices of floats, or two stacks of equally many."""
    if transpose_a or transpose_b:
        return (_flipped(a) if transpose_a else a) @ (_flipped(b) if transpose_b else b)
    if rank(a) == 1:
        return (a[None] @ b).squeeze(-min(rank(b), 2))
    if rank(b) == 1:
        return (a @ b[:, None]).squeeze(-1)
    if not (is_float(a.dtype) and a.dtype == b.dtype):
        dtype = next((x.dtype for x in (a, b) if is_float(x.dtype)), "float64")
        return a.astype(dtype) @ b.astype(dtype)
    if rank(a) == rank(b) == 2 or (rank(a) == rank(b) == 3 and a.shape[0] == b.shape[0]):
        return NotImplemented
    if rank(b) == 2:
        rows = a.reshape(-1, size(a, -1)) @ b
        return rows.reshape([*sizes(a)[:-1], size(b, 1)])
    a, b, batch = _stacked(a, b)
    return (a @ b).reshape([*batch, size(a, 1), size(b, 2)])


def _stacked(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, list[Any]]:
    """Both with their leading axes broadcast and merged, and the sizes of those."""
    count = max(rank(a), rank(b))
    a, b = (x[*[None] * (count - rank(x))] for x in (a, b))
    batch = [size(b if a.shape[k] == 1 else a, k) for k in range(count - 2)]
    stacks = []
    for x, other in ((a, b), (b, a)):
        if any(m == 1 != n for m, n in zip(x.shape[:-2], other.shape, strict=False)):
            x = base.broadcast_to(x, shape=(*batch, *sizes(x)[-2:]))
        stacks.append(x.reshape([product(batch), *sizes(x)[-2:]]))
    return stacks[0], stacks[1], batch


def _tensordot(a: Tensor, b: Tensor, *, axes: Any) -> Tensor:
    if isinstance(tools.fixed(axes, "axes"), int):
        axes = range(-axes, 0), range(axes)
    left, right = (np.atleast_1d(side).tolist() for side in axes)
    count = len(left)
    a, b = tools.moved(a, left, range(-count, 0)), tools.moved(b, right, range(count))
    rows, columns = sizes(a)[: rank(a) - count], sizes(b)[count:]
    inner = product(sizes(b)[:count])
    y = a.reshape(product(rows), inner) @ b.reshape(inner, product(columns))
    return y.reshape([*rows, *columns])


def _einsum(*xs: Tensor, equation: str) -> Tensor:
    """The operands are multiplied in pairs, from the left."""
    given, arrow, result = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    widths = [rank(x) - len(term) + 3 for x, term in zip(xs, terms, strict=True)]
    most = max((w for w, term in zip(widths, terms, strict=True) if "..." in term), default=0)
    dots = "".join(chr(0x3B1 + k) for k in range(most))
    terms = [t.replace("...", dots[most - w :]) for t, w in zip(terms, widths, strict=True)]
    if any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("with a letter twice in one operand")
    once = sorted(c for c, n in Counter("".join(terms)).items() if n == 1 and c not in dots)
    result = result.replace("...", dots) if arrow else dots + "".join(once)
    x, letters = xs[0], terms[0]
    for place in range(1, len(xs)):
        needed = result + "".join(terms[place + 1 :])
        x, letters = _contracted(x, letters, xs[place], terms[place], needed)
    x = x.sum(tuple(k for k, c in enumerate(letters) if c not in result))
    left = [c for c in letters if c in result]
    return x.permute([left.index(c) for c in result]) if result else x


def _contracted(a: Tensor, first: str, b: Tensor, second: str, needed: str) -> tuple[Tensor, str]:
    batch = [c for c in first if c in second and c in needed]
    inner = [c for c in first if c in second and c not in needed]
    rows, columns = [c for c in first if c not in second], [c for c in second if c not in first]

    def grouped(x: Tensor, term: str, *groups: list[str]) -> Tensor:
        shape = [size(x, term.index(c)) for c in batch]
        shape += [product([size(x, term.index(c)) for c in group]) for group in groups]
        return x.permute([term.index(c) for c in (*batch, *groups[0], *groups[1])]).reshape(shape)

    y = grouped(a, first, rows, inner) @ grouped(b, second, inner, columns)
    own = [*(size(a, first.index(c)) for c in rows), *(size(b, second.index(c)) for c in columns)]
    return y.reshape([*sizes(y)[:-2], *own]), "".join([*batch, *rows, *columns])


def _offsets(x: Tensor) -> Tensor:
    """For each cell of a matrix, its column less its row."""
    return iota(x, size(x, -1)) - iota(x, size(x, -2))[:, None]


def _grid(rows: Any, columns: Any, *others: Any) -> Tensor:
    beside = next(x for x in (rows, columns, *others) if is_symbolic(x))
    return iota(beside, rows if columns is None else columns) - iota(beside, rows)[:, None]


def _eye(*, rows: Any, columns: Any, k: Any, batch_shape: Any, dtype: str) -> Tensor:
    matrix = (_grid(rows, columns, k, *batch_shape) == k).astype(dtype)
    return base.broadcast_to(matrix, shape=(*batch_shape, *sizes(matrix)))


def _band_part(x: Tensor, *, lower: int, upper: int) -> Tensor:
    x = x if tools.fixed(lower, "bounds") < 0 else linalg.triu(x, k=-lower)
    return x if tools.fixed(upper, "bounds") < 0 else linalg.tril(x, k=upper)


def _diag(x: Tensor, *, batch_axes: int) -> Tensor:
    shape = sizes(x)
    flat = x.reshape([*shape[:batch_axes], product(shape[batch_axes:])])
    places = iota(x, size(flat, -1))
    square = base.where(places == places[:, None], flat[..., None], 0)
    return square.reshape([*shape, *shape[batch_axes:]])


def _diag_part(x: Tensor, *, batch_axes: int) -> Tensor:
    shape, half = sizes(x), (rank(x) - batch_axes) // 2
    if half == 1:
        count = min(tools.fixed(x.shape[-2], "a size"), tools.fixed(x.shape[-1], "a size"))
        return base.where(_offsets(x) == 0, x, 0).sum(-1)[..., :count]
    cells = product(shape[-half:])
    square = x.reshape([*shape[:batch_axes], cells, cells])
    return linalg.diag_part(square, batch_axes=batch_axes).reshape(shape[:-half])


def _set_diag(x: Tensor, diagonal: Tensor) -> Tensor:
    if diagonal.ndim:
        tall = tools.fixed(x.shape[-2], "a size") > tools.fixed(x.shape[-1], "a size")
        diagonal = diagonal[..., None, :] if tall else diagonal[..., None]
    return base.where(_offsets(x) == 0, diagonal, x)


def _cross(a: Tensor, b: Tensor) -> Tensor:
    u, v = base.unstack(a, axis=-1), base.unstack(b, axis=-1)
    return base.stack(*(u[k - 2] * v[k - 1] - u[k - 1] * v[k - 2] for k in range(3)), axis=-1)


def _solve(a: Tensor, b: Tensor, *, adjoint: bool) -> Any:
    if adjoint:
        return linalg.solve(_flipped(a), b)
    if rank(b) == 1:
        return linalg.solve(a, b[:, None])[..., 0]
    if rank(a) == rank(b) == 3 and a.shape[0] == b.shape[0]:
        return NotImplemented
    a, b, batch = _stacked(a, b)
    return linalg.solve(a, b).reshape([*batch, *sizes(b)[1:]])


RULES: dict[str, Rule] = {
    "base.matmul": _matmul,
    "base.tensordot": _tensordot,
    "base.einsum": _einsum,
    "linalg.eye": _eye,
    "linalg.tri": lambda *, rows, columns, k, dtype: (_grid(rows, columns, k) <= k).astype(dtype),
    "linalg.triu": lambda x, *, k: base.where(_offsets(x) >= k, x, 0),
    "linalg.tril": lambda x, *, k: base.where(_offsets(x) <= k, x, 0),
    "linalg.band_part": _band_part,
    "linalg.diag": _diag,
    "linalg.diag_part": _diag_part,
    "linalg.set_diag": _set_diag,
    "linalg.trace": lambda x: base.where(_offsets(x) == 0, x, 0).sum((-2, -1)),
    "linalg.cross": _cross,
    "linalg.solve": _solve,
    "linalg.triangular_solve": lambda a, b, *, lower, adjoint: linalg.solve(
        (linalg.tril if lower else linalg.triu)(a), b, adjoint=adjoint
    ),
    "linalg.logdet": lambda x: math.log(linalg.det(x)),
}
