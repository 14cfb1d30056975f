"""The Open Inference Protocol, through Triton's client, and the server's descriptions of itself."""

import re
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import SameDiff, ops
from tests.fragments import fragment
from tests.serve.tools import CLASSES, iris_probabilities, serving, softmax

triton = pytest.importorskip("tritonclient.http")
utils = pytest.importorskip("tritonclient.utils")

ROWS = np.random.default_rng(0).uniform(0, 6, (6, 4)).astype("float32")
INPUT = {"name": "input", "datatype": "FP32", "shape": [1, 4], "data": [1, 2, 3, 4]}


def connect(client):
    return closing(triton.InferenceServerClient(client.address, network_timeout=120))


def tensor(name, array, binary=True):
    made = triton.InferInput(name, [*array.shape], utils.np_to_triton_dtype(array.dtype))
    made.set_data_from_numpy(array, binary_data=binary)
    return made


def test_health_and_metadata(iris):
    with connect(iris) as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        assert client.is_model_ready("iris", "1")
        assert not client.is_model_ready("iris", "2")
        assert not client.is_model_ready("other")
        assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
        described = client.get_model_metadata("iris")
        with pytest.raises(utils.InferenceServerException, match="only version 1 of 'iris'"):
            client.infer("other", [tensor("input", ROWS)])
    assert described["inputs"] == [{"name": "input", "datatype": "FP32", "shape": [-1, 4]}]
    assert described["outputs"] == [
        {"name": "0", "datatype": "FP32", "shape": [-1, 3]},
        {"name": "label", "datatype": "BYTES", "shape": [-1]},
    ]


@pytest.mark.parametrize(
    ("binary", "compression"), [(False, None), (True, None), (True, "gzip"), (True, "deflate")]
)
def test_raw_values_give_probabilities_and_labels(iris, binary, compression):
    with connect(iris) as client:
        result = client.infer(
            "iris",
            [tensor("input", ROWS, binary)],
            outputs=[triton.InferRequestedOutput(name, binary) for name in ("label", "0")],
            request_id="7",
            request_compression_algorithm=compression,
        )
    expected = iris_probabilities(ROWS)
    assert result.get_response()["id"] == "7"
    assert_allclose(result.as_numpy("0"), expected, atol=1e-5)
    labels = [x.decode() if binary else x for x in result.as_numpy("label")]
    assert labels == [CLASSES[index] for index in expected.argmax(1)]


@pytest.mark.parametrize("binary", [False, True])
def test_a_table_has_an_input_for_each_column(houses, binary):
    colour = tensor("colour", np.array(["red", "blue"], object), binary)
    with connect(houses) as client:
        inputs = client.get_model_metadata("houses")["inputs"]
        result = client.infer("houses", [colour, tensor("size", np.array([[2.0], [2.0]]), binary)])
    assert [(x["name"], x["datatype"]) for x in inputs] == [("size", "FP64"), ("colour", "BYTES")]
    assert_allclose(result.as_numpy("0"), [[100_200], [10_200]])


def test_images_come_as_files(colours, png):
    files = np.array([png((200, 0, 0)), png((0, 100, 0))], object)
    with connect(colours) as client:
        result = client.infer("colours", [tensor("input", files)])
    assert_allclose(result.as_numpy("1"), softmax(np.array([[2, 0, 0], [0, 1, 0]])), rtol=1e-5)


@pytest.mark.parametrize("binary", [False, True])
def test_a_graph_keeps_every_type(binary):
    arrays = {
        "bool": np.array([True, False]),
        "int64": np.array([2**62 + 1, -1]),
        "uint8": np.array([255, 0], "uint8"),
        "float16": np.array([0.5, -2], "float16"),
        "float64": np.array([0.1, 1e300]),
    }
    sd = SameDiff()
    for name in arrays:
        ops.base.identity(sd.placeholder(name, (None,), dtype=name)).rename(f"same {name}")
    with serving(sd, name="a b", max_batch=2) as server, connect(server) as client:
        result = client.infer(
            "a b",
            [tensor(name, x, binary) for name, x in arrays.items()],
            outputs=[triton.InferRequestedOutput(f"same {name}", binary) for name in arrays],
        )
    for name, x in arrays.items():
        assert_array_equal(result.as_numpy(f"same {name}"), x, strict=True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([], "The body must be an object"),
        ({}, "inputs must be a list"),
        ({"inputs": []}, "lacks the input 'input'"),
        ({"inputs": [INPUT, INPUT]}, "inputs[1].name"),
        ({"inputs": [INPUT | {"name": "x"}]}, "'x', which is no input"),
        ({"inputs": [INPUT | {"datatype": "FLOAT"}]}, "inputs[0].datatype"),
        ({"inputs": [INPUT | {"shape": [-1, 4]}]}, "inputs[0].shape"),
        ({"inputs": [INPUT | {"shape": [2**40, 4]}]}, "inputs[0].data must have the shape"),
        ({"inputs": [INPUT | {"shape": [2, 2]}]}, "'input' must have the shape [-1, 4]"),
        ({"inputs": [INPUT | {"data": None}]}, "inputs[0] must have either"),
        ({"inputs": [INPUT | {"data": [1, 2, None, 4]}]}, "inputs[0].data[2] must be a number"),
        ({"inputs": [INPUT | {"datatype": "UINT8", "data": [1, 256, 3, 4]}]}, "data[1] must be"),
        ({"inputs": [INPUT | {"datatype": "BYTES"}]}, "inputs[0].data must hold text"),
        ({"inputs": [INPUT | {"parameters": {"binary_data_size": 16}}]}, "has 0 bytes left"),
        ({"inputs": [INPUT], "outputs": [{"name": "lable"}]}, "Did you mean 'label'?"),
        ({"inputs": [INPUT], "parameters": {"priority": 1}}, "parameters has 'priority'"),
        ({"inputs": [INPUT], "id": 1}, "id must be text"),
    ],
    ids=range(17),
)
def test_a_malformed_request_is_named(iris, body, message):
    assert message in iris.error(body, path="/v2/models/iris/infer")


def test_damaged_binary_data_is_named(colours):
    files = tensor("input", np.array([b"abcd"], object))
    body, length = triton.InferenceServerClient.generate_request_body([files])

    def error(body, length):
        headers = {"Inference-Header-Content-Length": str(length)}
        return colours.error(body, path="/v2/models/colours/infer", headers=headers)

    assert "input[0]: Cannot read" in error(body, length)
    assert "each after its length" in error(body.replace(b"\4\0\0\0", b"\5\0\0\0"), length)
    assert "1 bytes that no binary_data_size covers" in error(body + b"x", length)
    assert "Inference-Header-Content-Length" in error(body, -1)


def test_openapi_describes_the_requests_and_replies_of_this_model(houses, colours):
    validate = pytest.importorskip("jsonschema").validate
    pixels = np.zeros((3, 2, 2)).tolist()
    for client, body in ((colours, pixels), (houses, [{"size": None, "colour": "red"}])):
        post = client.ask("/openapi.json").json["paths"]["/predict"]["post"]
        reply = post["responses"]["200"]["content"]["application/json"]["schema"]
        validate(client.ask("/predict", body).json, reply)
    request = post["requestBody"]["content"]["application/json"]["schema"]
    validate(body, request)
    assert request["anyOf"][1]["required"] == ["size", "colour"]


def test_the_docs_page_needs_no_other_host(colours):
    links = re.findall(r'(?:src|href)="(.*?)"', colours.ask("/docs").text)
    assert links
    assert all(link.startswith("/") and colours.ask(link).status == 200 for link in links)
    assert "/docs" in colours.error(None, 404, "/nothing")


def test_the_manuals_client(iris, capsys):
    before, after = fragment("serving.md").split("localhost:8000")
    exec(before + iris.address + after, {})
    assert CLASSES[iris_probabilities([[5.1, 3.5, 1.4, 0.2]]).argmax()] in capsys.readouterr().out
