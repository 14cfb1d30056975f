"""The subcommands that take a model, on one whose outputs can be worked out by hand."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ComputationGraph, MultiLayerNetwork, nn
from samediff.data import Standardizer
from samediff.nn.logit_loss import LogitLoss

W = np.array([[2.0, 0.0, -2.0], [0.0, 1.0, 0.0]])
X = np.array([[14.0, 1.0], [10.0, 3.0], [6.0, 0.0], [12.0, 1.5]])
LOGITS = (X - [10, 1]) / [2, 1] @ W
PROBABILITIES = np.exp(LOGITS) / np.exp(LOGITS).sum(1, keepdims=True)
NAMES = ["[bold]nut", "=1+1", "-1"]


def save(path, *, named):
    net = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(3)])
    net.param_table["0_W"] = W
    net.normalizer = Standardizer().fit([[8.0, 0.0], [12.0, 2.0]])
    if named:
        net.class_names, net.feature_names, net.label_name = NAMES, ["bolt_size", "mass"], "kind"
    net.save(path)
    return path


@pytest.fixture
def named(tmp_path):
    return save(tmp_path / "named.samediff", named=True)


@pytest.fixture
def bare(tmp_path):
    return save(tmp_path / "bare.zip", named=False)


def probabilities(result):
    return [[float(cell) for cell in [*row.values()][1:]] for row in result.rows]


@pytest.mark.parametrize(
    "rows",
    [
        [["bolt_size", "mass"], *X],
        [["id", "MASS", "kind", "Bolt Size"], *(["x", mass, "", size] for size, mass in X)],
        X,
        [[*row, "unknown"] for row in X],
    ],
)
def test_predict_finds_its_columns(run, write, named, rows):
    result = run("predict", named, write(rows))
    assert result.out.startswith("prediction,p_[bold]nut,p_=1+1,p_-1\n")
    assert [row["prediction"] for row in result.rows] == ["[bold]nut", "'=1+1", "-1", "[bold]nut"]
    assert_allclose(probabilities(result), PROBABILITIES, atol=1e-6)


def test_a_model_without_names_goes_by_position(run, write, bare, tmp_path):
    data = write([["y", "p", "q"], *np.column_stack([[0, 1, 2, 2], X])])
    result = run("predict", bare, data, "--label", "y")
    assert [row["prediction"] for row in result.rows] == ["0", "1", "2", "0"]
    assert_allclose(probabilities(result), PROBABILITIES, atol=1e-6)
    assert run("evaluate", bare, data, "--label", "1").figure("Accuracy") == 0.75

    assert not run("predict", bare, data, "--label", "y", "--out", tmp_path / "out.csv").out
    assert (tmp_path / "out.csv").read_text() == result.out
    assert "is an input" in run("predict", bare, data, "--out", data, status=1).err


def test_evaluate_maps_labels_by_the_saved_names(run, write, named):
    kinds = ["[BOLD]nut", "-1", "-1.0", "-1"]  # One class is absent, and the others are respelled.
    data = write([["kind", "bolt_size", "mass"], *([k, *x] for k, x in zip(kinds, X, strict=True))])
    result = run("evaluate", named, data)
    assert result.figure("Accuracy") == 0.5
    assert [line.split() for line in result.out.splitlines()[-3:]] == [
        ["[bold]nut", "1", "0", "0"],
        ["=1+1", "0", "0", "0"],
        ["-1", "1", "1", "1"],
    ]


def test_one_output_is_two_classes(run, write, tmp_path):
    net = MultiLayerNetwork(nn.VectorInput(1), [nn.Output(1, activation="sigmoid", loss="xent")])
    net.param_table["0_W"] = [[np.log(3)]]
    net.save(model := tmp_path / "binary.zip")
    data = write("x,y\n1,1\n-1,1\n")
    assert_allclose(probabilities(run("predict", model, data)), [[0.25, 0.75], [0.75, 0.25]], 1e-6)
    assert run("evaluate", model, data).figure("Accuracy") == 0.5
    run("train", data, "--model", model, "--out", model, "--epochs", 1)


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("predict", "bolt_size,weight\n1,2\n", "lacks columns that the model needs: 'mass'"),
        ("predict", "1,2,3,4\n", "takes 2 features, but"),
        ("predict", "bolt_size,mass\n1,2\n3,x\n", "line 3, column 'mass': 'x'"),
        ("evaluate", "bolt_size,mass\n1,2\n", "no column 'kind'"),
        ("evaluate", "1,2\n", "no label column"),
        (
            "evaluate",
            "1,2,-1\n1,2,[/x]",
            "line 2, column 3: the model does not know the label '[/x]'",
        ),
    ],
)
def test_a_bad_table_is_named(run, write, named, command, text, message):
    result = run(command, named, write(text), status=1)
    assert message in result.err
    assert not result.out


def test_arrays_of_the_wrong_shape_are_named(run, named, tmp_path):
    np.savez(tmp_path / "d.npz", x=np.zeros((4, 3)))
    assert "(batch, 2), but" in run("predict", named, tmp_path / "d.npz", status=1).err


def test_inspect(run, named):
    assert "[bold]nut, =1+1, -1" in run("inspect", named).out
    facts = json.loads(run("inspect", named, "--json").out)
    assert (facts["num_params"], facts["class_names"]) == (9, NAMES)
    (layer,) = facts["layers"]
    assert (layer["type"], layer["output_shape"], layer["num_params"]) == ("Output", [3], 9)


def test_convert_keeps_the_whole_model(run, write, named, tmp_path):
    assert "inputs: 0\n" in run("convert", named, tmp_path / "copy.zip").out
    result = run("predict", tmp_path / "copy.zip", write([["mass", "bolt_size"], *X[:, ::-1]]))
    assert_allclose(probabilities(result), PROBABILITIES, atol=1e-6)


def test_a_graph_with_several_inputs_converts_but_does_not_predict(run, write, tmp_path):
    ComputationGraph(
        inputs={"text": nn.SequenceInput(3), "meta": nn.VectorInput(2)},
        layers={
            "pool": (nn.GlobalPool("max"), "text"),
            "both": (nn.Merge(), "pool", "meta"),
            "a": (nn.Output(2), "both"),
            "b": (nn.Output(3), "both"),
        },
        outputs=["a", "b"],
    ).save(model := tmp_path / "graph.samediff")
    run("convert", model, tmp_path / "graph.zip")
    assert "one input and one output" in run("predict", model, write(X), status=1).err


def test_a_graph_is_inspected_and_converted_but_not_run(run, tmp_path):
    sd, path = samediff.SameDiff(), tmp_path / "graph.samediff"
    (sd.placeholder("[bold]x", (None, 2)) @ sd.var("w", W, dtype="float32")).rename("y")
    sd.save(path)
    assert "base.matmul([bold]x, w)" in run("inspect", path).out
    *_, last = json.loads(run("inspect", path, "--json").out)["variables"]
    assert (last["name"], last["shape"], last["inputs"]) == ("y", [None, 3], ["[bold]x", "w"])
    assert "the same" in run("convert", path, tmp_path / "copy.samediff").out
    assert "SameDiff graph" in run("predict", path, path, status=1).err


def test_logits_are_printed_as_probabilities(run, write, tmp_path):
    head = nn.Output(2, activation="identity", loss=LogitLoss("mcxent"), validate=False)
    net = samediff.MultiLayerNetwork(nn.VectorInput(1), [head])
    net.param_table["0_W"] = np.array([[2, 2 + np.log(3)]])
    net.save(path := tmp_path / "logits.samediff")
    (row,) = run("predict", path, write("x\n1\n")).rows
    assert (float(row["p_0"]), float(row["p_1"])) == pytest.approx((0.25, 0.75))
