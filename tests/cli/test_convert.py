"""`samediff convert` between the formats, and the checks that it makes."""

import json
import pickle
import re
import shutil
import zipfile

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import MultiLayerNetwork, SameDiff, formats, nn, train
from samediff.cli._runners import Dl4j, OnnxRuntime
from samediff.data import Standardizer
from samediff.errors import ConfigError, UnsupportedError

X = np.array([[1, -2], [3, 0.5]], "float32")
W = np.array([[1, 2, 3], [4, 5, 6]], "float32")
RECTIFIED = [[0, 0, 0], [5, 8.5, 12]]


def onnx_file(path, last="Relu"):
    text = f"""<ir_version: 8, opset_import: ["": 17]>
    net (float[batch, 2] x) => (float[batch, 3] y) <float[2, 3] w = {{1, 2, 3, 4, 5, 6}}> {{
        z = MatMul(x, w)
        y = {last}(z)
    }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.fixture
def dense(tmp_path):
    layers = [nn.Dense(3, activation="tanh"), nn.Dense(4), nn.Output(2)]
    MultiLayerNetwork(nn.VectorInput(2), layers, seed=0).save(path := tmp_path / "dense.samediff")
    return path


def test_onnx_becomes_layers_and_is_inspected_and_run(run, write, tmp_path):
    model = onnx_file(tmp_path / "misnamed.zip")
    assert "Largest difference" in run("convert", model, tmp_path / "net.zip").out
    assert_allclose(samediff.load(tmp_path / "net.zip").output(X), RECTIFIED)
    facts = json.loads(run("inspect", model, "--json").out)
    assert (facts["format"], facts["java"]) == ("ONNX model", None)
    rows = run("predict", model, write(X)).rows
    assert_allclose([[*map(float, row.values())] for row in rows], RECTIFIED)


def test_what_layers_cannot_express_goes_to_a_flat_graph_and_overwrites_nothing(run, tmp_path):
    model, out = onnx_file(tmp_path / "m.onnx", "Sin"), tmp_path / "m.zip"
    assert "m.fb instead of" in (result := run("convert", model, out)).err
    assert "sin" in result.err
    assert not out.exists()
    assert_allclose(
        samediff.load(tmp_path / "m.fb").output({"x": X}, "y")["y"], np.sin(X @ W), 1e-5
    )
    (tmp_path / "m.fb").write_text("mine")
    assert "m.fb exists" in run("convert", model, out, status=1).err
    assert (tmp_path / "m.fb").read_text() == "mine"


def test_results_that_only_come_along_are_no_outputs(run, tmp_path):
    pytest.importorskip("onnxruntime")
    text = """<ir_version: 8, opset_import: ["": 17]>
    net (float[3, batch, 1] x) => (float[1, batch, 1] y)
    <float[1, 3, 1] w = {1, 2, 3}, float[1, 3, 1] r = {3, 2, 1}> {
        steps, last = GRU<hidden_size = 1>(x, w, r)
        y = Neg(last)
    }"""
    onnx.save(onnx.parser.parse_model(text), model := tmp_path / "gru.onnx")
    assert "against the source in ONNX Runtime" in run("convert", model, tmp_path / "m.fb").out

    (model := tmp_path / "norm.pbtxt").write_text("""
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
      attr { key: "shape" value { shape { dim { size: -1 } dim { size: 2 } dim { size: 2 }
        dim { size: 1 } } } } }
    node { name: "c" op: "Const" attr { key: "value" value { tensor {
      dtype: DT_FLOAT tensor_shape { dim { size: 1 } } float_val: 3 } } } }
    node { name: "norm" op: "FusedBatchNormV3" input: ["x", "c", "c", "c", "c"]
      attr { key: "is_training" value { b: false } } }
    node { name: "y" op: "Relu" input: "norm" }
    """)
    run("convert", model, tmp_path / "m.onnx")
    assert [y.name for y in onnx.load(tmp_path / "m.onnx").graph.output] == ["y"]
    run("convert", model, tmp_path / "m.zip")
    assert samediff.load(tmp_path / "m.zip").outputs == ("y",)


def test_a_network_that_a_zip_cannot_hold_is_refused(run, tmp_path):
    net = MultiLayerNetwork(nn.VectorInput(2), [nn.Lambda(lambda x: x * 2), nn.Output(2)])
    net.save(model := tmp_path / "net.samediff")
    assert "a custom layer" in run("convert", model, tmp_path / "net.zip", status=1).err
    assert [*tmp_path.iterdir()] == [model]


@pytest.mark.parametrize("suffix", ["zip", "fb", "onnx"])
def test_a_mismatch_names_its_layer_and_saves_nothing(run, dense, tmp_path, monkeypatch, suffix):
    def lossy(saved, path, write=formats.write_alone, **options):
        saved.values["1_b"] = saved.values["1_b"] + np.arange(4, dtype="float32")
        write(saved, path, **options)

    monkeypatch.setattr(formats, "write_alone", lossy)
    (out := tmp_path / f"old.{suffix}").write_text("mine")
    assert "first layer that differs is '1'" in run("convert", dense, out, status=1).err
    assert (out.read_text(), {*tmp_path.iterdir()}) == ("mine", {dense, out})


@pytest.mark.parametrize("has_runtime", [True, False])
def test_ids_suit_their_table_on_the_way_to_onnx(run, tmp_path, monkeypatch, has_runtime):
    if has_runtime:
        pytest.importorskip("onnxruntime")
    monkeypatch.setattr(OnnxRuntime, "is_installed", staticmethod(lambda: has_runtime))
    net = MultiLayerNetwork(nn.VectorInput(1), [nn.Embedding(n_in=5, n_out=3), nn.Output(2)])
    net.save(model := tmp_path / "ids.samediff")
    result = run("convert", model, tmp_path / "ids.onnx")
    assert ("in ONNX Runtime" in result.out) == has_runtime != ("own import" in result.err)


def test_given_inputs(run, tmp_path):
    sd = SameDiff()
    (sd.placeholder("x", (None, None)).reshape(-1, 11) * 2).rename("y")
    sd.save(model := tmp_path / "graph.samediff")
    convert = ["convert", model, tmp_path / "graph.fb"]
    assert "with --inputs" in run(*convert, status=1).err
    np.savez(inputs := tmp_path / "x.npz", a=X, b=X)
    assert "for each input, ['x']" in run(*convert, "--inputs", inputs, status=1).err
    assert "not a sound .npy" in run(*convert, "--inputs", __file__, status=1).err
    np.save(inputs := tmp_path / "x.npy", np.ones((2, 11)))
    assert "x.npy: 0\n" in run(*convert, "--inputs", inputs).out


def test_keras_and_tensorflow(run, fixtures, tmp_path):
    h5py = pytest.importorskip("h5py")
    whole = fixtures / "keras/ELU_0/model.h5"
    with h5py.File(whole) as file:
        (described := tmp_path / "model.json").write_text(file.attrs["model_config"])
    run("convert", described, tmp_path / "net.zip", "--weights", whole)
    assert_allclose(samediff.load(tmp_path / "net.zip").params(), samediff.load(whole).params())
    with zipfile.ZipFile(tmp_path / "net.zip") as file:
        assert "updaterState.bin" not in file.namelist()
    assert "Keras model" in run("inspect", described, "--weights", whole).out
    graph = fixtures / "tensorflow/mnist_00/model.pb"
    assert "Largest difference" in run("convert", graph, tmp_path / "graph.onnx").out
    loop = fixtures / "tensorflow/simplewhile_0/model.pb"
    assert "Largest difference" in run("convert", loop, tmp_path / "loop.fb").out


@pytest.mark.thorough
def test_a_keras_model_that_a_zip_cannot_hold_goes_to_a_flat_graph(run, fixtures, tmp_path):
    model = fixtures / "keras/causal_conv1d_k2_s3_d1_cl/model.h5"
    with pytest.warns(UserWarning, match="differs from Keras's model"):
        assert "m.fb instead of" in run("convert", model, tmp_path / "m.zip").err
    assert [*tmp_path.iterdir()] == [tmp_path / "m.fb"]


def test_options_reach_their_format_and_no_other(dense, tmp_path):
    net = samediff.load(dense)
    net.normalizer = Standardizer().fit(X)
    samediff.save(net, path := tmp_path / "net.onnx", normalizer=True)
    found = samediff.load(path).output({"input": X}, "2")["2"]
    assert_allclose(found, net.output(np.array([[-1, -1], [1, 1]])), atol=1e-4)
    with pytest.raises(ConfigError, match="`masks`, which is for the format 'ONNX model'"):
        samediff.save(net, tmp_path / "net.zip", masks=True)
    with pytest.raises(ConfigError, match="`weights`, which is for the format 'Keras model'"):
        samediff.load(dense, weights=dense)


def test_pytorchs_own_files_point_to_onnx(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as file:
        file.writestr("model/data.pkl", b"")
    with pytest.raises(UnsupportedError, match=r"torch\.onnx\.export"):
        samediff.load(tmp_path / "model.pt")
    (tmp_path / "old.pt").write_bytes(pickle.dumps({}, protocol=2))
    with pytest.raises(UnsupportedError, match=r"pickle.*torch\.onnx\.export"):
        samediff.load(tmp_path / "old.pt")


def test_a_saved_model_is_not_taken_for_a_damaged_onnx_file(tmp_path):
    (file := tmp_path / "saved_model.pb").write_bytes(b"\x08\x01\x12\x02\x0a\x00")
    for path in (tmp_path, file):
        with pytest.raises(UnsupportedError, match="SavedModel"):
            samediff.load(path)


def test_the_jvms_check_says_what_it_lacks(run, dense, tmp_path, monkeypatch):
    convert = ["convert", dense, tmp_path / "net.zip"]
    assert "is for --verify-jvm" in run(*convert, "--classpath", "x.jar", status=1).err
    assert "a .zip or a .fb" in run("convert", dense, "n.onnx", "--verify-jvm", status=1).err
    monkeypatch.setattr(shutil, "which", lambda program, path=None: None)
    assert "needs Java" in run(*convert, "--verify-jvm", status=1).err
    monkeypatch.setattr(shutil, "which", lambda program, path=None: {"java": "j"}.get(program))
    assert "Install Maven, or pass" in run(*convert, "--verify-jvm", status=1).err
    assert not (tmp_path / "net.zip").exists()


@pytest.fixture
def classpath(dl4j):
    from tests.jvm.oracle import TARGET

    return (TARGET / "classpath.txt").read_text()


@pytest.mark.thorough
def test_dl4j_runs_a_zip_with_odd_names_and_ids_as_from_keras(run, dl4j, tmp_path):
    name = 'é "$HOME"; `x`'
    inputs = {name: nn.VectorInput(2), "ids": nn.SequenceInput(1, 4, channels_last=True)}
    layers = {"words": (nn.EmbeddingSequence(5, 3), "ids"), "mean": (nn.GlobalPool("avg"), "words")}
    layers |= {"a": (nn.Output(2), "mean"), f"{name}!": (nn.Output(3), name)}
    net = samediff.ComputationGraph(inputs, layers, outputs=["a", f"{name}!"])
    net.save(model := tmp_path / "net.samediff")
    result = run("convert", model, tmp_path / "é $x;.zip", "--verify-jvm")
    assert "outputs in DL4J, on" in result.out
    assert float(re.search("parameters after them: (.*)", result.out)[1]) < 1e-4
    assert "Warning" not in result.err
    assert samediff.load(tmp_path / "é $x;.zip").iteration == 0
    assert (
        "input1 = Nd4j.zeros(DataType.FLOAT, 1, 4);" in run("inspect", tmp_path / "é $x;.zip").out
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("layers", "warning"),
    [
        ([nn.Conv2D(2, 2), nn.Output(3, loss="sparse_mcxent")], None),
        ([nn.Dropout(rate=0.5), nn.Conv2D(2, 2), nn.Output(3)], "trains this network differently"),
        ([nn.Cropping2D(1), nn.Conv2D(2, 2), nn.Output(3)], "but could not train it"),
    ],
)
def test_training_in_dl4j_is_compared_but_stops_nothing(run, classpath, tmp_path, layers, warning):
    net = MultiLayerNetwork(nn.ImageInput(5, 5, 1), layers, updater=train.Sgd(0.5), seed=0)
    net.save(model := tmp_path / "net.samediff")
    result = run("convert", model, tmp_path / "net.zip", "--verify-jvm", "--classpath", classpath)
    assert warning in result.err if warning else not result.err
    assert_allclose(samediff.load(tmp_path / "net.zip").params(), net.params())


@pytest.mark.exhaustive
def test_dl4j_runs_a_flat_graph(run, dense, classpath, tmp_path):
    convert = ["convert", dense, tmp_path / "net.fb", "--verify-jvm", "--classpath"]
    assert "Java could not run the check" in run(*convert, tmp_path, status=1).err
    assert "outputs in DL4J, on" in run(*convert, classpath).out


@pytest.mark.exhaustive
def test_a_mismatch_in_dl4j_names_its_layer(run, dense, classpath, tmp_path, monkeypatch):
    def on_other_file(self, jvm, path, ours, start=Dl4j.__init__):
        other = samediff.load(path)
        other.set_params(other.params() + (np.arange(other.num_params) >= 9))
        other.save(path)
        start(self, jvm, path, ours)

    monkeypatch.setattr(Dl4j, "__init__", on_other_file)
    options = ["--verify-jvm", "--classpath", classpath]
    result = run("convert", dense, tmp_path / "net.zip", *options, status=1)
    assert "in DL4J. The first layer that differs is 'layer1'" in result.err
    assert not (tmp_path / "net.zip").exists()
