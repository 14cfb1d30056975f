"""Text and binary files, sound and damaged, and what can be done with an imported graph."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataSet, FormatError, SameDiffError, UnsupportedError, train
from samediff.formats import tensorflow
from tests.formats.tensorflow.graphs import Graph, Shape

TEXT = """# A comment
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "w" op: "Const" attr { key: "value" value { tensor {
  dtype: DT_FLOAT tensor_shape { dim { size: 3 } } float_val: 1 float_val: 2 } } } }
node { name: "y" op: "Mul" input: "x:0" input: "w" device: "/gpu:0" }
"""


def read_text(tmp_path, text):
    (tmp_path / "model.pbtxt").write_text(text)
    return tensorflow.read(tmp_path / "model.pbtxt")


def constant(tensor):
    return 'node { name: "c" op: "Const" attr { key: "value" value { tensor {' + tensor + "}}}}"


def test_text_is_read_and_a_last_value_repeats(tmp_path):
    assert tensorflow.is_graph_def(TEXT.encode(), len(TEXT))
    assert_array_equal(
        read_text(tmp_path, TEXT)["y"].eval({"x": [[2], [3]]}), [[2, 4, 4], [3, 6, 6]]
    )


@pytest.mark.parametrize(
    "head", [b"", b"\nhello", b"PK\x03\x04", b"\x08\x08\x12\x07pytorch", b"nodes"]
)
def test_other_files_are_not_taken_for_graphs(head):
    assert not tensorflow.is_graph_def(head, 100)


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [
        ("dtype: DT_HALF half_val: 15360", np.float16(1)),
        ("dtype: DT_BFLOAT16 half_val: 16256", 1),
        ("dtype: DT_INT8 int_val: -3", np.int8(-3)),
        ("dtype: DT_INT64 int64_val: 5000000000", 5_000_000_000),
        ("dtype: DT_BOOL", False),
        ("dtype: DT_COMPLEX64 scomplex_val: 1 scomplex_val: 2", 1 + 2j),
    ],
)
def test_each_way_to_store_a_constant(tmp_path, tensor, expected):
    assert read_text(tmp_path, constant(tensor))["c"].value == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node {", "cannot be parsed"),
        ("versions { producer: 1 }", "no nodes"),
        ('node { name: "y" op: "Neg" input: "x" }', "reads 'x', which nothing computes"),
        ('node { name: "y" op: "Neg" input: "y" }', "depends on itself"),
        ('node { name: "y" op: "Neg" input: "x:y:z" }', "not the name of a tensor"),
        (TEXT + 'node { name: "y" op: "Neg" input: "w" }', "two sources"),
        (TEXT + 'node { name: "z" op: "MatMul" input: "w" }', r"'z' \(MatMul\) does not fit"),
        (constant("dtype: DT_FLOAT tensor_shape { dim { size: 9999999999 } }"), "would fill over"),
        (constant("dtype: DT_FLOAT tensor_shape { dim { size: -2 } }"), "has the shape"),
        (constant('dtype: DT_FLOAT tensor_content: "abc"'), "3 bytes do not fill"),
        ('node { name: "y" op: "Unpack" attr { key: "num" value { i: 999999999 } } }', "results"),
    ],
    ids=range(11),
)
def test_damage_is_named(tmp_path, text, message):
    with pytest.raises(FormatError, match=message):
        read_text(tmp_path, text)


def dense():
    g = Graph()
    weights = g("Identity", g.constant(np.zeros((2, 1), "f4"), name="w"), name="w/read")
    g("MatMul", g.placeholder("x", (None, 2)), weights, name="y")
    return g


def test_changed_bytes_give_a_graph_or_one_of_our_errors(tmp_path):
    content, rng, refused = dense().proto.SerializeToString(), np.random.default_rng(0), 0
    for place in range(len(content)):
        (tmp_path / "m.pb").write_bytes(content[:place] + rng.bytes(1) + content[place + 1 :])
        try:
            tensorflow.read(tmp_path / "m.pb")
        except SameDiffError:
            refused += 1
    assert refused > len(content) / 2


def test_all_that_is_lacking_is_listed(tmp_path):
    g = Graph()
    g("DecodeJpeg", g.placeholder("file", (), object))
    g("VariableV2", shape=Shape(()))
    g("Cast", 1.0, DstT=np.float32, Truncate=True)
    with pytest.raises(UnsupportedError) as caught:
        g.read(tmp_path)
    for part in ("op DecodeJpeg", "'file' of string", "freeze the graph", "truncate of Cast"):
        assert part in str(caught.value)

    g = Graph()
    x = g.placeholder("x", (1, 4, 4, 4))
    g("Relu", g("MaxPool", x, ksize=[1, 1, 1, 2], strides=[1] * 4, padding="VALID"))
    g("DepthToSpace", x, block_size=2, data_format="NCHW_VECT_C")
    with pytest.raises(UnsupportedError, match=r"over examples or channels.*NCHW_VECT_C"):
        g.read(tmp_path)


def test_without_the_definitions_the_error_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto", None)
    with pytest.raises(UnsupportedError, match=r"pip install 'samediff\[tensorflow\]'"):
        read_text(tmp_path, TEXT)


def test_a_constant_can_be_made_to_train_and_the_graph_saved(tmp_path):
    sd = dense().read(tmp_path)
    sd["w"].convert_to_variable()
    ((sd["y"] - sd.placeholder("labels", (None, 1))) ** 2).sum().mark_as_loss()
    data = DataSet(np.array([[1, 2]], "f4"), np.array([[1]], "f4"))
    sd.fit(data, features="x", labels="labels", updater=train.Sgd(0.25))
    sd.save(tmp_path / "model.samediff")
    assert_allclose(samediff.load(tmp_path / "model.samediff")["w"].value, [[0.5], [1]])
