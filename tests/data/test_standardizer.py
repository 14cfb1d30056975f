import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, DataError, DataSet, ShapeError
from samediff.data import Standardizer

RNG = np.random.default_rng(0)


def test_a_constant_column_gives_zeros_and_comes_back():
    rows = np.array([[7.0, 1.0], [7.0, 3.0]])
    scaler = Standardizer().fit(rows)
    assert scaler.transform(rows).tolist() == [[0, -1], [0, 1]]
    assert scaler.revert(scaler.transform(rows)).tolist() == rows.tolist() == [[7, 1], [7, 3]]


def test_batches_add_up_to_scikit_learns_result_far_from_zero():
    preprocessing = pytest.importorskip("sklearn.preprocessing")
    x, y = RNG.normal(1e9, 3, (50, 4)), RNG.normal(5, 2, 50)
    data = DataSet(x, y)
    scaler = Standardizer(labels=True).fit(iter([data[:7], data[7:8], data[8:]]))
    scaled = scaler.transform(data)
    assert_allclose(scaled.features, preprocessing.StandardScaler().fit_transform(x), atol=1e-6)
    assert_allclose(scaled.labels, preprocessing.scale(y))
    assert_allclose(scaler.revert_labels(scaled.labels), y)


@pytest.mark.parametrize("channels_last", [False, True])
def test_images_are_pooled_per_channel(channels_last):
    images = RNG.integers(256, size=(5, 3, 4, 2), dtype=np.uint8)
    axes = (0, 1, 2) if channels_last else (0, 2, 3)
    expected = (images - images.mean(axes, keepdims=True)) / images.std(axes, keepdims=True)
    scaled = Standardizer(channels_last=channels_last).fit(images).transform(images)
    assert_allclose(scaled, expected.astype(np.float32), rtol=1e-6, strict=True)


def test_masked_steps_are_left_out_and_become_zero():
    data = DataSet([[[1, 3, np.nan]]], features_mask=[[1, 1, 0]])
    assert Standardizer().fit(data).transform(data).features.tolist() == [[[-1, 1, 0]]]


def test_mistakes_are_named():
    with pytest.raises(ConfigError, match="Call its `fit` first"):
        Standardizer().transform([[1.0]])
    with pytest.raises(DataError, match="Column 1 of the features holds NaN"):
        Standardizer().fit([[1, np.nan]])
    with pytest.raises(DataError, match="got no labels"):
        Standardizer(labels=True).fit([[1.0]])
    with pytest.raises(ShapeError, match="fitted on 2 features per example, but got 3"):
        Standardizer().fit([[1, 2]]).transform([[1, 2, 3]])
