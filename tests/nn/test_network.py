import copy
import pickle

import jax
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import DataError, DataSet, MultiLayerNetwork, SameDiffError, ShapeError, nn, train
from samediff.data import Standardizer
from samediff.nn import padding
from tests.networks import data_for, perturbed

X = np.random.default_rng(0).normal(size=(6, 4))


def linear(head=None, **settings):
    return MultiLayerNetwork(nn.VectorInput(4), [head or nn.Output(3)], seed=0, **settings)


def test_lenets_sizes_are_inferred():
    convolutions = [nn.Conv2D(20, 5), nn.MaxPool2D(2), nn.Conv2D(50, 5), nn.MaxPool2D(2)]
    net = MultiLayerNetwork(nn.ImageInput(28, 28, 1), [*convolutions, nn.Dense(500), nn.Output(10)])
    assert net.num_params == 431_080  # As DL4J counts them.
    assert list(net.param_table)[:2] == ["0_b", "0_W"]
    assert net.param_table["2_W"].shape == (50, 20, 5, 5)
    assert all(text in net.summary() for text in ("(batch, 50, 4, 4)", "800x500", "431,080"))


def test_the_seed_fixes_the_first_weights_and_is_random_by_default():
    def weights(seed):
        return MultiLayerNetwork(nn.VectorInput(4), [nn.Output(3)], seed=seed).params().tolist()

    assert weights(5) == weights(5) != weights(6)
    assert weights(None) != weights(None)


def test_arrays_out_are_writable_copies():
    net = linear()
    before = net.params()
    for array in (net.params(), net.param_table["0_W"], net.output(X), net.gradient(X, [0] * 6)):
        array[...] = 7
    assert_array_equal(net.params(), before)
    net.set_params(given := np.zeros(15, np.float32))
    given += 1
    assert not net.params().any()


def test_the_table_and_the_flat_vector_are_one():
    net = linear()
    net.set_params(np.arange(15))
    assert net.param_table["0_W"][1].tolist() == [1, 5, 9]  # DL4J stores it column by column.
    net.param_table["0_b"] = [[-1, -2, -3]]
    assert net.params()[-3:].tolist() == [-1, -2, -3]
    assert "0_c" not in net.param_table
    with pytest.raises(SameDiffError, match=r"no parameter '0_w'.*0_W"):
        net.param_table["0_w"]
    with pytest.raises(ShapeError, match=r"'0_W' has the shape \(4, 3\), but got \(3, 4\)"):
        net.param_table["0_W"] = np.zeros((3, 4))
    with pytest.raises(ShapeError, match="15 values"):
        net.set_params(np.zeros(14))


def test_a_network_given_anothers_state_trains_like_it():
    first, second = (linear(updater=train.Nesterovs(0.1)) for _ in range(2))
    data = DataSet(X, [0, 1, 2] * 2)
    first.fit(data, epochs=2)
    second.set_params(first.params())
    second.set_updater_state(first.updater_state())
    assert second.fit(data, epochs=3).scores == first.fit(data, epochs=3).scores


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, jax.numpy.asarray, pl.DataFrame, OnlyDlpack, np.asfortranarray]
)
def test_features_may_come_from_any_library(convert):
    net = linear(nn.Dense(3))
    assert_allclose(net.output(convert(X)), X @ net.param_table["0_W"], atol=1e-5)


def test_every_form_of_class_labels_gives_the_cross_entropy():
    net, classes = linear(dtype="float64"), np.array([0, 2, 1, 1, 0, 2])
    expected = -np.log(net.output(X)[range(6), classes]).mean()
    one_hot = np.eye(3)[classes]
    forms = [classes, classes[:, None], classes * 1.0, list(classes), classes.astype(np.uint8)]
    for labels in [*forms, one_hot, one_hot.astype(np.int32), one_hot > 0]:
        assert net.score(X, labels) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", ["tagger", "tagger_channels_last"])
def test_per_step_indices_may_be_anything_under_the_mask(name):
    net = perturbed(name)
    data = data_for(net, masked=True)
    (mask,), axis = data.labels_mask, 2 if "last" in name else 1
    indices = np.where(mask, data.labels[0].argmax(axis), -1)
    sparse = DataSet(data.features, indices, mask, mask)
    assert net.score(sparse) == pytest.approx(net.score(data), rel=1e-12)
    right = net.predict(data) == indices
    assert net.evaluate(sparse).accuracy == net.evaluate(data).accuracy == right[mask].mean()


def test_many_examples_are_run_in_parts(monkeypatch):
    monkeypatch.setattr(padding, "_ACTIVATIONS_AT_A_TIME", 12)
    net = linear(nn.Dense(3))
    assert_allclose(net.output(X), X @ net.param_table["0_W"], atol=1e-5)
    assert net.output(X[:0]).shape == (0, 3)


def test_predict_goes_from_raw_columns_to_names():
    net = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(1, loss="xent")])
    net.set_params([1, 0, 0])  # Positive where the first feature is above its mean.
    net.normalizer = Standardizer().fit([[10, 0], [20, 5]])
    assert net.predict([[14, 0], [16, 0]]).tolist() == [0, 1]
    net.class_names, net.feature_names = ["low", "high"], ["a", "b"]
    assert net.predict(pl.DataFrame({"b": [99, 0], "a": [14, 16]})).tolist() == ["low", "high"]
    with pytest.raises(DataError, match="model needs: 'a'"):
        net.predict(pl.DataFrame({"b": [1]}))
    with pytest.raises(DataError, match="NaN for example 1"):
        net.predict([[1, 1], [np.nan, 1]])


def test_evaluate_takes_batches_and_gives_a_result_for_each_output():
    net = perturbed("residual")
    data = data_for(net)
    classes, values = net.evaluate([data[:2], data[2:]])
    outputs = net.output(*data.features)
    assert classes.accuracy == np.mean(outputs[0].argmax(1) == data.labels[0].argmax(1))
    assert values.mse() == pytest.approx(np.mean((outputs[1] - data.labels[1]) ** 2))


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda net: pickle.loads(pickle.dumps(net)),
        lambda net: net.astype(np.float64),
    ],
    ids=["deepcopy", "pickle", "astype"],
)
def test_a_copy_goes_its_own_way(duplicate):
    net, data = linear(), DataSet(X, [0, 1, 2] * 2)
    net.fit(data, batch_size=3)
    twin, before = duplicate(net), net.params()
    assert (type(twin), twin.iteration, twin.epoch) == (MultiLayerNetwork, 2, 1)
    scores = twin.fit(data, epochs=3).scores
    assert_array_equal(net.params(), before)
    assert_allclose(net.fit(data, epochs=3).scores, scores, rtol=1e-5)


def test_the_callers_x64_setting_changes_nothing():
    def trained():
        net = MultiLayerNetwork(nn.VectorInput(4), [nn.Dropout(rate=0.5), nn.Output(3)], seed=0)
        net.fit(X, [0, 1, 2] * 2)
        return net.output(X)

    with jax.enable_x64():
        under_x64 = trained()
    assert_array_equal(under_x64, trained(), strict=True)
