"""What tests/jvm/test_saved_files.py cannot ask DL4J: layouts, mistakes, and use by a network."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ComputationGraph, ConfigError, DataError, DataSet, ShapeError, nn
from samediff.data import (
    HybridNormalizer,
    ImageScaler,
    MinMaxScaler,
    MultiMinMaxScaler,
    MultiStandardizer,
    Standardizer,
)

RNG = np.random.default_rng(0)
ROWS, IMAGES = RNG.normal(50, 9, (7, 3)), RNG.integers(256, size=(7, 2, 2, 3)).astype(float)
PRICES, CLASSES = RNG.normal(-20, 4, (7, 1)), np.eye(2)[RNG.integers(2, size=7)]
DATA = DataSet([ROWS, IMAGES], [PRICES, CLASSES])


@pytest.fixture(scope="module")
def net():
    return ComputationGraph(
        {"rows": nn.VectorInput(3), "images": nn.ImageInput(2, 2, 3, channels_last=True)},
        {"price": (nn.Output(1, loss="mse"), "rows"), "class": (nn.Output(2), "images")},
        ["price", "class"],
        seed=0,
    )


def test_min_max_is_scikit_learns():
    preprocessing = pytest.importorskip("sklearn.preprocessing")
    scaler = MinMaxScaler(low=-2, high=3, channels_last=True).fit(IMAGES[:4])
    theirs = preprocessing.MinMaxScaler((-2, 3)).fit(IMAGES[:4].reshape(-1, 3))
    expected = theirs.transform(IMAGES.reshape(-1, 3)).reshape(IMAGES.shape)
    assert_allclose(scaler.transform(IMAGES), expected, atol=1e-12)


def test_predict_scales_each_input_and_reverts_each_quantity(net):
    net.normalizer = HybridNormalizer(
        inputs=[Standardizer(), ImageScaler(low=-1)], outputs=[MinMaxScaler()] * 2
    ).fit(DATA)
    prices, chances = net.output((ROWS - ROWS.mean(0)) / ROWS.std(0), IMAGES / 127.5 - 1)
    predicted, classes = net.predict(ROWS, IMAGES)
    assert_allclose(predicted, prices * np.ptp(PRICES) + PRICES.min(), rtol=1e-5)
    assert classes.tolist() == chances.argmax(1).tolist()


@pytest.mark.parametrize("suffix", [".samediff", ".zip"])
@pytest.mark.parametrize(
    "normalizer",
    [
        MultiStandardizer(channels_last=True),
        MultiMinMaxScaler(low=-1, labels=True, channels_last=True),
        HybridNormalizer(inputs=[None, ImageScaler(max_pixel=15)], outputs=[Standardizer()]),
        HybridNormalizer(inputs=[MinMaxScaler(high=3)]),
    ],
    ids=["standardize", "min_max", "image", "hybrid"],
)
def test_both_model_formats_hold_them(net, tmp_path, normalizer, suffix):
    net.normalizer = normalizer.fit(DATA)
    with warnings.catch_warnings(record=True, action="always") as caught:
        net.save(tmp_path / f"model{suffix}")
    dl4j_holds_it = len(normalizer.inputs) == 1
    assert len(caught) == (suffix == ".zip" and not dl4j_holds_it)
    back = samediff.load(tmp_path / f"model{suffix}").normalizer
    assert type(back) is type(normalizer)
    ours, theirs = normalizer.transform(DATA), back.transform(DATA)
    for x, y in zip(ours.features + ours.labels, theirs.features + theirs.labels, strict=True):
        assert_allclose(x, y, atol=1e-5)


def test_mistakes_are_named(net):
    def assign(normalizer):
        net.normalizer = normalizer

    for call, error, message in [
        (lambda: MinMaxScaler(low=1), ConfigError, "`high` of MinMaxScaler .* above `low`"),
        (lambda: ImageScaler(max_pixel=0), ConfigError, "`max_pixel` of ImageScaler"),
        (lambda: HybridNormalizer(outputs=[Standardizer(labels=True)]), ConfigError, "`outputs`"),
        (lambda: MultiStandardizer().transform([ROWS]), ConfigError, "Call its `fit` first"),
        (lambda: MultiStandardizer(labels=True).fit([ROWS]), DataError, "arrays of labels"),
        (lambda: MultiStandardizer().fit(iter([])), DataError, "got no features"),
        (lambda: MultiStandardizer().fit(DATA).transform(ROWS), ShapeError, "2 inputs, but got 1"),
        (lambda: assign(ImageScaler()), ConfigError, "one input. Use a MultiStandardizer"),
        (lambda: assign(MultiStandardizer().fit(ROWS)), ConfigError, "has 2 inputs"),
        (lambda: assign(MultiStandardizer().fit(DATA)), ConfigError, "other layout"),
    ]:
        with pytest.raises(error, match=message):
            call()
