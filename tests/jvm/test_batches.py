"""Merging, folds and VGG's means, beside real DL4J."""

import numpy as np
from numpy.testing import assert_allclose

import samediff
from samediff import DataSet, data

RNG = np.random.default_rng(0)


def assert_dl4j_gives(dl4j, task, arrays, ours):
    theirs = dl4j.ask("Batches", task=task, arrays=arrays)["results"]
    for x, y in zip(ours, theirs, strict=True):
        assert x.shape == y.shape
        assert_allclose(x, y, atol=1e-4)


def test_merging_sequences(dl4j):
    arrays = [RNG.random((rows, 3, steps), "float32") for rows, steps in [(2, 4), (1, 6), (3, 2)]]
    merged = DataSet.merge((x, x) for x in arrays)
    ours = merged.features, merged.features_mask, merged.labels_mask
    assert_dl4j_gives(dl4j, "merge", arrays, ours)


def test_folds(dl4j):
    rows = RNG.random((11, 2), "float32")
    ours = [part.features for fold in DataSet(rows).folds(3) for part in fold]
    assert_dl4j_gives(dl4j, "folds", [rows], ours)


def test_vgg_needs_no_fit_and_survives_saving(dl4j, tmp_path):
    images = RNG.integers(256, size=(2, 3, 4, 5)).astype("float32")
    samediff.save(scaler := data.VGG16Scaler().fit(images), tmp_path / "vgg.bin")
    for each in (scaler, samediff.load(tmp_path / "vgg.bin")):
        assert_dl4j_gives(dl4j, "vgg", [images], [each.transform(images)])
    assert_allclose(scaler.revert(scaler.transform(images)), images, atol=1e-4)
    turned = data.VGG16Scaler(channel_order="rgb", channels_last=True).transform(
        images[:, ::-1].swapaxes(1, 3)
    )
    assert_allclose(turned.swapaxes(1, 3)[:, ::-1], scaler.transform(images))
