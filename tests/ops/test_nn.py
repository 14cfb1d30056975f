import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import ConfigError, ShapeError
from samediff.ops import nn
from tests.ops.case import normal

X = normal(3, 4, 5)
HEADS = [normal(2, 3, 4)] * 3


def test_dropout_takes_the_share_to_drop_or_to_keep():
    assert_array_equal(nn.dropout(X, 1, rate=0.25), nn.dropout(X, 1, keep=0.75, training=True))
    assert_array_equal(nn.dropout(X, 1, rate=0), X)


def test_a_query_that_sees_no_key_gives_zero_and_finite_gradients():
    x, mask = jnp.asarray(X, jnp.float32), np.array([[0, 0, 1, 1, 1], [0] * 5, [1] * 5])

    def attend(x):
        return nn.dot_product_attention(x, x, x, mask, causal=True)

    assert_array_equal((attend(x) != 0).any(1), mask)
    assert np.isfinite(jax.jit(jax.grad(lambda x: attend(x).sum()))(x)).all()


def test_a_causal_query_on_cached_keys_repeats_the_last_step():
    whole = nn.dot_product_attention(X, X, X, causal=True)
    assert_allclose(nn.dot_product_attention(X[..., -1:], X, X, causal=True), whole[..., -1:])


def test_layer_norm_of_equal_values_has_finite_gradients():
    slopes = jax.jit(jax.grad(lambda x: nn.layer_norm(x, eps=0)[0]))
    assert np.isfinite(slopes(jnp.ones(4))).all()


def test_layer_norm_does_not_overflow_float16():
    y = nn.layer_norm(np.float16([-1000, 1000]))
    assert_array_equal(y, np.float16([-1, 1]), strict=True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.dropout(X, 1), ConfigError, "either `rate`"),
        (lambda: nn.dropout(X, 1, rate=0.5, keep=0.5), ConfigError, "either `rate`"),
        (lambda: nn.dropout(X, 1, rate=1), ConfigError, "`rate` of nn.dropout"),
        (lambda: nn.dropout(X, rate=0.5), ConfigError, r"nn.dropout .*sd.key\(\)"),
        (lambda: nn.bias_add(X, np.ones(5)), ShapeError, r"`b` must have the shape \(4,\)"),
        (lambda: nn.linear(X, np.ones((4, 2))), ShapeError, "a row for each column"),
        (lambda: nn.linear(X[0], np.ones((5, 4)), np.ones((4, 1))), ShapeError, "`b` must"),
        (lambda: nn.prelu(X, np.ones(5), shared_axes=2), ShapeError, r"\(4,\) or \(4, 1\)"),
        (lambda: nn.prelu(X[0], X), ShapeError, "`alpha` must broadcast"),
        (lambda: nn.layer_norm(X, np.ones(5), axis=1), ShapeError, r"`gain` .* to \(4,\)"),
        (lambda: nn.layer_norm(X, eps=-1), ConfigError, "`eps` of nn.layer_norm"),
        (lambda: nn.batch_norm(X, np.ones((5, 1)), 1, 1, 0), ShapeError, "`mean` must"),
        (lambda: nn.dot_product_attention(X[0], X[0], X[0]), ShapeError, "must all be"),
        (lambda: nn.dot_product_attention(X.mT, X, X), ShapeError, "channels_last=False"),
        (lambda: nn.dot_product_attention(X, X, X, np.tri(5)), ShapeError, r"be \(3, 5\)"),
        (
            lambda: nn.multi_head_dot_product_attention(X.mT, X, X, *HEADS, normal(6, 4)),
            ShapeError,
            r"queries must be \(batch, features, time\)",
        ),
        (
            lambda: nn.multi_head_dot_product_attention(X, X, X, *HEADS, normal(4, 6)),
            ShapeError,
            r"`wo` must be \(6, outputs\)",
        ),
    ],
)
def test_mistakes_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
