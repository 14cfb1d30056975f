import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, DataError, ShapeError
from samediff.ops import loss
from tests.ops.case import normal, uniform

Y, P = np.eye(3, dtype=np.float32), uniform(0.1, 0.9, 3, 3).astype(np.float32)
CLASSES, STEPS = np.array([0, 1, 2]), normal(3, 4, 3).astype(np.float32)
WEIGHTED = {
    **dict.fromkeys(sorted(set(loss.__all__) - {"l2_loss"}), (Y, P)),
    "sparse_softmax_cross_entropy": (CLASSES, P),
    "ctc_loss": (np.array([[1, 2], [2, 2], [2, 1]]), STEPS),
}


@pytest.mark.parametrize("name", WEIGHTED)
def test_a_weight_of_zero_hides_nan_from_the_loss_and_its_gradient(name):
    labels, predictions = WEIGHTED[name]
    run = jax.jit(jax.value_and_grad(lambda p, y, w: getattr(loss, name)(y, p, weights=w)))
    weights = np.float32([[1], [2], [0]])
    bad_labels, bad_predictions = labels.copy(), predictions.copy()
    bad_labels[2], bad_predictions[2] = np.nan if labels is Y else -1, np.nan

    value, slopes = run(bad_predictions, bad_labels, weights)
    assert value == pytest.approx(run(predictions, labels, weights)[0])
    assert np.isfinite(slopes).all()
    assert not slopes[2].any()
    assert np.isnan(run(bad_predictions, bad_labels, weights + 1)[0])

    value, slopes = run(predictions, labels, 0 * weights)
    assert value == 0
    assert not slopes.any()


@pytest.mark.parametrize(
    ("function", "labels", "predictions", "expected"),
    [
        (loss.log_loss, [0, 1], [0, 1], 0),
        (loss.log_loss, [1, 0], [0, 1], 126 * np.log(2)),
        (loss.sigmoid_cross_entropy, [0, 1], [1e4, 1e4], 5e3),
        (loss.softmax_cross_entropy, [0, 1, 0], [1e4, 0, -np.inf], 1e4),
        (lambda y, p: loss.log_poisson(y, p, full=True), [0], [0], 1),
    ],
)
def test_extremes_stay_finite(function, labels, predictions, expected):
    run = jax.jit(jax.value_and_grad(function, 1))
    value, slopes = run(np.array(labels), jnp.float32(predictions))
    assert value == pytest.approx(expected)
    assert np.isfinite(slopes).all()


def test_long_sequences_keep_ctc_and_two_derivatives_finite():
    def slopes(logits):
        return jax.grad(loss.ctc_loss, 1)(np.tile([[1, 2]], 40), logits)

    logits = jnp.asarray(10 * normal(1, 300, 3), jnp.float32)
    assert np.isfinite(jax.jit(lambda z: jax.jvp(slopes, (z,), (z,)))(logits)).all()


def test_means_do_not_overflow_float16():
    ones = np.ones(100_000, np.float16)
    assert_allclose(loss.mean_squared_error(0 * ones, ones), np.float16(1), strict=True)


def test_a_wrong_class_gives_nan_where_it_cannot_raise():
    assert np.isnan(jax.jit(loss.sparse_softmax_cross_entropy)(CLASSES - 1, P))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: loss.mean_squared_error(Y[0], P[:, :1]), ShapeError, "shape of the predictions"),
        (lambda: loss.mean_squared_error(Y, P, np.ones(3)), ShapeError, r"shape \(3, 3\)"),
        (lambda: loss.softmax_cross_entropy(Y, P, Y), ShapeError, r"`weights` .*shape \(3,\)"),
        (lambda: loss.cosine_distance(Y, P, axis=2), ShapeError, "axis 2"),
        (lambda: loss.huber_loss(Y, P, reduction="avg"), ConfigError, "`reduction` of loss.huber"),
        (lambda: loss.huber_loss(Y, P, delta=0), ConfigError, "`delta`"),
        (lambda: loss.sigmoid_cross_entropy(Y, P, label_smoothing=2), ConfigError, "from 0 to 1"),
        (lambda: loss.hinge_loss(2 * Y - 1, P), DataError, "For -1, write 0"),
        (lambda: loss.log_loss(Y, P - 1), DataError, "use loss.sigmoid_cross_entropy"),
        (lambda: loss.log_poisson(-Y, P), DataError, "counts"),
        (lambda: loss.mean_pairwise_squared_error(Y[0], P[0]), ShapeError, "two values"),
        (lambda: loss.sparse_softmax_cross_entropy(Y, P), ShapeError, "one-hot"),
        (lambda: loss.sparse_softmax_cross_entropy(P, CLASSES), ShapeError, "labels come first"),
        (lambda: loss.sparse_softmax_cross_entropy(CLASSES + 1, P), DataError, "from 0 to 2"),
        (lambda: loss.sparse_softmax_cross_entropy(CLASSES / 2, P), DataError, "whole number"),
        (lambda: loss.ctc_loss([[1, 0]], STEPS[:1]), DataError, "pass `label_lengths`"),
        (lambda: loss.ctc_loss([[1, 1, 1]], STEPS[:1]), DataError, "too few steps"),
        (lambda: loss.ctc_loss([[1]], STEPS[:1], [1], [5]), DataError, "`logit_lengths` .*0 to 4"),
        (lambda: loss.ctc_loss([[1]], STEPS[:1], blank=3), ConfigError, "`blank`"),
    ],
)
def test_mistakes_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
