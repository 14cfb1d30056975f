"""Custom layers against the built-in ones, and without their classes."""

import copy
import json
import pickle
import subprocess
import sys
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import (
    ComputationGraph,
    ConfigError,
    DataSet,
    MultiLayerNetwork,
    ShapeError,
    UnsupportedError,
    nn,
    ops,
    train,
)
from tests.networks import data_for
from tests.nn import custom
from tests.nn.custom import MyDense, MyOutput


@pytest.mark.parametrize(
    ("built_in", "function", "sources"),
    [
        (nn.Shift(1.0), lambda x: x + 1, "a"),
        (nn.Scale(2.0), lambda x: 2 * x, "a"),
        (nn.ElementWise("product"), lambda x, y: x * y, "ab"),
        (nn.ElementWise("max"), ops.math.maximum, "ab"),
    ],
)
def test_lambdas_match_the_built_in_vertices(built_in, function, sources, tmp_path):
    def network(layer):
        layers = {name: (nn.Dense(3, activation="tanh"), "x") for name in sources}
        layers |= {"vertex": (layer, *sources), "out": (nn.Output(2), "vertex")}
        return ComputationGraph({"x": nn.VectorInput(4)}, layers, ["out"], seed=0, dtype="float64")

    expected, ours = network(built_in), network(nn.Lambda(function))
    ours.save(tmp_path / "lambda.samediff")
    data = data_for(expected)
    for net in (ours, samediff.load(tmp_path / "lambda.samediff")):
        assert_allclose(net.output(data), expected.output(data), rtol=1e-12)
        assert net.score(data) == pytest.approx(expected.score(data), rel=1e-12)
        assert_allclose(net.gradient(data), expected.gradient(data), rtol=1e-12)


def test_custom_dense_and_output_layers_train_exactly_like_the_built_in_ones():
    settings = {"updater": train.Adam(0.1), "l1": 0.01, "l2": 0.1, "seed": 0, "dtype": "float64"}
    expected, ours = (
        MultiLayerNetwork(nn.VectorInput(4), layers, **settings)
        for layers in ([nn.Dense(5, activation="tanh"), nn.Output(3)], [MyDense(5), MyOutput(3)])
    )
    data = data_for(expected)
    assert_allclose(ours.gradient(data), expected.gradient(data), rtol=1e-12)
    assert_allclose(
        ours.fit(data, epochs=5).scores, expected.fit(data, epochs=5).scores, rtol=1e-12
    )
    assert_allclose(ours.params(), expected.params(), rtol=1e-10)
    assert_allclose(ours.updater_state(), expected.updater_state(), rtol=1e-10)
    assert str(ours.evaluate(data)) == str(expected.evaluate(data))


@pytest.mark.parametrize(("order", "weights"), [("C", [[0, 1], [2, 3]]), ("F", [[0, 2], [1, 3]])])
def test_parameters_are_flat_in_the_declared_order(order, weights):
    net = MultiLayerNetwork(nn.VectorInput(2), [MyDense(2, order)])
    net.set_params(np.arange(6))
    assert_array_equal(net.param_table["0_W"], weights)
    assert_array_equal(net.param_table["0_b"], [4, 5])


WITHOUT_CLASSES = """
import json, pickle, sys, samediff
net, batches = samediff.load("in.samediff"), pickle.load(open("data.pickle", "rb"))
assert "tests.nn.custom" not in sys.modules
outputs = [net.output(data).tolist() for data in batches]
print(json.dumps([outputs, net.fit(batches).scores, net.summary()]))
net.save("out.samediff")
"""


def test_a_saved_network_runs_and_trains_in_a_process_that_lacks_its_classes(tmp_path):
    net, batches = custom.network(), [custom.data(masked) for masked in (False, True, True)]
    net.fit(batches[0])
    net.save(tmp_path / "in.samediff")
    (tmp_path / "data.pickle").write_bytes(pickle.dumps(batches))
    command = [sys.executable, "-W", "error", "-c", WITHOUT_CLASSES]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    outputs, scores, summary = json.loads(done.stdout)
    assert_allclose(outputs, [net.output(data) for data in batches], rtol=1e-5)
    assert_allclose(scores, net.fit(batches).scores, rtol=1e-5)
    assert summary == net.summary()

    back = copy.deepcopy(samediff.load(tmp_path / "out.samediff"))
    assert back.layers["busy"] == net.layers["busy"]
    assert_allclose(back.params(), net.params(), rtol=1e-4, atol=1e-6)
    assert back.astype("float64").score(batches[1]) == pytest.approx(net.score(batches[1]), 1e-5)


def test_custom_layers_become_part_of_a_graph(tmp_path):
    net = custom.network()
    net.save(tmp_path / "custom.samediff")
    sd = samediff.load(tmp_path / "custom.samediff").to_samediff()
    data = DataSet(custom.data(False).features, np.eye(2)[[0, 1, 1, 0]])
    assert_allclose(sd.fit(data, epochs=3).scores, net.fit(data, epochs=3).scores, rtol=1e-5)
    assert sd["busy_mean"].value == pytest.approx(net.param_table["busy_mean"], rel=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + (x[0, 0, 0] * np.arange(50))[: x.shape[2]],
        lambda x: x[:, :, :10] / x[:, :, ::2000].shape[2],
        lambda x: x.swapaxes(1, 2).dot(np.tri(3)).swapaxes(1, 2),
        lambda x: ops.nn.dropout(x, 0, rate=0.5),
    ],
)
def test_traced_ops_mean_what_they_did_on_arrays(function, tmp_path):
    net = MultiLayerNetwork(nn.SequenceInput(3), [nn.Lambda(function)])
    x = np.random.default_rng(0).normal(size=(3, 3, 5))
    net.save(tmp_path / "traced.samediff")
    assert_allclose(samediff.load(tmp_path / "traced.samediff").output(x), net.output(x), 1e-6)
    assert_allclose(net.to_samediff()["0"].eval({"input": x}), net.output(x), 1e-6)


@nn.layer("in_jax")
@dataclass(frozen=True)
class InJax(nn.Layer):
    def forward(self, params, x, *, ctx):
        return jnp.sin(x)


def test_a_layer_that_is_not_written_in_ops_is_saved_by_its_class_or_refused(tmp_path):
    net, path = MultiLayerNetwork(nn.VectorInput(1), [InJax()]), tmp_path / "jax.samediff"
    with pytest.warns(UserWarning, match=r"'0' \(InJax\) cannot be stored as ops.*needs its class"):
        net.save(path)
    with pytest.raises(UnsupportedError, match=r"'0' \(Lambda\) cannot be stored as ops"):
        MultiLayerNetwork(nn.VectorInput(1), [nn.Lambda(jnp.sin)]).save(path)
    assert samediff.load(path).output([[1]]) == pytest.approx(np.sin(1))
    with pytest.raises(UnsupportedError, match=r"'0' \(InJax\) cannot become part of a graph"):
        net.to_samediff()


@nn.layer("scaled_rows")
@dataclass(frozen=True)
class ScaledRows(nn.Layer):
    """Scales each image row, and counts what it has been trained on."""

    start: float = 2.0

    def param_specs(self, x):
        return {
            "scale": nn.Param((x.height, 1), self.start),
            "total": nn.Param((), 0, trainable=False),
        }

    def forward(self, params, x, *, ctx):
        ctx.update(total=ctx.state["total"] + ops.base.sum(x))
        return x * params["scale"]


def test_a_custom_layer_sees_the_users_layout_keeps_state_and_is_saved(tmp_path):
    x = np.arange(24.0).reshape(1, 2, 3, 4)
    layers = [ScaledRows(), nn.Output(1, loss="mse")]
    net = MultiLayerNetwork(nn.ImageInput(3, 4, 2), layers, updater=train.Sgd(0), seed=0)
    net.param_table["0_scale"] = scale = np.array([[1], [2], [3]])
    assert_allclose(net.output(x), (x * scale).reshape(1, -1) @ net.param_table["1_W"], rtol=1e-5)
    net.fit(DataSet(x, [0.0]), epochs=2)
    net.save(tmp_path / "custom.samediff")
    assert samediff.load(tmp_path / "custom.samediff").param_table["0_total"] == 2 * x.sum()
    with pytest.raises(samediff.UnsupportedError, match=r"'0' \(ScaledRows\): a custom layer"):
        net.save(tmp_path / "custom.zip")


def test_mistakes_in_a_custom_layer_are_named():
    class Wider(nn.Layer):
        def forward(self, params, x, *, ctx):
            return ops.base.concat(x, x, axis=1)

    class Averaged(MyOutput):
        def losses(self, *arguments, ctx):
            return super().losses(*arguments, ctx=ctx).mean()

    class Empty(Wider):
        def param_specs(self, x):
            return {"W": nn.Param((0, 2))}

    with pytest.raises(ShapeError, match=r"'0' \(Wider\) declares vectors \(batch, 2\).*\(1, 4\)"):
        MultiLayerNetwork(nn.VectorInput(2), [Wider()]).output([[1, 2]])
    with pytest.raises(ConfigError, match=r"'0' \(Empty\).*'W' has the shape \(0, 2\)"):
        MultiLayerNetwork(nn.VectorInput(2), [Empty()])
    with pytest.raises(ShapeError, match=r"'0' \(Lambda\).*one array, with the examples first"):
        MultiLayerNetwork(nn.VectorInput(2), [nn.Lambda(lambda x: x.sum())])
    with pytest.raises(ShapeError, match=r"'0' \(Averaged\) must give a loss for each example"):
        MultiLayerNetwork(nn.VectorInput(2), [Averaged(2)]).score([[1, 2]], [0])
    with pytest.raises(ConfigError, match="'dense' belongs to Dense"):
        nn.layer("dense")(Wider)
