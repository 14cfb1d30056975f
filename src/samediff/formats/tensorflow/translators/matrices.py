"""Products, linear algebra and Fourier transforms."""

from typing import Any

from samediff.formats.tensorflow.translators.tools import (
    Translator,
    bare,
    fixed,
    known,
    only,
    rank,
    scalar,
    sizes,
    typed,
)
from samediff.ops import base, fft, linalg
from samediff.ops.table import Tensor


def _matmul(
    a: Tensor, b: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    return typed(base.matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b), a.dtype)


def _conjugate(x: Tensor, wanted: bool = True) -> Tensor:
    return fft.conj(x) if wanted and x.dtype.kind == "c" else x


def _batch_matmul(
    a: Tensor, b: Tensor, *, adj_x: bool = False, adj_y: bool = False, tout: str | None = None
) -> Tensor:
    a, b = (typed(_conjugate(x, adj), tout or x.dtype) for x, adj in ((a, adj_x), (b, adj_y)))
    return _matmul(a, b, transpose_a=adj_x, transpose_b=adj_y)


def _adjoint(x: Tensor) -> Tensor:
    return _conjugate(x).swapaxes(-1, -2)


def _from_lower(x: Tensor) -> Tensor:
    """TensorFlow reads only the lower triangle of a symmetric matrix."""
    return linalg.tril(x) + _adjoint(linalg.tril(x, k=-1))


def _main_diagonal(k: Tensor) -> None:
    only("k", 0 if k is None else fixed(k), 0, (0,), (0, 0))


def _diag(x: Tensor, k: Tensor = None, *frame: Tensor, align: str = "") -> Tensor:
    """`align` is for several diagonals. `frame` is the rows, the columns and a filler."""
    _main_diagonal(k)
    if not frame:
        return linalg.diag(x, batch_axes=rank(x) - 1)
    *batch, length = sizes(x)
    rows, columns = (length if (n := fixed(count)) < 0 else n for count in frame[:2])
    return linalg.set_diag(base.fill(frame[2], shape=(*batch, rows, columns), dtype=x.dtype), x)


def _diag_part(x: Tensor, k: Tensor = None, filler: Tensor = None, *, align: str = "") -> Tensor:
    _main_diagonal(k)
    return linalg.diag_part(x, batch_axes=rank(x) - 2)


def _set_diag(x: Tensor, diagonal: Tensor, k: Tensor = None, *, align: str = "") -> Tensor:
    _main_diagonal(k)
    return linalg.set_diag(x, diagonal)


def _triangular_solve(a: Tensor, b: Tensor, *, lower: bool = True, adjoint: bool = False) -> Tensor:
    return linalg.triangular_solve(a, b, lower=lower, adjoint=adjoint)


def _least_squares(a: Tensor, b: Tensor, l2: Tensor, *, fast: bool = True) -> Tensor:
    return linalg.lstsq(a, b, l2=scalar(l2) if fast else 0.0)


def _lu(x: Tensor, *, output_idx_type: str = "int32") -> Tensor:
    factors, order = linalg.lu(x)
    return factors, typed(order, output_idx_type)


def _svd(x: Tensor, *, compute_uv: bool = True, full_matrices: bool = False) -> Tensor:
    if not compute_uv:
        return linalg.svd(x, compute_uv=False)
    u, s, vh = linalg.svd(x, full_matrices=full_matrices)
    return s, u, _adjoint(vh)


def _eigh(x: Tensor, *, compute_v: bool = True) -> Tensor:
    return linalg.eigh(_from_lower(x))[: 1 + compute_v]


def _transform(transform: Translator, count: int) -> Translator:
    def translate(x: Tensor, lengths: Tensor = None) -> Any:
        return transform(x, s=None if lengths is None else known(lengths), axes=range(-count, 0))

    return translate


_TRANSFORMS = {"FFT": fft.fftn, "IFFT": fft.ifftn, "RFFT": fft.rfftn, "IRFFT": fft.irfftn}
_VERSIONS = ("", "V2", "V3")

TRANSLATORS: dict[str, Translator] = {
    **{
        name + suffix: _transform(transform, count)
        for name, transform in _TRANSFORMS.items()
        for count, suffix in enumerate(("", "2D", "3D"), 1)
    },
    **{f"BatchMatMul{version}": _batch_matmul for version in _VERSIONS},
    **{f"MatrixDiag{version}": _diag for version in _VERSIONS},
    **{f"MatrixDiagPart{version}": _diag_part for version in _VERSIONS},
    **{f"MatrixSetDiag{version}": _set_diag for version in _VERSIONS},
    **dict.fromkeys(("MatMul", "SparseMatMul"), _matmul),
    "Cholesky": lambda x: linalg.cholesky(_from_lower(x)),
    "Cross": bare(linalg.cross),
    "Diag": bare(linalg.diag),
    "DiagPart": bare(linalg.diag_part),
    "Einsum": lambda *xs, equation: base.einsum(*xs, equation=equation),
    "LogMatrixDeterminant": bare(linalg.slogdet),
    "Lu": _lu,
    "MatrixBandPart": lambda x, a, b: linalg.band_part(x, lower=scalar(a), upper=scalar(b)),
    "MatrixDeterminant": bare(linalg.det),
    "MatrixInverse": lambda x, *, adjoint=False: linalg.inv(_adjoint(x) if adjoint else x),
    "MatrixSolve": lambda a, b, *, adjoint=False: linalg.solve(a, b, adjoint=adjoint),
    "MatrixSolveLs": _least_squares,
    "MatrixTriangularSolve": _triangular_solve,
    "Qr": lambda x, *, full_matrices=False: linalg.qr(
        x, mode="complete" if full_matrices else "reduced"
    ),
    "SelfAdjointEigV2": _eigh,
    "Svd": _svd,
}
