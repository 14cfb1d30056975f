import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff import ConfigError, FormatError
from samediff.data import TimeSeriesGenerator

SERIES = np.arange(60).reshape(30, 2)


def test_every_setting_by_hand():
    settings = {"length": 5, "sampling_rate": 2, "stride": 3, "start_index": 1, "end_index": 9}
    (batch,) = TimeSeriesGenerator(SERIES, np.arange(30), **settings, reverse=True)
    assert batch.labels.tolist() == [6, 9]
    assert batch.features.tolist() == [[[10, 6, 2], [11, 7, 3]], [[16, 12, 8], [17, 13, 9]]]


def test_json_of_keras(fixtures):
    text = (fixtures / "keras-preprocessing" / "timeseries_generator.json").read_text()
    windows = TimeSeriesGenerator.from_json(text)
    first, *_, last = windows
    assert len(windows) == 15
    assert first.features[..., 0].tolist() == [[10, 12, 14, 16, 18], [11, 13, 15, 17, 19]]
    assert (first.labels.tolist(), last.labels.tolist()) == ([[20], [21]], [[48], [49]])


@pytest.mark.exhaustive
def test_the_windows_are_those_of_keras(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    keras = pytest.importorskip("keras.src.legacy.preprocessing.sequence").TimeseriesGenerator
    names = "length", "sampling_rate", "stride", "start_index", "end_index", "reverse"
    for values in itertools.product((1, 5), (1, 2), (1, 3), (0, 2), (None, 20), (False, True)):
        settings = dict(zip(names, values, strict=True), batch_size=4)
        theirs = keras(SERIES, -SERIES, **settings)
        ours = TimeSeriesGenerator(SERIES, -SERIES, **settings, channels_last=True)
        assert len(ours) == len(theirs)
        for index, batch in enumerate(ours):
            assert_array_equal(batch.features, theirs[index][0], strict=True)
            assert_array_equal(batch.labels, theirs[index][1], strict=True)


def test_mistakes_are_named():
    with pytest.raises(ConfigError, match="rows 30 to 29, of 30"):
        TimeSeriesGenerator(SERIES, SERIES, length=30)
    for text in ("generator.json", "[]", '{"config": {"data": "[1]"}}'):
        with pytest.raises(FormatError, match="JSON of a Keras TimeseriesGenerator"):
            TimeSeriesGenerator.from_json(text)
