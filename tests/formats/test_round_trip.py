"""What is saved comes back, in both formats."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ComputationGraph, DataSet, MultiLayerNetwork, config, nn
from samediff.data import Standardizer, TableEncoder  # noqa: F401, for its settings

SAMPLES = Path(__file__).parent / "samples"
both_formats = pytest.mark.parametrize("suffix", [".samediff", ".zip"])


RESUME = """
import numpy as np, samediff, sys
net, data = samediff.load(sys.argv[1]), np.load("data.npz")
net.fit(data["x"], data["y"], epochs=2, batch_size=5)
np.save("params.npy", net.params())
"""


@both_formats
def test_training_resumes_bit_for_bit_in_another_process(tmp_path, suffix):
    rng = np.random.default_rng(0)
    np.savez(
        tmp_path / "data.npz", x=(x := rng.random((20, 2, 6, 6))), y=(y := rng.integers(3, size=20))
    )
    layers = [nn.Conv2D(4, 3), nn.BatchNorm(), nn.Dropout(rate=0.3), nn.Output(3)]
    stopped, unbroken = (
        MultiLayerNetwork(nn.ImageInput(6, 6, 2), layers, seed=2**64 - 5) for _ in "ab"
    )
    unbroken.fit(x, y, epochs=3, batch_size=5)
    stopped.fit(x, y, batch_size=5)
    stopped.save(tmp_path / f"model{suffix}")
    subprocess.run([sys.executable, "-c", RESUME, f"model{suffix}"], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "params.npy"), unbroken.params())


@both_formats
def test_names_are_only_text(tmp_path, suffix):
    odd = ["@type", "__metadata__", 'naïve/"層"\n']
    layers = {odd[1]: (nn.Dense(2), odd[0]), odd[2]: (nn.Output(3), odd[1])}
    net = ComputationGraph({odd[0]: nn.VectorInput(3)}, layers, odd[2])
    net.class_names, net.feature_names, net.label_name = odd, odd, odd[2]
    net.save(path := tmp_path / f"model{suffix}")
    loaded = samediff.load(path)
    assert [*loaded.inputs, *loaded.layers] == loaded.class_names == loaded.feature_names == odd
    assert loaded.label_name == odd[2]


@both_formats
def test_a_network_without_parameters(tmp_path, suffix):
    MultiLayerNetwork(nn.VectorInput(2), [nn.Activation("relu")]).save(tmp_path / f"m{suffix}")
    assert samediff.load(tmp_path / f"m{suffix}").output([[-1, 2]]).tolist() == [[0, 2]]


def test_a_normalizer_that_dl4j_cannot_apply_is_kept_from_it(tmp_path):
    x = np.random.default_rng(0).normal(5, 2, (4, 3, 3, 2))
    net = MultiLayerNetwork(nn.ImageInput(3, 3, 2, channels_last=True), [nn.Output(1, loss="mse")])
    net.normalizer = Standardizer(channels_last=True).fit(x)
    with pytest.warns(UserWarning, match="only channels-first"):
        net.save(tmp_path / "model.zip")
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        assert "normalizer.bin" not in archive.namelist()
    assert_array_equal(samediff.load(tmp_path / "model.zip").predict(x), net.predict(x))


@pytest.mark.parametrize("name", ["version-1.samediff", "version-1.zip"])
def test_the_sample_of_each_format_version_opens(name):
    """Never write these files again: they stand for those that users have."""
    net = samediff.load(SAMPLES / name)
    assert (net.iteration, net.epoch, net.seed) == (2, 1, 7)
    assert (net.feature_names, net.label_name) == (["width", "height"], "shape")
    assert net.params().tolist() == [1, 0, 0, 1, 0, 0.5]
    assert net.updater_state().tolist() == list(range(12))
    # Standardized by (10, 20) and (2, 4), these are (1, 0) and (0, 0).
    raw = [[12, 20], [10, 20]]
    assert net.predict(raw).tolist() == ["wide", "tall"]
    score = net.score(net.normalizer.transform(DataSet(raw, [0, 1])))
    assert_allclose(score, np.log(1 + np.exp(-0.5)) + 0.5 * 0.01 * 2, rtol=1e-6)


def test_the_sample_with_every_layer_opens():
    net = samediff.load(SAMPLES / "version-1-layers.samediff")
    assert dict(net.layers) == {
        "conv": nn.Conv2D(2, (3, 2), stride=(1, 2), padding="same", dilation=2, activation="relu"),
        "norm": nn.BatchNorm(decay=0.8, eps=1e-3, log_std=True),
        "max": nn.MaxPool2D(2),
        "avg": nn.AvgPool2D(3, stride=2, padding=1, count_padding=True),
        "sum": nn.ElementWise("add"),
        "dense": nn.Dense(2, bias=False, weight_decay=0.1, updater=samediff.train.Nesterovs(0.2)),
        "lstm": nn.LSTM(2, dropout=nn.Dropout(keep=0.9), updater=samediff.train.Sgd(0.3)),
        "drop": nn.Dropout(rate=0.2),
        "steps": nn.RnnOutput(2, loss="mse"),
        "pool": nn.GlobalPool("avg"),
        "both": nn.Merge(),
        "tanh": nn.Activation("tanh"),
        "out": nn.Output(2),
    }
    assert_array_equal(net.params(), np.arange(net.num_params) / 128)


def test_the_sample_of_every_setting_still_reads():
    """The JSON of each built-in class, as model files hold it. Add rows, and never change one."""
    files = SAMPLES.glob("version-1-settings*.jsonl")
    rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    for row in rows:
        assert contains(config.to_json(config.from_json(row)), row)
    ours = {tag for cls, tag in config._TAGS.items() if cls.__module__.startswith("samediff.")}
    assert {row["@type"] for row in rows} == ours


def contains(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        return all(contains(now[key], value) for key, value in then.items())
    return now == then


def trained_with_adam():
    net = MultiLayerNetwork(nn.VectorInput(40), [nn.Dense(100), nn.Output(3)], seed=1)
    net.fit(data := DataSet(np.eye(3, 40, dtype="float32"), np.eye(3, dtype="float32")))
    return net, data


@both_formats
def test_the_updater_state_can_be_left_out(tmp_path, suffix):
    net, data = trained_with_adam()
    net.save(whole := tmp_path / f"whole{suffix}")
    net.save(small := tmp_path / f"small{suffix}", updater=False)
    assert whole.stat().st_size - small.stat().st_size >= 2 * net.params().nbytes
    loaded = samediff.load(small)
    assert (loaded.iteration, loaded.updater) == (1, net.updater)
    net.set_updater_state(np.zeros_like(net.updater_state()))
    for model in (net, loaded):
        model.fit(data)
    assert_array_equal(loaded.params(), net.params())


@pytest.mark.parametrize(("as_graph", "suffix"), [(False, ".fb"), (True, ".samediff")])
def test_a_graph_can_leave_it_out_too(tmp_path, as_graph, suffix):
    net, data = trained_with_adam()
    model = net.to_samediff() if as_graph else net
    model.save(whole := tmp_path / f"whole{suffix}")
    model.save(small := tmp_path / f"small{suffix}", updater=False)
    assert whole.stat().st_size - small.stat().st_size >= 2 * net.params().nbytes
    net.set_updater_state(np.zeros_like(net.updater_state()))
    for model in (net, loaded := samediff.load(small)):
        model.fit(data)
    assert_allclose(loaded["1_b"].value.ravel(), net.param_table["1_b"].ravel(), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.onnx", {"updater": False}, "got `updater`"),
        ("m.zip", {"updater": "no"}, "`updater` of save"),
        ("m.zip", {"masks": True}, "got `masks`"),
        ("m.onnx", {"outputs": ["nowhere"]}, "nowhere"),
    ],
)
def test_a_networks_save_checks_the_options(tmp_path, name, options, message):
    with pytest.raises(samediff.ConfigError, match=message):
        MultiLayerNetwork(nn.VectorInput(2), [nn.Output(2)]).save(tmp_path / name, **options)
    assert not [*tmp_path.iterdir()]
