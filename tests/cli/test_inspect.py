import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import ComputationGraph, DataSet, MultiLayerNetwork, nn
from samediff.data import MinMaxScaler, MultiStandardizer
from samediff.evaluation import ROC
from samediff.formats import save
from tests.formats.test_bad_files import entries_of

PACKAGES = """java.io java.nio.file java.util org.deeplearning4j.nn.conf org.deeplearning4j.nn.graph
    org.deeplearning4j.nn.multilayer org.deeplearning4j.util org.nd4j.autodiff.samediff
    org.nd4j.linalg.api.buffer org.nd4j.linalg.api.ndarray org.nd4j.linalg.dataset
    org.nd4j.linalg.dataset.api.preprocessor org.nd4j.linalg.dataset.api.preprocessor.serializer
    org.nd4j.linalg.factory"""
ROWS = np.arange(6, dtype="float32").reshape(3, 2)


def test_a_zip_that_needs_a_users_class_is_shown_from_its_json(run, fixtures):
    for name in (
        "100a/CustomLayerExample_Graph_100a.bin",
        "100b4/CustomLayerExample_100b4_half.bin",
    ):
        shown = run("inspect", fixtures / "dl4j" / name).out
        assert "samediff lacks" in shown
        assert "(batch, size=5)" in shown
        facts = json.loads(run("inspect", fixtures / "dl4j" / name, "--json").out)
        kinds = [layer["type"].rpartition(".")[2] for layer in facts["layers"]]
        assert kinds == ["DenseLayer", "CustomLayer", "OutputLayer"]


def test_other_files_are_shown_and_are_no_models(run, tmp_path):
    for value, name, fact in [
        (ROWS, "array.bin", "Nd4j.readBinary(file)"),
        (DataSet([ROWS, ROWS]), "data.bin", "(3, 2), (3, 2)"),
        (MinMaxScaler().fit(ROWS), "scaler.bin", "NormalizerMinMaxScaler normalizer"),
        (ROC().add([0, 1], [0.1, 0.7]), "roc.json", "AUC"),
    ]:
        save(value, path := tmp_path / name)
        assert fact in run("inspect", path).out
        assert "format" in json.loads(run("inspect", path, "--json").out)
        assert "runs a network, but" in run("predict", path, path, status=1).err
        assert "converts a model, but" in run("convert", path, tmp_path / "m.zip", status=1).err


def test_a_network_and_a_graph_convert_to_flat_buffers(run, tmp_path):
    net = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(2)])
    net.class_names = ["no", "yes"]
    net.save(tmp_path / "net.samediff")
    with pytest.warns(UserWarning, match="not the network's class_names"):
        assert (
            "Largest difference" in run("convert", tmp_path / "net.samediff", tmp_path / "a.fb").out
        )
    (tmp_path / "a.fb").rename(misnamed := tmp_path / "a.zip")
    assert_allclose(
        samediff.load(misnamed).output({"input": ROWS}, "0")["0"], net.output(ROWS), 1e-5
    )
    assert "Largest difference" in run("convert", misnamed, tmp_path / "b.fb").out
    assert "SameDiff.load(file, true)" in run("inspect", tmp_path / "b.fb").out


@pytest.mark.thorough
def test_the_java_lines_compile_and_give_our_results(run, dl4j, tmp_path):
    images = np.arange(72, dtype="float32").reshape(3, 2, 3, 4)
    graph = ComputationGraph(
        {"rows": nn.VectorInput(2), 'im"äge\n': nn.ImageInput(3, 4, 2)},
        {"a": (nn.Output(2, loss="mse"), "rows"), "b": (nn.Output(2, loss="mse"), 'im"äge\n')},
        ["b", "a"],
    )
    graph.normalizer = MultiStandardizer(labels=True).fit(DataSet([ROWS, images], [ROWS, -ROWS]))
    graph.save(tmp_path / "graph.zip")
    chain = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(2)], dtype="float64")
    chain.normalizer, chain.class_names = MinMaxScaler(low=-1).fit(ROWS), ["no", "yes"]
    chain.save(tmp_path / "chain.zip")
    for name in ("configuration.json", "coefficients.bin", "normalizer.bin"):
        (tmp_path / name).write_bytes(entries_of(tmp_path / "chain.zip")[name])
    save(DataSet(ROWS), tmp_path / "data.bin")
    sd = samediff.SameDiff()
    (sd.placeholder("x", (None, 2)) + sd.var("b", ROWS[1:2])).rename("y")
    sd.save(tmp_path / "graph.fb")

    probabilities = chain.output(chain.normalizer.transform(np.zeros((1, 2))))
    cases = [
        ("graph.zip", "outputs[0]", graph.predict(0 * ROWS[:1], 0 * images[:1])[0]),
        ("chain.zip", "output", probabilities),
        ("configuration.json", "output", probabilities),
        ("graph.fb", 'outputs.get("y")', ROWS[1:2]),
        ("data.bin", "data.getFeatures()", ROWS),
        ("coefficients.bin", "array", samediff.load(tmp_path / "chain.zip").params()[None]),
    ]
    source = [f"import {package}.*;" for package in PACKAGES.split()]
    source += ["public class Lines { public static INDArray[] run() throws Exception {"]
    source += [f"var all = new INDArray[{len(cases)}];"]
    for index, (name, result, _) in enumerate(cases):
        lines = json.loads(run("inspect", tmp_path / name, "--json").out)["java"]
        source += ["{", *lines, f"all[{index}] = {result}; }}"]
    (tmp_path / "Lines.java").write_text("\n".join([*source, "return all; }}"]))
    answer = dl4j.ask("Saved", task="source", source=str(tmp_path / "Lines.java"))
    for result, (*_, expected) in zip(answer["results"], cases, strict=True):
        assert_allclose(result, expected, rtol=1e-4, atol=1e-5)
