"""Single layers, by arithmetic. test_contract.py has what holds for all of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataError, DataSet, MultiLayerNetwork, UnsupportedError, nn, train
from tests.networks import data_for, perturbed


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


def running_sum(wrap):
    """A network around one unit that adds up its input."""
    net = MultiLayerNetwork(nn.SequenceInput(1), [wrap(nn.SimpleRnn(1, activation="identity"))])
    net.set_params(np.resize([1, 1, 0], net.num_params))
    return net


def test_the_last_time_step_is_the_last_real_one():
    net, x = running_sum(nn.LastTimeStep), [[[2, 3, 50, 70]], [[2, 3, np.nan, np.inf]]]
    assert net.output(np.array(x), masks=np.array([[1, 1, 0, 0]] * 2)).tolist() == [[5], [5]]
    with pytest.raises(DataError, match=r"\(LastTimeStep\).*mask of example 0 is all 0"):
        net.output(np.array(x), masks=np.zeros((2, 4)))


@pytest.mark.parametrize(
    ("wrap", "expected"),
    [
        (nn.Bidirectional, [[1, 3, 7, 0], [7, 6, 4, 0]]),
        (lambda rnn: nn.LastTimeStep(nn.Bidirectional(rnn)), [7, 4]),
        (lambda rnn: nn.Bidirectional(nn.LastTimeStep(rnn)), [7, 7]),
    ],
)
def test_the_backward_half_starts_at_the_last_real_step(wrap, expected):
    x, mask = np.array([[[1, 2, 4, 100]]]), np.array([[1, 1, 1, 0]])
    assert running_sum(wrap).output(x, masks=mask).tolist() == [expected]


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.MaxPool1D(2), (3 + 7) / 2),
        (nn.AvgPool1D(2, stride=1, padding="causal"), (1 + 2 + 4 + 6) / 4),
        (nn.Upsampling1D(3), 16 / 4),
        (nn.Cropping1D((2, 1)), 5),
        (nn.ZeroPadding1D((4, 0)), 16 / 8),
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_mask_is_resized_with_its_sequence(layer, expected):
    net = MultiLayerNetwork(nn.SequenceInput(1), [layer, nn.GlobalPool("avg")])
    x, mask = np.array([[[1, 3, 5, 7, 90, 90]]]), np.array([[1, 1, 1, 1, 0, 0]])
    assert net.output(x, masks=mask).item() == pytest.approx(expected)
    graph = net.to_samediff(features_mask=True)
    assert graph["1"].eval({"input": x, "input_mask": mask}).item() == pytest.approx(expected)


def test_an_id_past_the_table_stops_prediction_and_training(no_compiling):
    net = MultiLayerNetwork(nn.VectorInput(1), [nn.Embedding(4, 2), nn.Output(2)])
    before, ids = net.params(), np.array([1, 4])
    for run in (lambda: net.output(ids), lambda: net.fit(ids, [0, 1], batch_size=1)):
        with no_compiling(), pytest.raises(DataError, match=r"'0' \(Embedding\).*size 4.*id 4"):
            run()
    assert_array_equal(net.params(), before)


def test_a_masked_id_may_be_anything():
    net = MultiLayerNetwork(nn.SequenceInput(1), [nn.EmbeddingSequence(3, 1)])
    net.set_params([10, 20, 30])
    ids, mask = np.array([[2, 0, -1, np.nan]]), np.array([[1, 1, 0, 0]])
    assert net.output(ids, masks=mask).tolist() == [[[30, 10, 0, 0]]]


def test_a_p_norm_of_zeros_has_a_gradient():
    layers = [nn.Dense(2), nn.GlobalPool("pnorm"), nn.Output(2)]
    net = MultiLayerNetwork(nn.SequenceInput(1), layers)
    assert net.gradient(np.zeros((1, 1, 3)), [0]).tolist() == [0] * 8 + [-0.5, 0.5]


@pytest.mark.parametrize(
    ("kind", "layer", "fans"),
    [
        (nn.SequenceInput(40), nn.Conv1D(60, 3, stride=2), {"W": (120, 90)}),
        (nn.ImageInput(5, 5, 20), nn.Deconv2D(40, 3, stride=2), {"W": (180, 90)}),
        (nn.ImageInput(5, 5, 30), nn.DepthwiseConv2D(3, multiplier=20), {"W": (270, 180)}),
        (
            nn.ImageInput(5, 5, 30),
            nn.SeparableConv2D(10, 3, multiplier=20),
            {"W": (270, 180), "pW": (600, 600)},
        ),
        (nn.VectorInput(1), nn.Embedding(1000, 9), {"W": (1, 9)}),
        (nn.VectorInput(5000), nn.ElementWiseMultiplication(), {"W": (5000, 5000)}),
        (nn.SequenceInput(200), nn.SimpleRnn(80), {"W": (200, 80), "RW": (80, 80)}),
    ],
)
def test_first_weights_have_dl4js_fans(kind, layer, fans):
    table = MultiLayerNetwork(kind, [layer], seed=0).param_table
    for name, both in fans.items():
        assert table[f"0_{name}"].var() == pytest.approx(2 / sum(both), rel=0.08)


VOLUME = nn.VolumeInput(2, 2, 2, 1, channels_last=True)


@pytest.mark.parametrize(
    ("kind", "layer", "message"),
    [
        (nn.SequenceInput(2), nn.MaxPool1D(2, padding="causal"), "causal"),
        (nn.SequenceInput(2), nn.Conv1D(2, 1, activation="softmax"), "softmax on sequences"),
        (nn.SequenceInput(2), nn.Bidirectional(nn.LastTimeStep(nn.LSTM(1))), "LastTimeStep inside"),
        (nn.ImageInput(2, 2, 2), nn.LocalResponseNorm(), "n=5 on only 2 channels"),
        (VOLUME, nn.ZeroPadding3D(), "channels-last volumes"),
        (VOLUME, nn.BatchNorm(), "batch norm on volumes"),
        (VOLUME, nn.AvgPool3D(2, count_padding=True), "count_padding"),
    ],
)
def test_a_zip_refuses_what_dl4j_would_get_wrong(tmp_path, kind, layer, message):
    with pytest.raises(UnsupportedError, match=f"Layer '0'.*{message}"):
        MultiLayerNetwork(kind, [layer]).save(tmp_path / "model.zip")
