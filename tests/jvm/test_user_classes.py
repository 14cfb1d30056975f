"""Files that name Java classes of their authors'."""

import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataSet, nn, ops, train
from samediff.errors import ConfigError, UnsupportedError

EXAMPLE = "org.deeplearning4j.regressiontest.customlayer100a.CustomLayer"
MANUAL = {"__name__": __name__}
_TEXT = (Path(__file__).parents[2] / "docs" / "java-classes.md").read_text()
exec(re.findall(r"```python\n(.*?)```", _TEXT, re.DOTALL)[0], MANUAL)
CLASSES = {EXAMPLE: MANUAL["classes"]["com.example.TwoHalves"]}


def layers_of(path):
    config = json.loads(zipfile.ZipFile(path).read("configuration.json"))
    confs = config.get("confs") or [vertex["layerConf"] for vertex in config["vertices"].values()]
    return [conf["layer"] for conf in confs]


def example(folder, version, graph="", marks=pytest.mark.thorough):
    model, given, recorded = (
        f"dl4j/{folder}/CustomLayerExample_{part}{version}.bin"
        for part in (graph, "Input_", f"{graph}Output_")
    )
    return pytest.param(model, given, recorded, id=graph + version, marks=marks)


@pytest.mark.parametrize(
    ("model", "given", "recorded"),
    [
        example("100a", "100a", marks=()),
        example("100a", "100a", "Graph_"),
        *(example("100b3", f"100b3_{kind}") for kind in ("float", "double")),
        *(example("100b4", f"100b4_{kind}") for kind in ("float", "double", "half")),
    ],
)
def test_dl4js_custom_layer_example(fixtures, tmp_path, model, given, recorded):
    with pytest.raises(UnsupportedError, match=r"(?s)CustomLayer .*load\(path, classes="):
        samediff.load(fixtures / model)
    net, x = samediff.load(fixtures / model, classes=CLASSES), samediff.load(fixtures / given)
    y = samediff.load(fixtures / recorded)
    assert_allclose(net.output(x), y, atol=2e-3 if "half" in model else 1e-6)
    assert net._architecture.rules["1_W"].updater == train.RmsProp(0.95)

    before = net.params()
    net.fit(x, np.eye(y.shape[1])[: len(x)])
    assert (net.params() != before).all()
    net.save(tmp_path / "net.samediff")
    native = samediff.load(tmp_path / "net.samediff")
    native.save(tmp_path / "net.zip")
    for copy in (native, samediff.load(tmp_path / "net.zip", classes=CLASSES)):
        assert_array_equal(copy.params(), net.params())
        assert_array_equal(copy.updater_state(), net.updater_state())
    assert_allclose(native.output(x), net.output(x), atol=1e-6)
    java = layers_of(tmp_path / "net.zip")[1]
    assert (java["@class"], java["nin"], java["nout"]) == (EXAMPLE, 6, 7)
    assert java["secondActivationFunction"]["@class"].endswith(".ActivationSigmoid")


@dataclass(frozen=True)
class Tagged(nn.Layer):
    n_out: int
    activation: object

    def output_type(self, x):
        return nn.VectorInput(self.n_out)

    def param_specs(self, x):
        return nn.Dense(self.n_out).param_specs(x)

    def forward(self, params, x, *, ctx):
        return self.activation(x @ params["W"] + params["b"])


OWN = {
    "oracle.Own$Tagged": lambda java: Tagged(java["nout"], java["activationFn"]),
    "oracle.Own$ScaledTanh": lambda java: lambda x: java["scale"] * ops.nn.tanh(x),
    "Own$Squares": lambda java: lambda labels, y: ((y - labels) ** 2).sum(axis=-1),
}


@pytest.mark.thorough
def test_a_layer_an_activation_and_a_loss_go_to_the_jvm_and_back(dl4j, tmp_path):
    dl4j.build("own", built := tmp_path / "built.zip", "Own")
    x, y = np.random.default_rng(0).normal(size=(2, 3, 2, 4))
    mask = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 0]], float)
    data = DataSet(x, y, features_mask=mask, labels_mask=mask)
    net = samediff.load(built, classes=OWN)
    theirs = dl4j.run(built, net, data, steps=2)

    net.save(tmp_path / "net.samediff")
    net = samediff.load(tmp_path / "net.samediff")
    net.save(written := tmp_path / "written.zip")
    assert (layers_of(written)[1]["tag"], layers_of(written)[1]["layerName"]) == ("mine", "own")
    assert layers_of(written)[3]["lossFn"]["@class"] == "oracle.Own$Squares"
    assert_array_equal(dl4j.run(written, net, data, steps=2).params, theirs.params)
    assert_allclose(net.output(data), theirs.outputs[0], atol=1e-9)
    net.fit([data, data])
    assert_allclose(net.params(), theirs.params, atol=1e-9)


@pytest.fixture
def renamed(tmp_path):
    """A configuration whose first layer, its activation and the loss have other names."""
    first = nn.Dense(3, name="first", l2=0.5, dropout=nn.Dropout(rate=0.25))
    net = samediff.MultiLayerNetwork(nn.VectorInput(2), [first, nn.Output(2, loss="mse")])
    net.save(tmp_path / "net.zip")
    config = json.loads(zipfile.ZipFile(tmp_path / "net.zip").read("configuration.json"))
    dense, output = (conf["layer"] for conf in config["confs"])
    dense |= {"@class": "my.Layer", "activationFn": {"@class": "my.Leaky", "slope": 0.5}}
    output["lossFn"] = {"@class": "my.Loss"}
    (path := tmp_path / "net.json").write_text(json.dumps(config))
    return path


BUILT_IN = {
    "my.Layer": lambda java: nn.Dense(java["nout"], activation=java["activationFn"]),
    "my.Leaky": lambda java: f"leakyrelu({java['slope']})",
    "my.Loss": lambda java: "mae",
}


def test_classes_that_are_mapped_to_built_in_ones(renamed):
    first, last = samediff.load(renamed, classes=BUILT_IN)._architecture.layers.values()
    assert (first.name, first.activation, first.l2) == ("first", "leakyrelu(alpha=0.5)", 0.5)
    assert (first.dropout, last.loss) == (nn.Dropout(rate=0.25), "mae")


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        ({"my.Layer": "dense"}, ConfigError, "must have a function for each"),
        ({"my.Layer": lambda java: java["size"]}, UnsupportedError, "KeyError: 'size'.*nout"),
        ({"my.Layer": lambda java: "relu"}, UnsupportedError, "must return a layer"),
        ({"my.Leaky": lambda java: "reul"}, UnsupportedError, "my.Leaky.*relu"),
        ({"my.Loss": lambda java: 3}, UnsupportedError, "a loss of samediff's, or a function"),
    ],
)
def test_bad_mappings(renamed, change, error, text):
    with pytest.raises(error, match=text):
        samediff.load(renamed, classes=BUILT_IN | change)
