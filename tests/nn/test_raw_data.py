"""Column names, normalizers, class names, and settings that are assigned later."""

import io

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ConfigError, DataSet, MultiLayerNetwork, nn, train
from samediff.data import Standardizer


def identity(**settings):
    net = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(2, bias=False, **settings)])
    net.param_table["0_W"] = np.eye(2)
    return net


@pytest.mark.parametrize("suffix", [".samediff", ".zip"])
def test_integer_classes_stay_integers(suffix, tmp_path):
    net = identity()
    net.class_names = np.array([10, 20])
    net.save(tmp_path / f"model{suffix}")
    assert samediff.load(tmp_path / f"model{suffix}").predict([[0, 1], [1, 0]]).tolist() == [20, 10]


def test_several_sigmoid_outputs_are_each_decided():
    assert identity(loss="xent").predict([[1, 2], [-1, -2]]).tolist() == [[1, 1], [0, 0]]
    measured = identity(loss="xent").evaluate([[1, 2], [-1, -2]], [[1, 1], [0, 1]])
    assert [measured.accuracy(column) for column in (0, 1)] == [1, 0.5]


def test_every_method_finds_a_frames_columns_by_name():
    net, frame = identity(loss="mse"), pl.DataFrame({"1": [5.0], "0": [3.0]})
    net.feature_names = [0, 1]
    assert net.output(frame).tolist() == net.predict(frame).tolist() == [[3, 5]]
    assert net.score(frame, [[3, 5]]) == net.evaluate(frame, [[3, 5]]).mse() == 0
    assert net.fit(frame, [[3, 5]]).scores == [0]


@pytest.mark.parametrize("fitted_flat", [False, True])
def test_predict_takes_images_flat_or_not_whatever_the_normalizer_saw(fitted_flat):
    net = MultiLayerNetwork(nn.ImageInput(1, 2, 1), [nn.Output(1, loss="mse", bias=False)])
    net.set_params([1, 1])
    rows = np.array([[1.0, 1.0], [5.0, 5.0]])
    images = rows.reshape(2, 1, 1, 2)
    net.normalizer = Standardizer().fit(rows if fitted_flat else images)
    assert net.predict(rows).tolist() == net.predict(images).tolist() == [[-2], [2]]


def test_large_labels_keep_their_digits_and_tiny_features_are_warned_of():
    net, x = identity(loss="mse"), np.array([[-1.0, -1.0], [1.0, 1.0]])
    net.normalizer = Standardizer(labels=True).fit(DataSet(x, x + 1.7e9))
    assert_allclose(net.predict(x) - 1.7e9, x)
    with pytest.warns(UserWarning, match="Column 0 of the features varies by only 1e-09"):
        Standardizer().fit(x * 1e-9)


def test_an_assigned_setting_reaches_every_layer_of_a_loaded_zip(tmp_path):
    identity(loss="l2", updater=train.Nesterovs(0.25, momentum=0.5)).save(tmp_path / "model.zip")
    net, data = samediff.load(tmp_path / "model.zip"), DataSet([[1.0, 0.0]], [[0.0, 0.0]])
    assert net.updater == train.Nesterovs(0.25, momentum=0.5)
    net.fit(data)  # The gradient is 2, so the velocity becomes -0.5 and the weight 0.25.
    net.updater = train.Nesterovs(0, momentum=0.5)
    net.fit(data)
    assert net.params().tolist() == [0.125, 0, 0, 1]
    net.updater, net.l2 = train.Sgd(0.5), 1
    net.fit(data)
    assert (net.params().tolist(), net.iteration) == ([-0.0625, 0, 0, 0.5], 3)


def test_an_assigned_setting_reaches_a_wrapped_layer():
    inner = nn.LastTimeStep(nn.SimpleRnn(1, updater=train.Adam()))
    net = MultiLayerNetwork(nn.SequenceInput(1), [nn.Bidirectional(inner), nn.Output(2)])
    net.updater = train.Sgd()
    assert net.updater_state().size == 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net: setattr(net, "normalizer", "standardize"), "must be a samediff.data"),
        (lambda net: setattr(net, "normalizer", Standardizer()), "channels_last=True"),
        (lambda net: setattr(net, "feature_names", ["a", "b"]), "takes 12 features"),
        (lambda net: setattr(net, "updater", "adam"), "must be an updater"),
        (lambda net: net.save(io.BytesIO()), "path of a file"),
        (lambda net: nn.Dropout(0.5), "by its name.*keep, name, rate"),
        (lambda net: nn.Dense(3, activaton="relu"), "Did you mean 'activation'"),
    ],
)
def test_mistakes(mistake, message):
    net = MultiLayerNetwork(nn.ImageInput(2, 2, 3, channels_last=True), [nn.Output(2)])
    with pytest.raises(ConfigError, match=message):
        mistake(net)


def test_a_missing_file_is_pythons_error_too(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        samediff.load(tmp_path / "absent.zip")
    assert isinstance(caught.value, samediff.FileError)
