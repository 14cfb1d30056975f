"""One file is the whole model."""

import copy
import io
import json
import runpy
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import samediff
from samediff import ConfigError, DataSet, FormatError, MultiLayerNetwork, nn, train
from samediff.data import ImageLoader, Schema, TableEncoder, TableIterator, TransformProcess, col

ROOT = Path(__file__).parents[2]
TABLE = {"cm": [100, 300], "colour": ["blue", "red"], "price": [10.0, 30.0]}
RAW = [{"Colour": "red", "CM": 400}, {"Colour": "green", "CM": None}]
PRICES = [[20 + 10 * (2 + 0.5)], [20]]  # 4 m is two deviations up; what is unknown adds nothing.


def priced():
    process = TransformProcess(Schema({"cm": "integer", "colour": "text", "price": "number"}))
    process = process.with_columns(cm=col("cm") / 100)
    encoder = TableEncoder.fit(TABLE, label="price", process=process, task="regression")
    net = MultiLayerNetwork(nn.VectorInput(3), [nn.Output(1, loss="mse", bias=False)], seed=0)
    net.preprocessing, net.normalizer = encoder, encoder.standardizer()
    net.set_params([1, -0.5, 0.5])
    return net


def test_the_sample_predicts_from_raw_rows():
    """Never write this file again: it stands for those that users have."""
    net = samediff.load(Path(__file__).parent / "samples" / "version-1-table.samediff")
    assert (net.predict(RAW).tolist(), net.label_name) == (PRICES, "price")
    beside = Path(__file__).parent / "samples" / "version-1.preprocessing.json"
    assert samediff.load(beside) == net.preprocessing


def test_copies_and_checkpoints_keep_it(tmp_path):
    net = priced()
    for other in copy.deepcopy(net), net.astype("float64"), net.transfer(l2=1):
        assert other.preprocessing == net.preprocessing
    headless = net.transfer(replace={"0": nn.Output(2)}).preprocessing
    assert (headless.label_name, headless.shape) == (None, (3,))
    assert net.transfer(inputs={"input": nn.VectorInput(4)}).preprocessing is None
    listener = train.CheckpointListener(tmp_path)
    net.fit(TableIterator(TABLE, net.preprocessing), listeners=[listener])
    assert samediff.load(listener.latest).preprocessing == net.preprocessing


@pytest.mark.parametrize("suffix", [".zip", ".fb", ".onnx"])
def test_another_format_says_so_and_writes_it_beside(suffix, tmp_path):
    net, path = priced(), tmp_path / f"model{suffix}"
    with pytest.warns(UserWarning, match=".") as caught:
        net.save(path)
    assert f"It is written to {path}.preprocessing.json" in str(caught[-1].message)
    assert samediff.load(f"{path}.preprocessing.json") == net.preprocessing
    if suffix == ".zip":
        assert samediff.load(path).preprocessing == net.preprocessing


def test_images_from_paths_and_bytes(tmp_path):
    image = pytest.importorskip("PIL.Image")
    net = MultiLayerNetwork(nn.VectorInput(3), [nn.Output(3, bias=False)])
    net.set_params(np.eye(3).ravel())
    net.preprocessing, net.class_names = ImageLoader(1, 1, channel_order="bgr"), [*"BGR"]
    net.save(tmp_path / "model.samediff")
    net = samediff.load(tmp_path / "model.samediff")
    image.new("RGB", (5, 3), "red").save(red := tmp_path / "red.png")
    image.new("RGB", (2, 2), "blue").save(blue := io.BytesIO(), "png")
    assert net.predict([red, blue.getvalue()]).tolist() == ["R", "B"]
    assert net.predict(str(red)).tolist() == net.predict(DataSet([[0, 0, 1]])).tolist() == ["R"]


def test_names_alone_find_the_columns_of_files_and_records(tmp_path):
    net = MultiLayerNetwork(nn.VectorInput(3), [nn.Output(1, loss="mse", bias=False)], seed=0)
    net.feature_names = ["a", "b", "c"]
    net.set_params([1, 10, 100])
    (tmp_path / "t.csv").write_text("C,B,A\n3,2,1\n")
    assert net.predict(tmp_path / "t.csv") == net.predict({"b": 2, "A": 1, "c": 3}) == 321


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda: TableEncoder.fit({"a": [1]}), r"gives examples of shape \(1,\)"),
        (lambda: ImageLoader(2, 2), r"shape \(3, 2, 2\)"),
        (lambda: TableEncoder.fit(TABLE, label="price"), "takes 'price' as 2 classes"),
        (lambda: TransformProcess(Schema({"a": "integer"})), "write TableEncoder.fit"),
    ],
)
def test_what_does_not_fit_the_network_is_refused(given, message):
    with pytest.raises(ConfigError, match=message):
        priced().preprocessing = given()


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored["columns"].pop(),
        lambda stored: stored["columns"][0].update(name="other"),
        lambda stored: stored["columns"][1].update(values=["red", "red"]),
        lambda stored: stored.update(label=stored["columns"][0]),
    ],
)
def test_a_damaged_encoder_is_named(damage, tmp_path):
    priced().save(path := tmp_path / "model.samediff")
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    damage((model := json.loads(entries["model.json"]))["preprocessing"])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (entries | {"model.json": json.dumps(model)}).items():
            archive.writestr(name, content)
    with pytest.raises(FormatError, match=r"model\.json.* is damaged"):
        samediff.load(path)


def test_the_csv_example_learns_iris(tmp_path, monkeypatch, capsys):
    iris = pytest.importorskip("sklearn.datasets").load_iris()
    species = iris.target_names[iris.target]
    rows = [[*iris.feature_names, "species"], *np.column_stack([iris.data, species])]
    (tmp_path / "iris.csv").write_text("\n".join(map(",".join, rows)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "iris.csv", "species"])
    runpy.run_path(str(ROOT / "examples" / "csv_classifier.py"))
    assert "Trained on 97 rows" in capsys.readouterr().out
    assert np.mean(samediff.load("classifier.samediff").predict("iris.csv") == species) > 0.94
