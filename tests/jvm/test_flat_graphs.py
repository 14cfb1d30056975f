"""`.fb` files in real DL4J: written here and run there, and saved there and run here."""

import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import DataSet, MultiLayerNetwork, SameDiff, nn, ops, train
from samediff.data.dataset import each
from samediff.formats import flat_graph
from tests.networks import data_for, perturbed
from tests.ops.case import normal
from tests.parity import ops as parity

X = normal(4, 3)
thorough = pytest.mark.thorough


@pytest.fixture
def saved(tmp_path):
    def save(sd):
        (path := tmp_path / "ours.fb").write_bytes(flat_graph.to_bytes(sd))
        return path

    return save


def assert_runs_alike(dl4j, path, feeds, expected):
    there = dl4j.ask("Flat", model=str(path), feeds=feeds, outputs=[*expected])["outputs"]
    back = flat_graph.read(path).output(feeds, *expected)
    for name, y in expected.items():
        assert_allclose(there[name], y, rtol=1e-9, atol=1e-12)
        assert_allclose(back[name], y, rtol=1e-9, atol=1e-12)


def trained_by_dl4j(dl4j, path, data, steps):
    parts = {"features": data.features, "labels": data.labels}
    parts |= {"features_masks": data.features_mask, "labels_masks": data.labels_mask}
    arrays = {
        key: [x.astype(float) for x in each(part)] for key, part in parts.items() if each(part)
    }
    dl4j.ask(
        "Flat", model=str(path), steps=steps, save=str(out := path.with_stem("dl4j")), **arrays
    )
    return flat_graph.read(out)


def assert_same_state(theirs, ours):
    assert theirs.iteration == ours.iteration
    for w in (*ours.variables("variable"), *map(ours._variable, ours._graph.updates)):
        assert_allclose(theirs[w.name].value, w.value, rtol=1e-9, atol=1e-10, err_msg=w.name)
    slots = {value.name: state for value, state in theirs._training.progress().slots.items()}
    for value, state in ours._training.progress().slots.items():
        for key, array in state.items():
            assert_allclose(slots[value.name][key], array, rtol=1e-8, atol=1e-10)


@dataclass(frozen=True)
class Gru(nn.Layer):
    """A layer that no zip holds."""

    units: int

    def output_type(self, x):
        return nn.SequenceInput(self.units, steps=x.steps)

    def param_specs(self, x):
        wide = 3 * self.units
        return {"w": nn.Param((x.features, wide)), "rw": nn.Param((self.units, wide))}

    def forward(self, params, x, *, ctx):
        return ops.rnn.gru(x, params["w"], params["rw"])[0]


@dataclass(frozen=True)
class SelfAttention(nn.Layer):
    def output_type(self, x):
        return x

    def param_specs(self, x):
        heads = dict.fromkeys("qkv", nn.Param((2, 2, x.features)))
        return heads | {"o": nn.Param((4, x.features))}

    def forward(self, params, x, *, ctx):
        return ops.nn.multi_head_dot_product_attention(x, x, x, *map(params.get, "qkvo"), ctx.mask)


def network(given, *layers, **settings):
    return MultiLayerNetwork(given, layers, seed=1, dtype="float64", **settings)


NETWORKS = {
    "images": lambda: network(
        nn.ImageInput(6, 5, 2),
        nn.Conv2D(3, kernel=2, padding="same", activation="relu"),
        nn.BatchNorm(),
        nn.MaxPool2D(2),
        nn.Dense(4, activation="elu"),
        nn.Output(3),
        l2=0.01,
        updater=train.Nesterovs(0.1),
    ),
    "masked": lambda: network(
        nn.SequenceInput(3), nn.LSTM(4), SelfAttention(), nn.GlobalPool("max"), nn.Output(2)
    ),
    "gru": lambda: network(nn.SequenceInput(3, steps=3), Gru(2), nn.RnnOutput(2)),
}


@pytest.mark.parametrize(
    "name", ["images", *(pytest.param(n, marks=thorough) for n in ("masked", "gru"))]
)
def test_dl4j_runs_a_network_and_keeps_training_it(dl4j, saved, name):
    net, masked = NETWORKS[name](), name == "masked"
    data = data_for(net, masked=masked)
    sd = net.to_samediff(features_mask=masked, labels_mask=data.labels_mask is not None)
    sd.fit(data)
    feeds = {value.name: x for value, x in sd._wiring.feeds(data).items()}
    expected = sd.output(feeds, *net.outputs, "loss")
    assert_runs_alike(dl4j, path := saved(sd), feeds, expected)
    one = {name: x[:1] for name, x in feeds.items()}
    there = dl4j.ask("Flat", model=str(path), feeds=one, outputs=[*net.outputs])["outputs"]
    assert_allclose(there[net.outputs[0]], expected[net.outputs[0]][:1], rtol=1e-9)
    theirs = trained_by_dl4j(dl4j, path, data, 2)
    sd.fit(data, epochs=2)
    assert_same_state(theirs, sd)


@thorough
def test_sequences_of_any_length_run(dl4j, saved):
    net = network(nn.SequenceInput(3), nn.SimpleRnn(4), Gru(2), nn.RnnOutput(2))
    with pytest.warns(UserWarning, match="a loop .*gru .*state its `steps`"):
        path = saved(net.to_samediff())
    x = normal(2, 3, 4)
    assert_runs_alike(dl4j, path, dict.fromkeys(net.inputs, x), {net.outputs[0]: net.output(x)})


@thorough
def test_dl4j_runs_a_graph_of_layers(dl4j, saved):
    net = perturbed(name := "residual")
    features = each(data_for(net, name).features)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "DL4J can run this")
        path = saved(net.to_samediff())
    expected = dict(zip(net.outputs, each(net.output(*features)), strict=True))
    assert_runs_alike(dl4j, path, dict(zip(net.inputs, features, strict=True)), expected)


def test_dropout_draws_only_in_fit(dl4j, saved):
    sd = SameDiff(dtype="float64")
    x, w = sd.placeholder("x", (None, 2000)), sd.var("w", np.zeros(2000))
    (ops.nn.dropout(x, keep=0.8).rename("y") * w).sum().mark_as_loss()
    data = DataSet(np.ones((1, 2000)), np.ones((1, 1)))
    sd._wiring = sd._wired(features="x", labels=sd.placeholder("unused", (None, 1)))
    sd._training.change(updater=train.Sgd(1.0))
    assert_runs_alike(dl4j, path := saved(sd), {"x": data.features}, {"y": data.features})
    # DL4J seeds the op from the clock, so close steps may draw alike.
    kept = np.array([-0.8 * trained_by_dl4j(dl4j, path, data, 1)["w"].value for _ in range(4)])
    assert_allclose([np.isclose(kept, k).mean() for k in (0, 1)], [0.2, 0.8], atol=0.05)
    assert (kept != kept[0]).any()


def test_branches_and_loops_nest(dl4j, saved):
    sd = SameDiff(dtype="float64")
    x, w = sd.placeholder("x", (None, 3)), sd.var("w", normal(3, 3))

    def turn(n, y):
        _, z = sd.while_loop(lambda k, _: k < n, lambda k, z: (k + 1, z @ w), (0, y))
        return n + 1, sd.cond(n % 2 == 0, lambda: ops.nn.tanh(z), lambda: z + x)

    looped = sd.cond(
        x.sum() > 0, lambda: sd.while_loop(lambda n, _: n < 4, turn, (0, x))[1], lambda: x * 2
    )
    looped.rename("out")
    positive = expected = abs(X)
    for n in range(4):
        z = expected @ np.linalg.matrix_power(w.value, n)
        expected = z + positive if n % 2 else np.tanh(z)
    assert_runs_alike(dl4j, path := saved(sd), {"x": positive}, {"out": expected})
    assert_runs_alike(dl4j, path, {"x": -positive}, {"out": -2 * positive})


UPDATERS = [train.Adam, train.Sgd, train.AMSGrad, train.AdaMax, train.Nadam, train.AdaGrad]
UPDATERS += [train.RmsProp, train.AdaDelta]


@pytest.mark.parametrize(
    "updater", [pytest.param(cls, marks=() if cls is train.Adam else thorough) for cls in UPDATERS]
)
def test_dl4j_takes_over_the_updater(dl4j, saved, updater):
    sd, data = SameDiff(dtype="float64"), DataSet(X, X[:, :2])
    x, y = sd.placeholder("x", (None, 3)), sd.placeholder("y", (None, 2))
    ((x @ sd.var("w", normal(3, 2)) - y) ** 2).mark_as_loss()
    settings = (
        {"updater": updater(0.1), "l1": 0.1}
        if updater is not train.AdaDelta
        else {"updater": updater()}
    )
    sd.fit(
        data,
        features="x",
        labels="y",
        weight_decay=train.WeightDecay(0.1, apply_lr=False),
        **settings,
    )
    theirs = trained_by_dl4j(dl4j, saved(sd), data, 2)
    sd.fit(data, epochs=2)
    assert_same_state(theirs, sd)


@pytest.mark.parametrize("graph", ["branch", "loop", "tensor_array", "conditions"])
def test_dl4js_own_graphs_run_here(dl4j, tmp_path, graph):
    path = tmp_path / "theirs.fb"
    for x in (X, -X):
        request = {"graph": graph, "feeds": {"x": x}, "outputs": ["out"], "save": str(path)}
        expected = dl4j.ask("Flat", model="", **request)["outputs"]["out"]
        assert_allclose(flat_graph.read(path)["out"].eval({"x": x}), expected, rtol=1e-9)


def test_training_that_dl4j_began_goes_on_here(dl4j, tmp_path):
    def after(steps):
        path, arrays = tmp_path / f"{steps}.fb", {"features": [X], "labels": [X[::-1]]}
        dl4j.ask("Flat", model="", graph="trained", steps=steps, save=str(path), **arrays)
        return flat_graph.read(path)

    (sd := after(1)).fit(DataSet(X, X[::-1]), epochs=2)
    assert_same_state(after(3), sd)


def sample(items, name, quick, more):
    """Evenly spread: `quick` of them for `make test`, and `more` for the thorough tests."""
    chosen = items[:: len(items) // (quick + more)]
    marks = [() if k % (1 + more // quick) == 0 else thorough for k in range(len(chosen))]
    return [pytest.param(x, id=name(x), marks=m) for x, m in zip(chosen, marks, strict=True)]


REPEATABLE = [case for case in parity.CASES if not case.check]  # DL4J seeds draws from the clock.


@pytest.mark.parametrize("case", sample(REPEATABLE, lambda case: case.op, 6, 24))
def test_written_ops(dl4j, tmp_path, case):
    assert (result := parity.written(dl4j, case, tmp_path)).outcome != "mismatch", result


@pytest.mark.parametrize("call", sample(parity.all_calls(), lambda call: call[0], 10, 30))
def test_read_ops(dl4j, tmp_path, call):
    assert (result := parity.read(dl4j, call, tmp_path)).outcome in ("same", "known difference"), (
        result
    )
