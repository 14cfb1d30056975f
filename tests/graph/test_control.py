"""Branches, loops, functions and tensor arrays, against the same in plain Python."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ConfigError, DataError, SameDiff, ShapeError, ops
from samediff.graph import TensorArray, check_gradients
from tests.ops.case import normal

W, XS = normal(3, 3) / 2, normal(4, 3)


def nested(sd, xs, w):
    @sd.function
    def cell(h, x):
        return ops.nn.tanh(h @ w + x)

    def step(h, x):
        def halve(turns, h):
            return turns + 1, sd.cond(h[0] > 0, lambda: h / 2, lambda: cell(h, x) / 4)

        turns, h = sd.while_loop(lambda _, h: h.norm2() > 0.3, halve, (0, cell(h, x)), max_turns=8)
        return h, {"h": h, "turns": turns}

    last, outputs = sd.scan(step, np.zeros(3), xs, reverse=True)
    return (outputs["h"] ** 2).sum() + last.sum(), outputs["turns"]


def nested_in_python(xs, w):
    h, total, counts = np.zeros(3), 0, []
    for x in xs[::-1]:
        h, turns = np.tanh(h @ w + x), 0
        while np.linalg.norm(h) > 0.3:
            h, turns = h / 2 if h[0] > 0 else np.tanh(h @ w + x) / 4, turns + 1
        total, counts = total + (h**2).sum(), [turns, *counts]
    return total + h.sum(), counts


def test_nested_control_flow_is_saved_and_differentiated(tmp_path):
    sd = SameDiff(dtype="float64")
    total, turns = nested(sd, sd.placeholder("xs", (None, 3)), sd.var("w", W))
    total.mark_as_loss().graph["w"].gradient.rename("dw")
    assert turns.shape == (None,)
    sd.save(tmp_path / "nested.samediff")
    loaded = samediff.load(tmp_path / "nested.samediff")
    assert loaded.summary() == sd.summary()
    got_total, got_turns, grad = loaded.output({"xs": XS}, total.name, turns.name, "dw").values()
    assert got_total == pytest.approx(nested_in_python(XS, W)[0], rel=1e-12)
    assert_array_equal(got_turns, nested_in_python(XS, W)[1])
    change = normal(3, 3, seed=1) * 1e-6
    ahead, behind = (nested_in_python(XS, W + sign * change)[0] for sign in (1, -1))
    assert (grad * change).sum() == pytest.approx((ahead - behind) / 2, rel=1e-6)


def test_eager_mode_runs_control_flow():
    sd = SameDiff(eager=True, dtype="float64")
    total, _ = nested(sd, sd.constant("xs", XS), sd.var("w", W))
    assert total.value == pytest.approx(nested_in_python(XS, W)[0], rel=1e-12)


def test_a_tensor_array_is_filled_in_a_loop():
    sd = SameDiff(dtype="float64")
    xs = sd.placeholder("xs", (None, 3))
    source, empty = TensorArray(xs), sd.tensor_array(xs.length(0), (3,))

    def body(i, total, array):
        total = total * source.read(i)
        return i + 1, total, array.write(i, total)

    start = 0, np.ones(3), empty
    *_, array = sd.while_loop(lambda i, *_: i < source.size(), body, start, max_turns=6)
    assert array.stack().mark_as_loss().shape == (None, 3)
    assert_allclose(array.concat().eval({xs: XS}), XS.cumprod(0).ravel())
    assert check_gradients(sd, {xs: XS}, xs)["xs"] < 1e-7
    with pytest.raises(DataError, match="outside axis 0"):
        array.read([0, 4]).eval({xs: XS})
    with pytest.raises(DataError, match="still holds after max_turns=6"):
        sd.gradients({xs: normal(7, 3)}, xs)


def test_sizes_that_change_with_the_turn_run_uncompiled():
    sd = SameDiff(dtype="float64")
    x = sd.var("x", [1.0, -2.0, 3.0])

    def body(i, total):
        start = x[: i + 1]
        return i + 1, total + (start[start > 0] ** 2).sum()

    _, total = sd.while_loop(lambda i, _: i < 3, body, (0, 0.0), max_turns=5)
    assert total.mark_as_loss().eval() == 12
    assert_array_equal(x.gradient.eval(), [6, 0, 6])


def test_only_the_branch_that_is_taken_is_checked_or_differentiated():
    sd = SameDiff()
    x, i = sd.var("x", [0.0, 4.0]), sd.placeholder("i", (), "int32")
    y = sd.cond(i < 2, lambda: ops.math.sqrt(x[i]), lambda: 7.0).mark_as_loss()
    assert [y.eval({i: 1}), y.eval({i: 5})] == [2, 7]
    assert_array_equal(x.gradient.eval({i: 5}), [0, 0])
    with pytest.raises(DataError, match="outside axis 0"):
        y.eval({i: -3})


def test_a_failed_check_ends_a_loop():
    sd = SameDiff()
    x = sd.constant("x", [1, 2, 3])
    with pytest.raises(DataError, match="outside axis 0"):
        sd.while_loop(lambda i: x[i] > 0, lambda i: i + 1, 0).eval()


def test_a_gradient_inside_a_loop_descends():
    sd = SameDiff(dtype="float64")
    target = sd.var("target", 3.0)

    def descend(x, _):
        return x - 0.25 * sd.differentiate((x - target) ** 2, x), None

    x, _ = sd.scan(descend, 0.0, np.zeros(3))
    assert x.eval() == 3 * 7 / 8
    assert sd.differentiate(x, target).eval() == 7 / 8


def test_each_turn_call_and_run_draws_anew_and_a_function_is_built_once():
    sd = SameDiff(seed=0)
    noisy = sd.function(lambda x: x + ops.random.normal(sd.key(), shape=()))
    calls = [noisy(0.0), noisy(0.0)]
    _, turns = sd.scan(lambda _, x: (None, noisy(x)), None, sd.constant("zeros", [0.0] * 3))
    draws = [y for _ in range(2) for y in sd.output({}, *calls, turns).values()]
    assert len(set(np.hstack(draws))) == 10
    assert [v.op for v in sd.variables()].count("random.normal") == 1


def test_numbers_take_the_type_that_they_meet():
    sd = SameDiff()
    x, i = sd.constant("x", np.float64(0.75)), sd.constant("i", np.int32(3))
    results = [
        sd.cond(i < 0, lambda: x, lambda: 0),
        sd.cond(i > 0, lambda: 0.1, lambda: x),
        sd.cond(i > 0, lambda: 7, lambda: i),
        sd.while_loop(lambda total: total < 2, lambda total: total + x, 0),
    ]
    got = [(y.item(), y.dtype) for y in sd.output({}, results).values()]
    assert got == [(0, "float64"), (0.1, "float64"), (7, "int32"), (2.25, "float64")]


def test_a_branch_can_guard_on_a_size_and_a_function_takes_settings():
    sd = SameDiff()
    x = sd.placeholder("x", (None,))
    pick = sd.function(lambda x, place, negated: -x[place] if negated else x[place])
    y = sd.cond(x.length(0) > 2, lambda: pick(x, 2, True), lambda: pick(x, 0, False))
    assert [y.eval({x: [5]}), y.eval({x: [5, 6, 7]})] == [5, -7]


def test_a_sliding_window():
    sd = SameDiff()
    x = sd.constant("x", [1.0, 2.0, 4.0])
    _, total = sd.while_loop(
        lambda i, _: i < 2, lambda i, total: (i + 1, total + x[i : i + 2]), (0, np.zeros(2))
    )
    assert total.eval().tolist() == [3, 6]


def recursive(sd, x):
    again = sd.function(lambda x: again(x + 1))
    again(x)


def leak(sd, x):
    def branch():
        inner.append(x + 1)
        return x

    inner = []
    sd.cond(True, branch, lambda: inner[0] * 2)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda sd, x: sd.cond(x, lambda: x, lambda: x), ShapeError, "one boolean"),
        (lambda sd, x: sd.cond(True, lambda: x, lambda: x[:1]), ShapeError, "Both branches"),
        (lambda sd, x: sd.cond(True, lambda: x, lambda: (x, x)), ConfigError, r"got \(x, x\)"),
        (lambda sd, x: sd.cond(True, x, x), ConfigError, "function"),
        (
            lambda sd, x: sd.while_loop(lambda n: n < 3, lambda n: n + 0.5, np.int64(0)),
            ShapeError,
            "int64",
        ),
        (
            lambda sd, x: sd.while_loop(lambda *_: True, min, (1, x), max_turns=0),
            ConfigError,
            "max",
        ),
        (lambda sd, x: sd.scan(lambda s, item: s, 0.0, x), ConfigError, "a pair"),
        (lambda sd, x: sd.scan(lambda *xs: xs, 0.0, (x, np.ones(5))), ShapeError, "one length"),
        (recursive, ConfigError, "at most 32 deep"),
        (leak, ConfigError, "exists only in there"),
    ],
)
def test_a_mistake_is_named_and_adds_nothing(mistake, error, message):
    sd = SameDiff()
    with pytest.raises(error, match=message):
        mistake(sd, sd.placeholder("x", (2,)))
    assert [*sd.dup()] == ["x"]


def test_a_gradient_through_a_while_loop_needs_its_bound():
    sd = SameDiff()
    x = sd.var("x", 1.5)
    y = sd.cond(x > 1, lambda: sd.while_loop(lambda y: y < 9, lambda y: y * x, x), lambda: x)
    assert y.mark_as_loss().eval() == 1.5**6
    with pytest.raises(ConfigError, match="max_turns"):
        sd.gradients({})
