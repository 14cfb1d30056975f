"""What holds for every layer. tests/jvm compares the same networks with DL4J."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataSet, MultiLayerNetwork, nn, train
from samediff.nn.layers.base import Builtin
from tests.networks import NETWORKS, data_for, perturbed

VARIED = ["updater_blocks", "cnn", "residual_channels_last", "tagger", "sequences_max", "xent"]


def test_the_shared_networks_have_every_layer():
    used = {type(x) for build in NETWORKS.values() for x in build("float32").layers.values()}
    exported = (getattr(nn, name) for name in nn.__all__)
    assert used == {x for x in exported if isinstance(x, type) and issubclass(x, Builtin)}


@pytest.mark.parametrize(
    ("name", "training"), [(name, True) for name in VARIED] + [("updater_blocks", False)]
)
def test_the_gradient_is_the_slope_of_the_score(name, training):
    net = perturbed(name)
    data, start, step = data_for(net, masked=True), net.params(), 1e-6
    gradient = net.gradient(data, training=training)
    for direction in np.random.default_rng(0).normal(size=(5, net.num_params)):
        scores = []
        for sign in (1, -1):
            net.set_params(start + sign * step * direction)
            scores.append(net.score(data, training=training))
        assert gradient @ direction == pytest.approx((scores[0] - scores[1]) / (2 * step), rel=1e-5)


@pytest.mark.parametrize("name", ["tagger", "sequences_max", "sequences_channels_last"])
def test_padding_changes_neither_score_nor_gradient(name):
    net = perturbed(name)
    data = data_for(net, masked=True)
    live = np.expand_dims(data.features_mask[0], 2 if "last" in name else 1)
    other = DataSet(
        [np.where(live, x, 99) for x in data.features],
        [np.where(live, y, np.nan) if y.ndim == 3 else y for y in data.labels],
        data.features_mask,
        data.labels_mask,
    )
    assert_allclose(net.gradient(other), net.gradient(data), atol=1e-12)
    assert net.score(other) == pytest.approx(net.score(data), rel=1e-12)


@pytest.mark.parametrize(
    ("init", "variance", "uniform"),
    [
        ("xavier", 2 / 500, False),
        ("xavier_uniform", 2 / 500, True),
        ("relu", 2 / 400, False),
        ("relu_uniform", 2 / 400, True),
        ("normal", 1 / 400, False),
        ("uniform", 1 / 1200, True),
    ],
)
def test_initializers_have_dl4js_distributions(init, variance, uniform):
    net = MultiLayerNetwork(nn.VectorInput(400), [nn.Dense(100)], weight_init=init, seed=0)
    weights = net.param_table["0_W"]
    assert weights.var() == pytest.approx(variance, rel=0.03)
    assert (abs(weights).max() <= np.sqrt(3 * variance) + 1e-6) == uniform
    assert not net.param_table["0_b"].any()


@pytest.mark.parametrize("case", ["LenetMnist", "RnnCsvSequenceClassification1"])
def test_first_parameters_are_spread_like_those_that_dl4j_drew(fixtures, case):
    theirs = samediff.load(fixtures / "replay" / case / "Model_RANDOM_INIT_UNTRAINED.zip")
    ours = MultiLayerNetwork(theirs.inputs["input"], theirs.layers.values(), seed=0)
    for key, expected in theirs.param_table.items():
        if key.endswith("_b"):
            assert_array_equal(ours.param_table[key], expected)
        else:
            noise = 4 / np.sqrt(expected.size)
            assert ours.param_table[key].std() == pytest.approx(expected.std(), rel=noise)


@pytest.mark.parametrize("inside", [False, True])
def test_dropout_acts_in_training_alone_and_draws_anew_each_step(inside):
    dropout = nn.Dropout(rate=0.25)
    head = nn.Output(1, loss="l1", bias=False, dropout=dropout if inside else None)
    layers = [head] if inside else [dropout, head]
    net = MultiLayerNetwork(nn.VectorInput(4000), layers, updater=train.Sgd(0), seed=0)
    net.set_params(np.ones(4000))
    data = DataSet(np.ones((1, 4000)), [[0.0]])  # The gradient is the input that the layer sees.
    assert_array_equal(net.gradient(data), 1)

    first = net.gradient(data, training=True)
    assert_allclose(np.unique(first), [0, 1 / 0.75], rtol=1e-6)
    assert np.mean(first == 0) == pytest.approx(0.25, abs=0.02)
    assert net.fit(data).scores == pytest.approx([first.sum()])
    assert np.mean(net.gradient(data, training=True) != first) == pytest.approx(0.375, abs=0.03)


def test_a_dead_channel_does_not_stop_batch_norm():
    net = MultiLayerNetwork(nn.VectorInput(1), [nn.BatchNorm(decay=0, log_std=True), nn.Output(2)])
    net.fit(DataSet(np.ones((4, 1)), [0, 1, 0, 1]), epochs=3)
    assert np.isfinite(net.params()).all()
