"""What a GPU is asked to compute, which takes no GPU to read."""

import jax
import numpy as np

from samediff import kernels
from samediff.graph.plan import engine


def test_a_gpu_gets_convolutions_and_their_gradients_at_full_precision():
    def loss(x, w):
        with engine():
            y = kernels.conv2d(x, w, stride=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1))
        return (y * y).sum()

    arrays = np.zeros((2, 5, 5, 3), "float32"), np.zeros((3, 3, 3, 4), "float32")
    traced = jax.jit(jax.grad(loss, (0, 1))).trace(*arrays)
    lines = traced.lower(lowering_platforms=("cuda",)).as_text().splitlines()
    products = [x for x in lines if "stablehlo.conv" in x or "stablehlo.dot" in x]
    assert len(products) >= 3
    assert [x for x in products if "HIGHEST" not in x] == []
