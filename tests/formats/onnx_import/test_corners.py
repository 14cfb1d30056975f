"""Corners of ONNX's definitions that its node tests leave out."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from samediff.formats.onnx import read
from tests.formats.onnx_import.peer import assert_as_runtime, normal

f16, f32, i64 = np.float16, np.float32, np.int64
FAR = 2**63 - 1
ROW, BLOCK, IMAGE = f32([1, 2, 3, 4, 5]), normal(2, 3, 4), normal(1, 1, 14, 26)
LOUD = f16(200 * normal(1, 2, 3, 4))
FAR_OFF, ONES = normal(2, 3) + f32(1e6), np.ones(3, f32)
STATISTICS = {"g": normal(3), "b": normal(3) + 1, "m": normal(3) - 1, "v": f32([1, 2, 3])}


def case(name, opset, nodes, functions="", **arrays):
    """Arrays named `x...` are fed, with free axes, and others are stored. `y...` are outputs."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "own": 1]>'
    model = onnx.parser.parse_model(f"{header} g () => () {{ {nodes} }} {functions}")
    feeds = {key: np.asarray(x) for key, x in arrays.items() if key.startswith("x")}
    for key, x in arrays.items():
        if key in feeds:
            kind = helper.np_dtype_to_tensor_dtype(x.dtype)
            shape = [None] * x.ndim if x.dtype.kind == "f" else x.shape
            model.graph.input.append(helper.make_tensor_value_info(key, kind, shape))
        else:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(x), key))
    for node in model.graph.node:
        for output in node.output:
            if output.startswith("y"):
                model.graph.output.add(name=output)
    return pytest.param(model, feeds, id=name)


def loop(inputs, counter="int64"):
    return f"""last, y = Loop({inputs}, x) <
        body = b ({counter} i, bool go, float[1] s) => (bool on, float[1] t, {counter} seen) {{
            t = Add(s, s)
            total = ReduceSum<keepdims = 0>(t)
            on = Less(total, most)
            seen = Identity(i)
        }}>"""


AS_RUNTIME = [
    case("a size of 0 is false", 13, "s = Shape(x) y = Cast<to = 9>(s)", x=normal(0, 3)),
    case(
        "a slice back from before the start",
        13,
        "y = Slice(x, s, e, a, a) y2 = Slice(known, s, e, a, a) y3 = Slice(x, xs, e, a, xa)",
        x=ROW,
        known=i64([1, 2, 3]),
        s=i64([-9]),
        e=i64([-FAR]),
        a=i64([-1]),
        xs=i64([-9]),
        xa=i64([-1]),
    ),
    case("a huge step", 13, "y = Slice(x, s, e, s, e)", x=ROW, s=i64([0]), e=i64([FAR])),
    case("no lengths to split by", 13, "y, y2 = Split(x, s)", x=BLOCK, s=i64([])),
    case("an old Resize that shrinks", 10, "y = Resize(x, s)", x=IMAGE, s=f32([1, 1, 0.6, 1.5])),
    case("a scale's last digit", 9, "y = Upsample(x, s)", x=IMAGE, s=f32([1, 1, 1.5, 2.2])),
    case(
        "a place on a pixel's border",
        13,
        'y = Resize<nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">'
        '(x, "", "", xs)',
        x=IMAGE,
        xs=i64([1, 1, 46, 22]),
    ),
    case("one grid", 20, "y = AffineGrid(x, s)", x=normal(1, 2, 3), s=i64([1, 1, 2, 3])),
    case("a vector's batch norm", 15, "y = BatchNormalization(x, g, g, g, g)", x=ROW, g=f32([2])),
    case("a power that float16 lacks", 15, "y = Pow(x, p)", x=f16([-1]), p=i64([2049])),
    case("nothing to normalize", 13, "y = LogSoftmax(e) y2 = Hardmax(e)", e=normal(2, 0)),
    case(
        "sums and products of truths",
        18,
        'y = ScatterElements<reduction = "add">(x, i, u)'
        'y2 = ScatterElements<reduction = "mul">(x, i, u)',
        x=np.bool_([0, 1, 1]),
        i=i64([0, 1, 2]),
        u=np.bool_([1, 1, 0]),
    ),
    case(
        "an input that a call leaves out",
        14,
        "y = own.Upper(x)",
        '<domain: "own", opset_import: ["": 14]> Upper (a, k) => (b) { b = Trilu(a, k) }',
        x=BLOCK,
    ),
    case(
        "a body that lists its initializer",
        16,
        """y = Scan(x) <num_scan_inputs = 1,
            body = b (float[3, 4] e, float z = {2}) => (float[3, 4] t) { t = Mul(e, z) }>""",
        x=BLOCK,
    ),
    case("a loop with no inputs to end it", 16, loop('"", ""'), x=f32([1]), most=f32(7)),
    case(
        "a counter that is a vector",
        16,
        loop("n, yes", "int64[1]"),
        x=f32([1]),
        most=f32(7),
        n=i64([5]),
        yes=np.True_,
    ),
    case(
        "a map over a sequence",
        17,
        """s = SequenceConstruct(x, x2)
        t = SequenceMap(s, w) <body = b (float[N] a, float e) => (float[N] o) { o = Add(a, e) }>
        y = ConcatFromSequence<axis = 0>(t)""",
        x=ROW,
        x2=normal(2),
        w=f32(3),
    ),
]


@pytest.mark.parametrize(("model", "feeds"), AS_RUNTIME)
def test_a_corner_is_as_in_onnx_runtime(model, feeds, tmp_path):
    onnx.save(model, path := tmp_path / "model.onnx")
    assert_as_runtime(read(path), path, feeds)


AS_REFERENCE = [
    case(
        "an old batch norm that is not spatial",
        6,
        "y = BatchNormalization<spatial = 0, is_test = 1>(x, g, b, m, v)",
        x=normal(2, 3, 3),
        **STATISTICS,
    ),
    case("a single frame", 17, "y = STFT(signal, step)", signal=normal(1, 8, 1), step=i64(2)),
    case(
        "a variance beyond float16",
        15,
        "y = BatchNormalization(x, g, b, m, v)",
        x=f16(300 * BLOCK),
        **STATISTICS | {"v": f32([1e5, 2e5, 3e5])},
    ),
    case(
        "squares beyond float16",
        18,
        "y = ReduceL2(x) y2 = LpNormalization(x) y3 = GlobalLpPool(x)",
        x=LOUD,
    ),
]


@pytest.mark.parametrize(("model", "feeds"), AS_REFERENCE)
def test_a_corner_is_as_in_onnxs_reference(model, feeds, tmp_path):
    onnx.save(model, path := tmp_path / "model.onnx")
    names = [y.name for y in model.graph.output]
    results = read(path).output(feeds, *names)
    for name, expected in zip(names, ReferenceEvaluator(model).run(names, feeds), strict=True):
        rtol = 1e-2 if expected.dtype == f16 else 1e-4
        assert_allclose(results[name], expected, rtol=rtol, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        case(op, 21, f"y = {op}<stash_type = 11{more}>(x, g, b)", x=FAR_OFF, g=ONES, b=0 * ONES)
        for op, more in [("LayerNormalization", ""), ("GroupNormalization", ", num_groups = 1")]
    ],
)
def test_stash_type_may_ask_for_statistics_in_float64(model, feeds, tmp_path):
    onnx.save(model, path := tmp_path / "model.onnx")
    x = FAR_OFF.astype(float)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    assert_allclose(read(path).output(feeds, "y")["y"], expected, rtol=1e-5)
