"""What is recorded, against NumPy."""

import base64
import copy
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import (
    ConfigError,
    DataSet,
    MultiLayerNetwork,
    NumericalError,
    SameDiff,
    nn,
    ops,
    train,
    ui,
)
from tests.networks import MASKED, NETWORKS, data_for
from tests.ui.parts import DATA, X, Y, mlp, node, overview, stored_scores, summaries


def check(track, values):
    """The first sample of a track describes `values`."""
    values = np.ravel(values)
    expected = {
        "magnitude": abs(values).mean(),
        "mean": values.mean(),
        "deviation": values.std(),
        "low": values.min(),
        "high": values.max(),
    }
    assert {name: track[name][0] for name in expected} == pytest.approx(expected, 1e-3, 1e-6)
    counts = np.histogram(values, 32)[0]
    assert sum(track["counts"][0]) == values.size
    assert abs(track["counts"][0] - counts).sum() <= 2  # One may round across a bin's edge.


def test_a_sample_is_of_the_step_as_worked_out_by_hand(path):
    net = mlp(0.1)
    w0, b0, w1, b1 = (np.float64(net.param_table[key]) for key in ("0_W", "0_b", "1_W", "1_b"))
    x, y = X[:50], Y[:50]
    net.fit(DataSet(x, y), listeners=[ui.StatsListener(path)])

    hidden = np.maximum(x @ w0 + b0, 0)
    odds = np.exp(hidden @ w1 + b1)
    output = odds / odds.sum(1, keepdims=True)
    gradient = x.T @ ((output - y) @ w1.T * (hidden > 0)) / len(x)
    first = node(path, "0")
    check(first["W", "parameters"], w0)
    check(first["W", "gradients"], gradient)
    check(first["W", "updates"], -0.1 * gradient)
    check(first["", "activations"], hidden)
    check(node(path, "1")["", "activations"], output)
    ratio = 0.1 * abs(gradient).mean() / abs(w0).mean()
    assert first["W", "updates"]["ratio"] == [pytest.approx(ratio, 1e-3)]
    assert first["W", "updates"]["rate"] == [pytest.approx(0.1)]


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_network_in_half_precision_is_recorded(dtype, path):
    net = mlp().astype(dtype)
    unwatched, before = copy.deepcopy(net), np.float64(net.param_table["0_W"])
    data = DataSet(X[:50], Y[:50])
    history = net.fit(data, listeners=[ui.StatsListener(path, validation=data)])
    unwatched.fit(data)
    assert_array_equal(net.params(), unwatched.params())
    assert stored_scores(path) == history.scores
    first = node(path, "0")
    check(first["W", "parameters"], before)
    check(first["W", "updates"], np.float64(net.param_table["0_W"]) - before)
    check(first["", "activations"], np.maximum(X[:50] @ before, 0))
    points = {x["name"]: x for x in overview(path)["points"]}
    assert points["validation score"]["y"][0] == pytest.approx(history.scores[0], 1e-2)


def test_scores_validation_and_figures_of_ones_own(path):
    net = mlp()
    listener = ui.StatsListener(path, 3, name="first", validation=DATA)
    start = net.score(DATA)
    history = net.fit(X, Y, epochs=2, listeners=[listener])
    listener.add({"F1": 0.5, "broken": float("nan")}, 8)

    run = overview(path)
    points = {x["name"]: x for x in run["points"]}
    assert (run["name"], run["state"], run["iteration"], run["epoch"]) == (
        "first",
        "finished",
        8,
        2,
    )
    assert stored_scores(path) == history.scores
    assert run["sampled"] == [0, 3, 6]
    assert points["validation score"]["x"] == [0, 4, 8]
    assert points["validation score"]["y"][::2] == pytest.approx([start, net.score(DATA)])
    accuracy = (net.output(X).argmax(1) == Y.argmax(1)).mean()
    assert points["validation accuracy"]["y"][-1] == pytest.approx(accuracy)
    assert (points["F1"]["y"], points["broken"]["y"]) == ([0.5], [None])
    speeds = [points[f"{x} per second"]["y"][0] for x in ("examples", "iterations")]
    assert speeds[0] == pytest.approx(32 * speeds[1], 1e-5)


def test_later_fits_of_a_model_are_one_run_and_compile_nothing(path, no_compiling):
    net, listener = mlp(), ui.StatsListener(path, 2)
    scores = net.fit(X, Y, listeners=[listener]).scores
    with no_compiling():
        net.updater = train.Sgd(0.05)
        scores += net.fit(X, Y, listeners=[listener]).scores
    assert len(summaries(path)) == 1
    assert stored_scores(path) == scores
    assert node(path, "0")["W", "updates"]["rate"] == pytest.approx([0.1, 0.1, 0.05, 0.05])
    mlp().fit(X, Y, listeners=[listener])
    assert [run["iteration"] for run in summaries(path)] == [4, 8]


@pytest.mark.thorough
def test_recording_changes_no_bit_and_sees_the_steps_own_dropout(path):
    layers = [nn.Dense(6, activation="tanh"), nn.Dropout(rate=0.5), nn.Output(3)]
    updater = train.Sgd(train.StepSchedule(0.4, 0.5, 2))
    net = MultiLayerNetwork(nn.VectorInput(4), layers, updater=updater, seed=3)
    twin = copy.deepcopy(net)
    history = net.fit(X, Y, listeners=[ui.StatsListener(path, 1)])
    assert history == twin.fit(X, Y)
    assert_array_equal(net.params(), twin.params())
    first, rates = node(path, "0"), np.array([0.4, 0.4, 0.2, 0.2])
    assert_allclose(first["W", "updates"]["rate"], rates, 1e-6)
    gradients = first["W", "gradients"]["magnitude"]
    assert_allclose(first["W", "updates"]["magnitude"], rates * gradients, 1e-3)


@pytest.mark.thorough
def test_a_graph_has_its_ops_variables_and_pictures(path):
    images = np.random.default_rng(0).normal(size=(3, 2, 5, 7)).astype("float32")
    sd = SameDiff(seed=0)
    x, w = (
        sd.placeholder("x", (None, 2, 5, 7)),
        sd.var("w", np.float32([[[[2, -1, 1], [1, 1, -3]]]])),
    )
    out = ops.nn.relu(ops.cnn.conv2d(x, w).rename("conv")).rename("out")
    (out**2).mean().rename("loss").mark_as_loss()
    kernel = w.value[0, 0]
    listeners = [ui.StatsListener(path)]
    sd.fit(DataSet(images), features=["x"], updater=train.Sgd(0.1), listeners=listeners)

    nodes = overview(path)["nodes"]
    sources = {x["name"]: [nodes[n]["name"] for n in x["sources"]] for x in nodes}
    assert (sources["conv"], sources["out"]) == (["x", "w"], ["conv"])
    expected = np.maximum(np.einsum("nchw,co->nohw", images, kernel), 0)
    check(node(path, "out")["", "activations"], expected)
    gradient = np.einsum("nchw,nohw->co", images, 2 * expected / expected.size)
    check(node(path, "w")["", "gradients"], gradient)
    pixels = np.frombuffer(base64.b64decode(node(path, "out")["pictures"]["pixels"]), np.uint8)
    brightest = expected[0].max((1, 2), keepdims=True)
    assert_allclose(pixels.reshape(3, 5, 7), 255 * expected[0] / brightest, atol=0.51)


@pytest.mark.thorough
def test_masked_steps_are_left_out_and_pieces_go_on_from_their_state(path):
    layers = [nn.SimpleRnn(3, activation="tanh"), nn.RnnOutput(2)]
    net = MultiLayerNetwork(nn.SequenceInput(2), layers, updater=train.Sgd(0.0), tbptt=2, seed=0)
    x = np.random.default_rng(0).normal(size=(2, 2, 4)).astype("float32")
    mask = np.float32([[1, 1, 1, 1], [1, 1, 1, 0]])
    data = DataSet(x, np.zeros((2, 4), int), features_mask=mask, labels_mask=mask)
    net.fit(data, listeners=[ui.StatsListener(path, 1)])

    table, states = net.param_table, [np.zeros((2, 3))]
    for step in range(4):
        states.append(np.tanh(x[..., step] @ table["0_W"] + states[-1] @ table["0_RW"]))
    second_piece = {name: x[1:] for name, x in node(path, "0")["", "activations"].items()}
    check(second_piece, np.concatenate([states[3], states[4][:1]]))


@pytest.mark.thorough
def test_pretraining_is_a_run_of_its_own(path):
    net = MultiLayerNetwork(nn.VectorInput(4), [nn.AutoEncoder(3), nn.Output(3)], seed=0)
    weights = net.param_table["0_W"]
    net.pretrain(X > 0, listeners=[ui.StatsListener(path, name="deep", validation=DATA)])
    assert summaries(path)[0]["name"] == "deep, pretraining 0"
    check(node(path, "0")["W", "parameters"], weights)
    assert node(path, "1")["tracks"] == []


def test_how_a_fit_ended_is_recorded(path):
    class Interrupt(train.Listener):
        def on_iteration(self, model, iteration):
            if iteration.number == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mlp().fit(X, Y, listeners=[ui.StatsListener(path), Interrupt()])
    assert (summaries(path)[0]["state"], len(stored_scores(path))) == ("interrupted", 3)

    with pytest.raises(NumericalError) as error:
        mlp(1e30).fit(X, Y, listeners=[ui.StatsListener(path)])
    assert overview(path)["findings"][0]["text"] == f"NumericalError: {error.value}"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": 0}, "`every` of StatsListener"),
        ({"name": 5}, "`name` of StatsListener"),
        ({"validation": (X, Y)}, "Put arrays in a DataSet"),
        ({"validation": iter([DATA])}, "can be read again"),
        ({"validate_every": 5}, "Pass `validation` too"),
    ],
)
def test_bad_settings_are_named_before_a_file_is_made(path, options, message):
    with pytest.raises(ConfigError, match=message):
        ui.StatsListener(path, **options)
    assert not path.exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", NETWORKS)
def test_every_kind_of_network_is_recorded(name, path):
    net = NETWORKS[name]("float32")
    with warnings.catch_warnings(action="ignore"):  # Of DL4J's traps with masks
        data = data_for(net, name, masked=name in MASKED)
        before = dict(net.param_table)
        history = net.fit(data, listeners=[ui.StatsListener(path, 1)])
    assert stored_scores(path) == history.scores
    for layer in overview(path)["nodes"]:
        tracks = node(path, layer["name"])
        for array in layer["arrays"]:
            expected = abs(before[f"{layer['name']}_{array}"]).mean()
            assert tracks[array, "parameters"]["magnitude"][0] == pytest.approx(expected, 1e-4)
