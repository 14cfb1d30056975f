"""What `@op` derives for every op."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from samediff import ConfigError, ShapeError, ops
from samediff.ops.table import op

X, ROW = np.ones((3, 4, 5)), np.ones((4, 4))


def test_types_are_kept():
    assert ops.nn.hard_sigmoid(np.ones(2, np.float32)).dtype == np.float32
    assert ops.base.sum(np.array([2**40, 1])) == 2**40 + 1
    assert ops.base.one_hot(np.int32([1]), depth=2, dtype="float64").dtype == np.float64
    assert isinstance(ops.nn.relu(jnp.ones(2)), jax.Array)


def test_mistakes_name_the_op():
    with pytest.raises(
        ShapeError, match=r"base.concat cannot take float64\[3, 4, 5\], float64\[4, 4\]"
    ):
        ops.base.concat(X, ROW)
    with pytest.raises(ConfigError, match=r"`mode` of nn.global_pool.*'mean'"):
        ops.nn.global_pool(X, mode="mean")
    with pytest.raises(ConfigError, match="already"):
        op("nn.relu")(lambda x: x)
