"""`/predict`, for each kind of model and of request."""

import base64
import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import samediff
from samediff import ComputationGraph, MultiLayerNetwork, SameDiff, nn, ops
from samediff.data import Schema, TableEncoder, TransformProcess
from samediff.nn.logit_loss import LogitLoss
from tests.serve.tools import (
    CLASSES,
    IRIS_WEIGHTS,
    iris_network,
    iris_probabilities,
    serving,
    softmax,
    with_weights,
)

ROW = [5.1, 3.5, 1.4, 0.2]
RECORD = {"d": 0.2, "c": 1.4, "b": 3.5, "sepal length": 5.1}


def probabilities(predictions):
    return [[*one["probabilities"].values()] for one in predictions]


@pytest.mark.parametrize(
    "body",
    [
        RECORD,
        [RECORD],
        {"records": [RECORD]},
        {"instances": [ROW]},
        ROW,
        [ROW],
        {"Sepal_Length": "5.1", "B": 3.5, "c": "1.40", "d": 0.2, "id": {"any": []}},
        b"\xef\xbb\xbf \r\n" + json.dumps(RECORD).encode(),
    ],
)
def test_every_form_of_a_record_gives_the_same(iris, body):
    (expected,), (found,) = iris_probabilities([ROW]), iris.predict(body)
    assert found["label"] == CLASSES[expected.argmax()]
    assert found["probabilities"] == pytest.approx(dict(zip(CLASSES, expected, strict=True)), 1e-4)


def test_more_examples_than_a_batch_come_back_in_order_and_nothing_compiles(iris, no_compiling):
    rows = np.random.default_rng(0).uniform(0, 6, (11, 4))
    with no_compiling():
        for count in (1, 2, 3, 4, 11):
            found = probabilities(iris.predict(rows[:count].tolist()))
            assert_allclose(found, iris_probabilities(rows[:count]), atol=1e-5)


def test_a_table_goes_through_its_encoder_and_back_to_the_labels_units(houses):
    records = [{"size": 3, "colour": "Blue"}, {"size": None, "colour": "red"}, [1, "green"]]
    reply = houses.ask("/predict", records).json
    values = [one["value"] for one in reply["predictions"]]
    assert values == pytest.approx([200 + 100 * x for x in (1 + 100, 10 + 1000, -1)])
    (warning,) = reply["warnings"]
    assert warning.startswith("records[2], column 'colour': the value is unlike any in training")


def test_a_date_is_read_or_named():
    encoder = TableEncoder.fit({"day": ["2024-01-01", "2024-02-02"]}, kinds={"day": "date"})
    head = nn.Output(1, activation="identity", loss="mse")
    net = with_weights(MultiLayerNetwork(nn.VectorInput(5), [head]), np.eye(5, 1))
    net.preprocessing = encoder
    with serving(net, max_batch=1) as client:
        assert client.values({"day": "1970-01-11"}) == [10]
        assert "'True' is not a date" in client.error({"day": True})
        assert client.error({"day": "03/04/2024"}).endswith("Write dates as 2024-12-31.")


def test_a_record_goes_through_a_transform_process():
    schema = Schema({"a": "number", "unread": "text", "b": "integer"})
    process = TransformProcess(schema).with_columns(c=samediff.data.col("a") * 2).select("c", "b")
    rows = {"a": [1.5, 2.5, 4.0], "unread": ["x", "y", "z"], "b": [3, 9, 4]}
    net = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(1, activation="identity", loss="mse")])
    with_weights(net, [[10], [1]]).preprocessing = TableEncoder.fit(rows, process=process)
    with serving(net, max_batch=1) as client:
        assert client.values([{"b": 3, "a": 1.5}, [2, 1]]) == [33, 41]
        assert "records[1]" in client.error([[1, 1], [1, "x"]])


def test_an_image_comes_as_a_file_in_base64_or_as_pixels(colours, png):
    expected = softmax(np.array([[0.1, 0.2, 2.5]]))
    text = base64.b64encode(file := png((10, 20, 250))).decode()
    pixels = np.broadcast_to(np.array([10, 20, 250])[:, None, None], (3, 2, 2)).tolist()
    for body in (file, [text], f"data:image/png;base64,{text}", {"input": text}, pixels, [pixels]):
        found = colours.predict(body)
        assert found[0]["label"] == "<blue>"
        assert_allclose(probabilities(found), expected, rtol=1e-5)


def test_text_is_never_taken_as_a_path(colours, houses, png, tmp_path):
    (image := tmp_path / "a.png").write_bytes(png("red"))
    (table := tmp_path / "a.csv").write_text("size,colour\n1,red\n")
    assert "images[0]" in colours.error([str(image)])
    for body in (str(table), [str(table)], {"records": str(table)}):
        assert "records[0] must be" in houses.error(body)


def test_several_inputs_and_outputs_go_by_name():
    net = ComputationGraph(
        {"a": nn.VectorInput(1), "b": nn.VectorInput(2)},
        {
            "tags": (nn.LossLayer(activation="sigmoid", loss="xent"), "b"),
            "yes": (nn.LossLayer(activation="sigmoid", loss="xent"), "a"),
            "both": (nn.Merge(), "a", "b"),
        },
        ["tags", "yes", "both"],
    )
    with serving(net, max_batch=1) as client:
        (found,) = client.predict({"a": [np.log(3)], "b": [0, np.log(4)]})
        assert "records[0] lacks the input 'b'" in client.error([{"a": [1]}])
    assert found["tags"] == {"labels": [1], "probabilities": pytest.approx({"0": 0.5, "1": 0.8})}
    assert found["yes"] == {"label": 1, "probabilities": pytest.approx({"0": 0.25, "1": 0.75})}
    assert found["both"] == {"value": pytest.approx([np.log(3), 0, np.log(4)])}


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:The format of", "ignore:A .fb file holds")
@pytest.mark.parametrize("suffix", ["zip", "onnx", "fb"])
@pytest.mark.parametrize("has_encoder", [False, True])
def test_other_formats_are_served_with_the_preprocessing_beside_them(tmp_path, suffix, has_encoder):
    pytest.importorskip({"zip": "zipfile", "onnx": "onnx", "fb": "flatbuffers"}[suffix])
    net, body, names = iris_network(), [0, 0, 1, 0], range(3)
    if has_encoder:
        rows = {"x": [*"abcd"] * 3, "y": (names := CLASSES) * 4}
        net.preprocessing, body = TableEncoder.fit(rows, label="y"), {"x": "c"}
    net.save(path := tmp_path / f"model.{suffix}")
    with serving(path, max_batch=1) as client:
        (found,) = client.predict(body)
    assert found["label"] == names[IRIS_WEIGHTS[2].argmax()]
    assert_allclose(probabilities([found]), softmax(IRIS_WEIGHTS[2:3]), rtol=1e-5)


def test_a_graph_without_an_axis_of_examples_takes_whole_tensors():
    sd = SameDiff()
    x, n = sd.placeholder("x", (2,)), sd.placeholder("n", (), dtype="int32")
    (x * ops.base.cast(n, dtype="float32")).rename("scaled").sum().rename("total")
    with serving(sd, outputs=["scaled", "total"]) as client:
        reply = client.ask("/predict", {"x": [1, 2], "n": 3})
        assert reply.json == {"outputs": {"scaled": [3, 6], "total": 9}}
        assert "n must be a finite number that fits int32" in client.error({"x": [1, 2], "n": 0.5})
        assert "'x' must have the shape [2]" in client.error({"x": [1], "n": 1})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "must be JSON"),
        (b'{"b": NaN}', "line 1 column 7"),
        (b"[" * 5000, "must be JSON"),
        ([], "no examples"),
        ([RECORD, {"b": 1}], "records[1] lacks 'sepal length'"),
        ([RECORD, RECORD | {"c": "tall"}], "records[1], column 'c': 'tall' is not a number"),
        (RECORD | {"c": None}, "records[0], column 'c'"),
        (RECORD | {"c": [1]}, "records[0], column 'c'"),
        (RECORD | {"c": 1e39}, "records[0], column 'c'"),
        (RECORD | {"d": 3e38}, "NaN or infinity for example 0"),
        ([ROW, ROW[:3]], "records[1] must be"),
        ({"Sepal_Length": 1, "SepalLength": 2, "b": 1, "c": 1, "d": 1}, "2 keys that mean"),
    ],
    ids=range(12),
)
def test_a_malformed_record_is_named(iris, body, message):
    assert message in iris.error(body)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"GIF89a and no more", "images[0]: Cannot read"),
        (["*"], "images[0]: expected an image file in Base64"),
        ([[[1, 2], [3, 4]], [[1, 2], [3, "4"]]], "input[1][1][1] must be a number, but is '4'"),
        ([[1, 2], [3]], "input[1] must have the shape of the lists beside it"),
        (np.ones((1, 3, 2, 3)).tolist(), "'input' must have the shape [-1, 3, 2, 2]"),
        ({"inptu": []}, "Did you mean 'input'?"),
    ],
    ids=range(6),
)
def test_a_malformed_image_is_named(colours, body, message):
    assert message in colours.error(body)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["input", "records", "size", "colour"]), inner)
    ),
    max_leaves=6,
)


@pytest.mark.thorough
@settings(max_examples=150)
@given(JSON)
def test_no_json_makes_the_server_fail(houses, colours, body):
    for client in (houses, colours):
        assert client.ask("/predict", json.dumps(body).encode()).status in (200, 400)


def test_a_body_past_the_limit_is_refused_before_it_is_sent(iris):
    with iris.connect() as connection:
        connection.putrequest("POST", "/predict")
        connection.putheader("Content-Length", 100_001)
        connection.endheaders()
        assert connection.getresponse().status == 413
    with iris.connect() as connection:
        connection.request("POST", "/predict", iter([b" " * 60_000] * 2))
        assert connection.getresponse().status == 413


def test_limits_hold_for_what_a_body_stands_for(iris):
    packed = {"Content-Encoding": "gzip"}
    assert iris.predict(gzip.compress(json.dumps(ROW).encode()), packed) == iris.predict(ROW)
    assert "100,000 bytes" in iris.error(gzip.compress(b" " * 100_001), 413, headers=packed)
    assert "not compressed" in iris.error(ROW, headers=packed)
    assert "10,000 examples" in iris.error([{}] * 10_001, 413)


def test_a_body_that_stalls_gives_up_its_place(iris, monkeypatch):
    monkeypatch.setattr("samediff.serve._limits.BODY_SECONDS", 0.01)
    with iris.connect() as connection:
        connection.request("POST", "/predict", b"[", {"Content-Length": "9"})
        assert connection.getresponse().status == 408
    assert iris.metric("samediff_queue") == 0


def test_a_type_of_body_that_the_model_does_not_take_is_named(iris):
    assert "images" in iris.error(b"x", 415, headers={"Content-Type": "image/png"})
    assert "--data-binary" in iris.error(b"x", 415, headers={"Content-Type": "multipart/form-data"})


def test_logits_become_probabilities_but_stay_in_the_protocols_tensor():
    head = nn.Output(2, activation="identity", loss=LogitLoss("mcxent"), validate=False)
    net = MultiLayerNetwork(nn.VectorInput(1), [head])
    net.param_table["0_W"] = np.array([[2, 2 + np.log(3)]])
    request = {"inputs": [{"name": "input", "datatype": "FP32", "shape": [1, 1], "data": [1]}]}
    with serving(net, name="logits", max_batch=1) as client:
        (entry,) = client.predict([[1]])
        tensor, _ = client.ask("/v2/models/logits/infer", request).json["outputs"]
    assert entry == {"label": 1, "probabilities": pytest.approx({"0": 0.25, "1": 0.75})}
    assert_allclose(tensor["data"], [2, 2 + np.log(3)], rtol=1e-6)
