"""Graphs in ONNX's text form, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff.errors import FileError, FormatError, UnsupportedError
from samediff.formats.onnx import is_onnx, read
from tests.formats.onnx_import.peer import assert_as_runtime, normal


@pytest.fixture
def write(tmp_path):
    def write(text, opset=18, **arrays):
        header = f'<ir_version: 8, opset_import: ["": {opset}, "own": 1]>'
        model = onnx.parser.parse_model(header + text)
        stored = (onnx.numpy_helper.from_array(x, name) for name, x in arrays.items())
        model.graph.initializer.extend(stored)
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return write


DENSE = """g (float[N, 3] x) => (float[N, 2] y, float[N, 2] add_1) {
    add_1 = Gemm<transB = 1>(x, w, b)
    normed = BatchNormalization(add_1, gamma, beta, mean, variance)
    beta2 = Identity(beta)
    shifted = Add(normed, beta2)
    y = Mul(shifted, half)
}"""
WEIGHTS = {"w": normal(2, 3), "b": normal(2), "gamma": normal(2) + 1, "beta": normal(2) - 1}
STORED = WEIGHTS | {"mean": normal(2), "variance": np.float32([1, 2]), "half": np.float32(0.5)}


def test_names_are_kept_and_only_weights_are_variables(write):
    sd = read(path := write(DENSE, **STORED))
    assert is_onnx(path.read_bytes(), path.stat().st_size)
    assert {v.name for v in sd.variables("variable")} == {*WEIGHTS, "beta2"}
    assert {v.name for v in sd.variables("constant")} == {"mean", "variance", "half"}
    assert (sd["normed"].op, sd["x"].shape, sd["w"].shape) == ("nn.batch_norm", (None, 3), (2, 3))
    assert_as_runtime(sd, path, {"x": normal(4, 3)})


CONTROL = """g (float[N, 2] x, int64 n) => (
    float[N, 2] picked, float[2] total, float[2, N] sums, float[N, 2] power, float[N, 2] grown,
    float[K] sizes, float[N, 2] called
) <float zero = {0}, float big = {30}, bool yes = {1}, float[2] zeros = {0, 0}, int64 all = {99}> {
    sum = ReduceSum<keepdims = 0>(x)
    positive = Greater(sum, zero)
    picked = If(positive) <
        then_branch = a () => (float[N, 2] p) { p = MatMul(x, w) },
        else_branch = b () => (float[N, 2] q) <float[2] v = {2, 3}> { q = Mul(x, v) }
    >
    total, sums = Scan(zeros, x) <
        num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
        body = c (float[2] s, float[2] row) => (float[2] t, float[2] u) {
            t = Add(s, row)
            u = Identity(t)
        }
    >
    power = Loop(n, yes, x) <
        body = d (int64 i, bool go, float[N, 2] z) => (bool on, float[N, 2] next) {
            on = Identity(go)
            next = MatMul(z, w)
        }
    >
    grown, sizes = Loop(all, yes, x) <
        body = e (int64 j, bool go2, float[N, 2] h) => (bool on2, float[N, 2] h2, float size) {
            h2 = Add(h, h)
            size = ReduceL1<keepdims = 0>(h2)
            on2 = Less(size, big)
        }
    >
    leaked = own.Leak<slope = 0.5>(x)
    called = own.Leak(leaked)
}
<domain: "own", opset_import: ["": 18]>
Leak <slope: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""


def test_control_flow_and_functions_run_save_and_have_gradients(write, tmp_path):
    path = write(CONTROL, w=(w := normal(2, 2)))
    read(path).save(tmp_path / "graph.samediff")
    sd, x = samediff.load(tmp_path / "graph.samediff"), normal(3, 2)
    assert {v.name for v in sd.variables("variable")} >= {"w", "v"}
    assert_as_runtime(sd, path, {"x": x, "n": np.array(2)}, {"x": -x, "n": np.array(0)})
    slope = sd.differentiate("power", "x").eval({"x": x, "n": 2})
    assert_allclose(slope, np.ones((3, 2)) @ (w @ w).T, rtol=1e-5)


OLD = """g (float[N, 2, 3, 4] x) => (float[N, 2, 3, 4] soft, float[N, 2, 4, 4] up, float[N, 6] y) {
    soft = Softmax<axis = 2>(x)
    clipped = Clip<min = -0.5>(x)
    padded = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 1], value = 2.0>(clipped)
    cut = Slice<starts = [0, 1], ends = [2, 1000], axes = [2, 3]>(padded)
    up = Upsample<scales = [1.0, 1.0, 2.0, 1.0]>(cut)
    top, places = TopK<k = 1>(x)
    left, right = Split<axis = 1, split = [1, 1]>(top)
    both = Concat<axis = 2>(left, right)
    y = Squeeze<axes = [1, 3]>(both)
}"""


def test_an_old_opset_has_its_own_meanings(write):
    assert_as_runtime(read(path := write(OLD, opset=7)), path, {"x": normal(2, 2, 3, 4)})


SIZES = """g (float[N, 3] x, float[M, 3] z) => (float[M, P, 3] y, int64[1] parts, int64[Q] steps)
<int64[2] rest = {-1, 3}, int64 one = {1}> {
    n = Shape<end = 1>(x)
    m = Shape<end = 1>(z)
    shape = Concat<axis = 0>(m, rest)
    y = Reshape(x, shape)
    parts = Shape<start = 1, end = 2>(y)
    stop = Squeeze(n)
    start = Squeeze(m)
    steps = Range(start, stop, one)
}"""


def test_two_free_axes_are_not_taken_to_be_equal(write):
    assert_as_runtime(read(path := write(SIZES)), path, {"x": normal(6, 3), "z": normal(2, 3)})


def test_all_that_cannot_be_mapped_is_listed_at_once(write):
    path = write(
        """g (float[1, 1, 2] x, string[2] words) => (float[1] y) {
            a = own.Mystery(x)
            b = own.Mystery(a)
            c = LSTM<clip = 1.0>(b, x, x)
            d = StringNormalizer(words)
            y = Cast<to = 8>(x)
        }"""
    )
    with pytest.raises(UnsupportedError) as caught:
        read(path)
    for part in ("Mystery", "'a', 'b'", "`clip`", "StringNormalizer", "'words'", "type string"):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{ y = Relu(z) }", "reads 'z'"),
        ("{ y = Add(x) }", "cannot take the inputs"),
        ("{ y = Concat(x, x) }", "attribute `axis`"),
        (
            '{ y = own.F(x) } <domain: "own", opset_import: ["own": 1]>'
            "F (a) => (b) { b = own.F(a) }",
            "calls itself",
        ),
    ],
)
def test_a_graph_that_breaks_the_rules_is_damaged(write, text, problem):
    with pytest.raises(FormatError, match=problem):
        read(write("g (float[2] x) => (float[2] y)" + text))


def test_a_file_that_is_cut_short_is_damaged(write):
    path = write(DENSE, **STORED)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(FormatError, match="cut short"):
        read(path)


def test_external_data_is_read_only_from_the_models_folder(write, tmp_path):
    (folder := tmp_path / "inner").mkdir()
    path, model = folder / "model.onnx", onnx.load(write(DENSE, **STORED))
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    for name, array in STORED.items():
        assert_allclose(read(path)[name].value, array)

    def read_with(key, value):
        changed = onnx.load(path, load_external_data=False)
        next(e for e in changed.graph.initializer[0].external_data if e.key == key).value = value
        (folder / "changed.onnx").write_bytes(changed.SerializeToString())
        read(folder / "changed.onnx")

    (tmp_path / "outside").write_bytes((folder / "data").read_bytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    for location in ("../outside", str(tmp_path / "outside"), "link"):
        with pytest.raises(FormatError, match="leads outside"):
            read_with("location", location)
    for key in ("offset", "length"):
        with pytest.raises(FormatError, match="needs 24 bytes"):
            read_with(key, str(2**40))
    with pytest.raises(FileError, match="absent"):
        read_with("location", "absent")
