"""Bad input to the image ops, and their corners."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, DataError, ShapeError
from samediff.ops import image
from tests.ops.case import uniform

X, WHOLE = uniform(0, 1, 2, 4, 5, 3), [[0.0, 0.0, 1.0, 1.0]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: image.resize(X, size=4), ConfigError, "`size` must be a tuple"),
        (lambda: image.resize(X, size=(None, None)), ConfigError, "`size` must be"),
        (lambda: image.resize(X, size=(2, 2), method="linear"), ConfigError, "mean 'bilinear'"),
        (lambda: image.resize(X, size=(2, 2), rounding="floor"), ConfigError, "does not go with"),
        (lambda: image.resize(X[0, 0], size=(2, 2)), ShapeError, "2 axes of space"),
        (lambda: image.rgb_to_hsv(X, channels_last=False), ShapeError, "3 channels on axis -3"),
        (lambda: image.adjust_contrast(X, np.ones(3)), ShapeError, "one for each image"),
        (lambda: image.crop_and_resize(X, WHOLE, [2], size=2), DataError, "from 0 to 1"),
        (lambda: image.crop_and_resize(X, WHOLE, [-1], size=2), DataError, "from 0 to 1"),
        (lambda: image.crop_and_resize(X, WHOLE, [0.0], size=2), ShapeError, "integers"),
        (lambda: image.non_max_suppression(WHOLE, [1.0, 2.0]), ShapeError, r"shape \(n,\)"),
        (lambda: image.random_crop(X, 0, shape=(2, 5, 5, 3)), ShapeError, "fit in"),
        (lambda: image.random_crop(X, shape=(2, 2, 2, 3)), ConfigError, "needs a `key`"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_bytes_stay_bytes_only_where_nothing_is_mixed():
    x = np.uint8([[[250], [254]]])
    assert image.resize(x, size=(2, 2), method="nearest").dtype == np.uint8
    assert image.resize(x, size=(1, 1)).dtype == np.float32
    assert image.resize(x, size=(1, 1)).item() == 252


def test_the_whole_box_is_the_whole_image():
    assert_allclose(image.crop_and_resize(X, WHOLE, [1], size=(4, 5)), X[1:])
    assert_allclose(image.crop_and_resize(X, WHOLE, [1], size=1)[0, 0, 0], X[1, 1:3, 2].mean(0))


def test_random_crops_reach_every_place_alike():
    keys = jax.random.split(jax.random.key(0), 1200)
    grid = np.arange(12, dtype="int32").reshape(3, 4)
    corners = jax.vmap(
        lambda key: image.random_crop(jax.numpy.asarray(grid), key, shape=(2, 2))[0, 0]
    )(keys)
    values, counts = np.unique(corners, return_counts=True)
    assert values.tolist() == [0, 1, 2, 4, 5, 6]
    assert_allclose(counts, 200, atol=50)


def test_suppression_of_no_boxes_of_empty_boxes_and_of_nan_scores():
    assert image.non_max_suppression(np.zeros((0, 4)), np.zeros(0)).shape == (0,)
    assert image.non_max_suppression(np.zeros((3, 4)), [0, np.nan, 0]).tolist() == [0, 2]


@pytest.mark.parametrize(
    "function",
    [image.rgb_to_hsv, lambda x: image.adjust_hue(x, 0.1), lambda x: image.adjust_saturation(x, 2)],
)
def test_black_and_grey_have_finite_gradients(function):
    x = np.float32([[0, 0, 0], [0.5, 0.5, 0.5]])
    assert np.isfinite(jax.jit(jax.grad(lambda x: function(x).sum()))(x)).all()
