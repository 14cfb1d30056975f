"""Variables, operators, shapes and edits, against NumPy."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import ConfigError, DataError, SameDiff, ShapeError, ops

RNG = np.random.default_rng(0)
A, B = RNG.uniform(0.5, 3, (2, 3, 3))
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"]
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]
BITS = ["and_", "or_", "xor", "lshift", "rshift"]


@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS + BITS)
def test_operators_take_variables_arrays_and_numbers_on_either_side(name):
    apply, sd = getattr(operator, name), SameDiff()
    a, b = ((A * 2).astype(int), B.astype(int)) if name in BITS else (A.round(), B.round())
    x, y = sd.constant("x", a), sd.placeholder("y", (None, 3), b.dtype)
    pairs = [(x, y, a, b), (a, y, a, b), (x, b, a, b)]
    pairs += [] if name == "matmul" else [(x, 2, a, 2), (2, y, 2, b), (a[0, 0], y, a[0, 0], b)]
    results = sd.output({"y": b}, *(apply(p, q) for p, q, _, _ in pairs)).values()
    for got, (*_, p, q) in zip(results, pairs, strict=True):
        assert_allclose(got, apply(p, q), rtol=1e-12, strict=True)


@pytest.mark.parametrize("eager", [False, True])
def test_methods(eager):
    sd = SameDiff(eager=eager)
    x, kept = sd.var("x", a := A - 2), {"axis": 1, "keepdims": True}
    expected = [
        *((getattr(x, f)(**kept), getattr(a, f)(**kept)) for f in ("sum", "prod", "argmin", "min")),
        *((getattr(x, f)(), getattr(a, f)()) for f in ("mean", "max", "argmax", "std", "var")),
        (x.std(0, bias_corrected=True), a.std(0, ddof=1)),
        (x.norm1(1), abs(a).sum(1)),
        (x.norm2(), np.linalg.norm(a)),
        (x.normmax(**kept), abs(a).max(**kept)),
        ((x > 0).any(0), (a > 0).any(0)),
        ((~(x > 0)).all(), (a <= 0).all()),
        (-abs(+x), -abs(a)),
        (x.mmul(B, transpose_b=True), a @ B.T),
        (x.dot(B, 1), (a * B).sum(1)),
        (x.squared_difference(B), (a - B) ** 2),
        (x.assign([1, 2, 3]), np.tile([1.0, 2, 3], (3, 1))),
        (x.astype("int32"), a.astype("int32")),
        (x.reshape(1, -1).T.squeeze(), a.ravel()),
        (x[None].permute(2, 0, 1).swapaxes(0, -1), a[None].transpose(2, 0, 1).swapaxes(0, -1)),
        (x[:2].runtime_shape(), np.array([2, 3])),
        (x.rank() * 100 + x.length() * 10 + x.length(0), np.int64(293)),
    ]
    for variable, value in expected:
        assert_allclose(variable.eval(), value, rtol=1e-12, strict=True)
        assert (variable.shape, variable.dtype) == (value.shape, value.dtype)


def test_kinds_names_and_scopes():
    sd = SameDiff()
    with sd.name_scope("outer"), sd.name_scope("inner"):
        x, w = sd.placeholder("x", (-1, 3)), sd.var("w", shape=(3, 2))
        y = x @ w
    c = sd.constant("x", 1)
    assert [(v.name, v.kind, v.shape, v.dtype) for v in sd.variables()] == [
        ("outer/inner/x", "placeholder", (None, 3), "float32"),
        ("outer/inner/w", "variable", (3, 2), "float32"),
        ("outer/inner/matmul_1", "array", (None, 2), "float32"),
        ("x", "constant", (), "int64"),
    ]
    assert y.rename("y") is sd["y"]
    assert "outer/inner/matmul_1" not in sd
    assert (y.op, [v.name for v in y.inputs]) == ("base.matmul", [x.name, w.name])
    assert {c: 1}[sd.variables("constant")[0]] == 1


def test_dtypes_follow_the_variable():
    sd = SameDiff()
    x, n = sd.placeholder("x", (3,)), sd.placeholder("n", (3,), "int64")
    results = [x * np.sqrt(2.0), x + np.ones(3), x * n, n / 2, n * 0.5, ops.math.exp(n), n.mean()]
    assert {y.dtype.name for y in results} == {"float32"}
    got = sd.output({"x": np.ones(3), "n": [2**40, 0, 0]}, *results, n + 1)
    assert [y.dtype.name for y in got.values()] == ["float32"] * 7 + ["int64"]
    assert [*got.values()][-1][0] == 2**40 + 1


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda x, y: x - y, (None, 3)),
        (lambda x, y: x + np.ones((5, 3)), (5, 3)),
        (lambda x, y: x.reshape(-1, 7), (None, 7)),
        (lambda x, y: x.reshape(2, 6), (2, 6)),
        (lambda x, y: x[:5], (None, 3)),
        (lambda x, y: x[5000], (3,)),
        (lambda x, y: x.T @ y, (3, 3)),
        (lambda x, y: x @ y, (None, 3)),
        (lambda x, y: ops.base.concat(x, y) + x, (None, 3)),
        (lambda x, y: x + x.graph.constant("pos", np.ones((9, 3), "f"))[: x.length(0)], (None, 3)),
        (lambda x, y: x.reshape(x.runtime_shape()[0], 1, -1), (None, 1, 3)),
        (lambda x, y: x.reshape(y.length(0), y.length(0), 3), (None, None, 3)),
        (lambda x, y: x[x > 0], (None,)),
        (lambda x, y: x[2000:], (None, 3)),
        (lambda x, y: x[::2000], (None, 3)),
        (lambda x, y: x[0, (n := y.argmax()) : n + 2], (None,)),
        (lambda x, y: x.reshape(x.graph.placeholder("sizes", (4,), "int32")), (None,) * 4),
        (lambda x, y: x.graph.placeholder("any").permute(0, 2, 1), (None,) * 3),
        (lambda x, y: x[: y.argmax()], (None, 3)),
        (lambda x, y: (x.graph.placeholder("any") @ y).sum(), ()),
        (lambda x, y: x.graph.placeholder("any") + x, None),
    ],
)
def test_partly_known_shapes(build, shape):
    sd = SameDiff()
    assert build(sd.placeholder("x", (None, 3)), sd.placeholder("y", (None, 3))).shape == shape


def test_integers_do_not_wrap_and_a_float64_graph_keeps_every_digit():
    sd = SameDiff(dtype="float64")
    small, i = sd.constant("small", [100, 2], dtype="uint8"), sd.constant("i", np.int32([1, 2]))
    assert ((small < 300) & (small > -1)).all().eval()
    assert (i + 2**40).eval().tolist() == [2**40 + 1, 2**40 + 2]
    with pytest.raises(DataError, match="1099511627776 does not fit int32"):
        i.put(0, 2**40).eval()
    assert_allclose([(i / 3).eval(), ops.math.sqrt(i).eval()], [[1 / 3, 2 / 3], [1, 2**0.5]], 1e-15)
    assert ops.base.one_hot(i, depth=3).dtype == "float64"
    assert ops.base.one_hot(i, depth=3, dtype="float32").dtype == "float32"


def test_shapes_and_gradients_follow_a_replacement():
    sd = SameDiff()
    a, b, fixed = sd.var("a", 2.0), sd.var("b", 3.0), sd.placeholder("fixed", (5, 3))
    (a * a * b).mark_as_loss()
    assert a.gradient.eval() == 12
    a.replace_with(b)
    with pytest.raises(ConfigError, match="no gradient for 'a'"):
        _ = a.gradient
    y = sd.function(lambda x: x * b)(fixed + 1).T
    fixed.replace_with(sd.placeholder("free", (None, 3)))
    assert (y + np.ones((3, 2))).eval({"free": np.ones((2, 3))}).tolist() == [[7, 7]] * 3
    shared = sd.function(lambda x: x * b)
    first, _ = shared(a), shared(a + 1)
    with pytest.raises(ConfigError, match="shares a function"):
        b.replace_with(first)


def test_initializers():
    sd = SameDiff(seed=1)
    assert sd.var("w", shape=(400, 100)).value.var() == pytest.approx(2 / 500, rel=0.03)
    filters = sd.var("f", shape=(5, 5, 40, 30), init="relu")
    assert filters.value.var() == pytest.approx(2 / 1000, rel=0.03)
    assert_array_equal(sd.var("b", shape=(2,), init=0.5).value, [0.5, 0.5])
    assert_array_equal(SameDiff(seed=1).var("w", shape=(400, 100)).value, sd["w"].value)


@pytest.mark.parametrize("eager", [False, True])
def test_values_are_copies_and_setting_one_reaches_what_follows(eager):
    sd, array = SameDiff(eager=eager), np.ones(2)
    w = sd.var("w", array)
    y, twin = w * 2, w.dup()
    array[0] = w.value[1] = y.value[1] = 9
    assert_array_equal(y.value, [2, 2])
    w.value = [3, 4]
    assert_array_equal(y.eval(), [6, 8])
    assert_array_equal((y + twin).value, [7, 9])
    assert_array_equal(y.dup().eval({"w": [0, 1]}), [0, 2])


def test_eager_mode_computes_at_once_and_placeholders_wait():
    sd = SameDiff(eager=True, seed=4)
    c, x = sd.constant("c", [1.0, 2.0]), sd.placeholder("x", (2,))
    index = sd.constant("index", 2)
    with pytest.raises(DataError, match="outside axis 0"):
        c[index]
    assert [*sd] == ["c", "x", "index"]
    assert_array_equal(((x + c) * c).eval({"x": [1, 1]}), [2, 6])

    noise = ops.random.normal(sd.key(), shape=(3,))
    assert_array_equal((noise * 2).value, noise.value * 2)
    assert_array_equal(ops.random.normal(SameDiff(seed=4).key(), shape=(3,)).eval(), noise.value)


def test_replacing_and_removing():
    sd = SameDiff()
    x = sd.placeholder("x", (2,))
    hidden = ops.nn.relu(x)
    y = sd.cond(x.sum() < 9, lambda: hidden * 2, lambda: hidden)
    assert_array_equal(y.eval({"x": [-1, 3]}), [0, 6])
    hidden.replace_with(inserted := hidden + 1)
    assert_array_equal(y.eval({"x": [-1, 3]}), [2, 8])
    assert_array_equal(y.eval({"x": [-1, 30]}), [1, 31])
    with pytest.raises(ConfigError, match="cannot be removed while"):
        sd.remove(inserted)
    sd.remove(y, inserted)
    assert [*sd.dup()] == ["x", "relu_1", "sum_1", "less_1"]
    with pytest.raises(ConfigError, match="no longer in the graph"):
        y + 1


def test_a_control_dependency_runs_its_check():
    sd = SameDiff()
    x = sd.placeholder("x", ())
    y, check = x * 2, ops.base.assert_true(x > 0, message="x must be positive")
    assert y.eval({"x": -1}) == -2
    y.add_control_dependency(check)
    assert y.eval({"x": 1}) == 2
    with pytest.raises(DataError, match="x must be positive"):
        sd.dup().output({"x": -1}, y.name)
    with pytest.raises(ConfigError, match="cannot wait for what is computed from it"):
        check.add_control_dependency(y)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda sd, x: x @ np.ones((4, 2)), ShapeError, r"matmul.*float32\[None, 3\].*\[4, 2\]"),
        (lambda sd, x: x + np.ones((2, 4)), ShapeError, r"\(None, 3\), \(2, 4\)"),
        (lambda sd, x: ops.nn.softmax(x, 1), ConfigError, r"nn.softmax takes \(x, \*, axis=-1\)"),
        (lambda sd, x: ops.base.concat([x, x]), ConfigError, r"\*variables"),
        (lambda sd, x: x.sum(keepdims="no"), ConfigError, "`keepdims` of base.sum"),
        (lambda sd, x: x + np.ones(4), ShapeError, "math.add cannot take"),
        (lambda sd, x: x.sum(2), ShapeError, "base.sum cannot take"),
        (lambda sd, x: x & 1, ShapeError, "bitwise.and_ cannot take float32"),
        (lambda sd, x: x * sd["wide"], ShapeError, r"'x' \(float32.*'wide' \(float64.*astype"),
        (lambda sd, x: x + SameDiff().var("w", 1.0), ConfigError, "'w' belongs to another graph"),
        (lambda sd, x: sd.var("x", 1.0), ConfigError, "already is a placeholder named 'x'"),
        (lambda sd, x: x.rename("wide"), ConfigError, "already is a variable named 'wide'"),
        (lambda sd, x: sd.var("n", np.arange(2)), ConfigError, "'n' has int64"),
        (lambda sd, x: sd.placeholder("p", 3), ConfigError, "`shape` of placeholder 'p'"),
        (lambda sd, x: sd.placeholder("p", (), "flaot32"), ConfigError, "Did you mean 'float32'"),
        (lambda sd, x: sd["wid"], KeyError, "Did you mean 'wide'"),
        (lambda sd, x: bool(x), ConfigError, "sd.cond"),
        (lambda sd, x: [*x], ShapeError, "sd.scan"),
        (lambda sd, x: x.eval(), DataError, "needs the placeholder 'x'"),
        (lambda sd, x: x.eval({"x": [1, 2, 3]}), ShapeError, r"\(None, 3\), but got \(3,\).*None"),
        (lambda sd, x: x.eval({"x": "abc"}), DataError, "text"),
        (lambda sd, x: sd.output([1], x), DataError, "dictionary"),
        (lambda sd, x: x.convert_to_constant(), ConfigError, "kind 'placeholder'"),
        (lambda sd, x: setattr(sd["wide"], "value", [1, 2]), ShapeError, "'wide' has the shape"),
        (lambda sd, x: setattr(sd["count"], "value", 1.5), DataError, "int64 for 'count'.*1.5"),
    ],
)
def test_a_mistake_is_named_and_adds_nothing(mistake, error, message):
    sd = SameDiff()
    x, _, _ = sd.placeholder("x", (None, 3)), sd.var("wide", np.ones(3)), sd.constant("count", 1)
    with pytest.raises(error, match=message):
        mistake(sd, x)
    assert [*sd] == ["x", "wide", "count"]
