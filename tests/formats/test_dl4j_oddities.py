"""The shapes in which DL4J's models turn up."""

import json
import struct
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import samediff
from samediff import FormatError, MultiLayerNetwork, UnsupportedError, formats, nn, train
from samediff.data import ImageScaler
from samediff.formats.dl4j import legacy
from samediff.formats.dl4j.binary import array_bytes, row_bytes, text_bytes
from tests.formats.test_bad_files import entries_of, zipped

JAVA_OBJECT = b"\xac\xed\x00\x05sr\x00\x0bexample.Net"


def old_layer(kind, n_in, n_out, **more):
    fields = {"nin": n_in, "nout": n_out, "activationFunction": "tanh", "l1": 0.0, "l2": 0.0}
    fields |= {"updater": "ADAM", "learningRate": 0.01, "weightInit": "VI", "dropOut": 0.0}
    return {"seed": 7, "layer": {kind: fields | more}}


OLD = {"confs": [old_layer("dense", 2, 3), old_layer("output", 3, 1, lossFunction="RMSE_XENT")]}
PARAMS = np.arange(13, dtype="float32")


@pytest.fixture
def model(tmp_path):
    def write(entries, config=OLD):
        base = {"configuration.json": json.dumps(config), "coefficients.bin": row_bytes(PARAMS)}
        return zipped(tmp_path / "model.txt", base | entries)

    return write


def test_windows_text_and_a_vector_of_rank_one(model):
    config = {"confs": [old_layer("output", 12, 1, lossFunction="MSE", layerName="größe")]}
    text = json.dumps(config, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    for encoding in ("cp1252", "utf-8-sig"):
        entries = {"configuration.json": text.encode(encoding)}
        net = samediff.load(model(entries | {"coefficients.bin": array_bytes(PARAMS)}))
        assert net.layers["0"].name == "größe"
        assert_array_equal(net.params(), PARAMS)


def test_nan_weights_open_with_a_warning(model):
    params = np.where(PARAMS == 7, np.nan, PARAMS)
    with pytest.warns(UserWarning, match="1 of its parameters hold NaN or infinity, such as '0_b'"):
        net = samediff.load(model({"coefficients.bin": row_bytes(params)}))
    assert_array_equal(net.params(), params)


@pytest.mark.parametrize(
    ("entry", "content", "warning"),
    [
        ("updater.bin", JAVA_OBJECT, "updaters start afresh"),
        ("preprocessor.bin", JAVA_OBJECT, "will not be applied"),
        ("normalizer.bin", JAVA_OBJECT, "`predict` will not apply it"),
        (
            "normalizer.bin",
            text_bytes("NORMALIZER") + b"\0\0\0\1" + text_bytes("CUSTOM") + text_bytes("my.Scaler"),
            "Java class my.Scaler",
        ),
    ],
    ids=["updater", "preprocessor", "normalizer", "custom"],
)
def test_what_cannot_be_used_is_kept_through_both_formats(model, tmp_path, entry, content, warning):
    extra = {entry: content, "model.json": b"{}", "../ünï.txt": b"text", "objects/a": JAVA_OBJECT}
    with pytest.warns(UserWarning, match=warning):
        samediff.load(model(extra | {"objects/": b""})).save(tmp_path / "model.samediff")
    (net := samediff.load(tmp_path / "model.samediff")).save(again := tmp_path / "again.zip")
    assert extra.items() <= entries_of(again).items()
    assert "objects/" not in entries_of(again)  # DL4J throws on a folder.
    net.normalizer = ImageScaler()
    net.save(again)
    assert b"IMAGE_MIN_MAX" in entries_of(again)["normalizer.bin"]


def test_a_configuration_alone_and_beside_its_parameters(tmp_path):
    (path := tmp_path / "configuration.json").write_text(json.dumps(OLD | {"dataType": "DOUBLE"}))
    fresh = samediff.load(path)
    assert (fresh.dtype, fresh.seed, fresh.updater) == ("float64", 7, train.Adam(0.01))
    assert fresh.param_table["0_W"].all()
    assert not fresh.param_table["0_b"].any()

    samediff.formats.save(PARAMS, tmp_path / "coefficients.bin")
    for place in (path, tmp_path):
        assert_array_equal(samediff.load(place).params(), PARAMS, strict=True)
    samediff.formats.save(PARAMS[1:], tmp_path / "coefficients.bin")
    with pytest.raises(FormatError, match=r"coefficients.bin is damaged: .*13 .* has 12"):
        samediff.load(path)


def test_a_whole_network_in_java_serialization_is_named_as_such(tmp_path):
    (tmp_path / "net.bin").write_bytes(JAVA_OBJECT)
    with pytest.raises(UnsupportedError, match=r"Java serialization.*ModelSerializer"):
        samediff.load(tmp_path / "net.bin")


def test_before_0_9_each_parameter_has_its_updater_state_together(model):
    m, v = -PARAMS - 1, PARAMS + 1
    pairs = zip(np.split(m, [6, 9, 12]), np.split(v, [6, 9, 12]), strict=True)
    stored = np.concatenate([piece for pair in pairs for piece in pair])
    net = samediff.load(model({"updaterState.bin": row_bytes(stored)}))
    assert_array_equal(net.updater_state(), [*m, *v])
    with pytest.warns(UserWarning, match="no known layout"):
        net = samediff.load(model({"updaterState.bin": row_bytes(-abs(stored))}))
    assert not net.updater_state().any()


def test_old_settings_that_dl4j_drops_are_named(model):
    first = old_layer("dense", 2, 3, biasLearningRate=0.5) | {"learningRatePolicy": "Step"}
    with pytest.warns(UserWarning, match="without its old biasLearningRate, learningRatePolicy"):
        samediff.load(model({}, {"confs": [first, OLD["confs"][1]]}))


def test_old_graphs_keep_the_settings_that_dl4j_loses():
    def upgraded(layer):
        vertex = {"LayerVertex": {"layerConf": {"seed": 1, "layer": layer}}}
        config = legacy.upgrade({"vertices": {"a": vertex}}).config
        assert legacy.upgrade(config).config == config
        return config["vertices"]["a"]["layerConf"]

    beta3 = upgraded({"@class": "DenseLayer", "l1": 0.1, "l2": 0.0})["layer"]
    assert [entry["l1"]["value"] for entry in beta3["regularization"]] == [0.1]
    both = {"l2": 0.0, "dropOut": 0.4, "iupdater": {"@class": "Sgd"}}
    assert upgraded({"dense": both})["layer"]["idropout"]["p"] == 0.4
    assert upgraded({"dense": both | {"dropOut": 0.0}})["layer"]["idropout"] is None
    frozen = upgraded({"FrozenLayer": {"layer": {"batchNormalization": {"l2": 0.0}}}})
    assert (frozen["variables"], frozen["layer"]["layer"]["useLogStd"]) == (["var"], False)


def test_reading_holds_one_copy_of_the_parameters(tmp_path):
    net = MultiLayerNetwork(nn.VectorInput(2000), [nn.Output(2000)], updater=train.Sgd(0.1))
    net.save(path := tmp_path / "large.zip")
    entries = entries_of(path)
    config = json.loads(entries["configuration.json"])
    config["confs"][0]["layer"]["iupdater"] = legacy.upgrade(OLD).config["confs"][0]["layer"][
        "iupdater"
    ]
    zipped(path, entries | {"configuration.json": json.dumps(config)}, compression=0)
    tracemalloc.start()
    try:
        saved = formats.read(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.3 * 4 * net.num_params
    assert_array_equal(saved.values["0_W"], net.param_table["0_W"])
    assert [state.shape for state in saved.slots["0_W"].values()] == [(2000, 2000)] * 2


def buffer(mode, kind, code, values):
    count = struct.pack(">i" if mode in ("DIRECT", "HEAP", "JAVACPP") else ">q", len(values))
    return text_bytes(mode) + count + text_bytes(kind) + np.array(values, code).tobytes()


@pytest.mark.parametrize("mode", ["DIRECT", "HEAP", "JAVACPP", "LONG_SHAPE", "MIXED_DATA_TYPES"])
def test_arrays_go_by_their_strides_in_every_mode(tmp_path, mode):
    shape = buffer(mode, "INT", ">i4", [2, 2, 3, 1, 2, 0, 1, ord("c")])
    (tmp_path / "x").write_bytes(shape + buffer(mode, "HALF", ">f2", range(6)))
    assert samediff.load(tmp_path / "x").tolist() == [[0, 2, 4], [1, 3, 5]]


def test_an_empty_array_has_no_data(tmp_path):
    info = [2, 0, 3, 0, 0, 1 << 17 | 8, 1, ord("c")]
    (tmp_path / "x").write_bytes(buffer("MIXED_DATA_TYPES", "LONG", ">i8", info))
    assert_array_equal(samediff.load(tmp_path / "x"), np.zeros((0, 3), "int32"), strict=True)


def test_saved_data_sets_are_written_back_as_they_were(fixtures, tmp_path):
    data = samediff.load(fixtures / "mnist" / "mnist-train-0.bin")
    assert (data.features.shape, data.labels.sum(1).tolist()) == ((64, 784), [1] * 64)
    formats.save(data, tmp_path / "again.bin")
    assert_array_equal(samediff.load(tmp_path / "again.bin").features, data.features, strict=True)


def test_recorded_evaluations_give_their_recorded_figures(fixtures):
    paths = [*fixtures.glob("dl4j/eval_100b/*"), *fixtures.glob("replay/*/evaluation/*")]
    for path in paths:
        result, java = samediff.load(path), json.loads(path.read_text())
        assert java["@class"].endswith(f".{type(result).__name__}")
        for label, curve in enumerate(java.get("underlying", ())):
            if curve["countActualPositive"]:
                areas = pytest.approx((curve["auc"], curve["auprc"]), abs=1e-6)
                assert (result.auc(label), result.auprc(label)) == areas
        if "truePositives" in java:
            assert result.accuracy == java["truePositives"]["totalCount"] / java["numRowCounter"]
        if "labelCountsEachClass" in java:
            assert result.label_counts.tolist() == java["labelCountsEachClass"]["data"]
        if "sumAbsErrorsPerColumn" in java:
            assert result.mae("col_1") == pytest.approx(java["sumAbsErrorsPerColumn"][1] / 150)
    assert len(paths) > 20
