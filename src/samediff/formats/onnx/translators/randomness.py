"""Random tensors. They are drawn from the graph's keys, so a `seed` is refused."""

from samediff.errors import UnsupportedError
from samediff.formats.onnx.table import Node, Raw, sizes, translates
from samediff.formats.onnx.tensors import dtype_of
from samediff.ops import random
from samediff.ops.table import Tensor


@translates("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def draw(
    node: Node,
    like: Raw = None,
    *,
    shape: tuple[int, ...] = (),
    dtype: int | None = None,
    mean: float = 0.0,
    scale: float = 1.0,
    low: float = 0.0,
    high: float = 1.0,
) -> Tensor:
    kind = dtype_of(dtype or "FLOAT") if dtype or like is None else like.dtype
    op, law = (
        (random.normal, (mean, scale)) if "Normal" in node.op else (random.uniform, (low, high))
    )
    key = node.scope.importer.sd.key()
    return op(key, *law, shape=shape if like is None else sizes(like), dtype=kind.name)


@translates("Bernoulli")
def bernoulli(p: Tensor, *, dtype: int | None = None) -> Tensor:
    raise UnsupportedError("this op, whose tests in ONNX expect the draws of NumPy's generator")
