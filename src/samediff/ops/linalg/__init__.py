"""Linear algebra. A matrix is the last two axes of an array, and any axes before them are a batch.

The matrix product is `base.matmul`, or `@`.
"""

from samediff.ops.linalg.factors import cholesky, eig, eigh, lu, qr, svd
from samediff.ops.linalg.parts import (
    band_part,
    cross,
    diag,
    diag_part,
    eye,
    set_diag,
    trace,
    tri,
    tril,
    triu,
)
from samediff.ops.linalg.solving import (
    det,
    inv,
    logdet,
    lstsq,
    pinv,
    slogdet,
    solve,
    triangular_solve,
)

__all__ = [
    "band_part",
    "cholesky",
    "cross",
    "det",
    "diag",
    "diag_part",
    "eig",
    "eigh",
    "eye",
    "inv",
    "logdet",
    "lstsq",
    "lu",
    "pinv",
    "qr",
    "set_diag",
    "slogdet",
    "solve",
    "svd",
    "trace",
    "tri",
    "triangular_solve",
    "tril",
    "triu",
]
