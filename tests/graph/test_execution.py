"""What is computed and compiled, debugging, and size."""

import json
import os
import subprocess
import sys
import xml.etree.ElementTree as ET

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ConfigError, DataSet, NumericalError, SameDiff, ShapeError, ops, train
from samediff.graph import fusion


def test_only_what_is_asked_for_is_computed_and_any_variable_can_be_fed():
    sd = SameDiff()
    x, unfed = sd.placeholder("x", (None,)), sd.placeholder("unfed", (2,))
    first, second = ops.base.unstack(x.reshape(2, -1))
    y = (first + second).rename("y")
    y + unfed
    assert sd.output({"x": [1, 2]}, "y", first) == {"y": 3, first.name: 1}
    assert sd.output({"x": [1, 2], first: [10]}, "y") == {"y": 12}


def test_setting_values_and_adding_ops_recompile_nothing(no_compiling):
    sd = SameDiff()
    x, w, c = sd.placeholder("x", (None, 2)), sd.var("w", [1.0, 1.0]), sd.constant("c", 1.0)
    y = ((x @ w) * c).reshape(x.length(0), 1).mark_as_loss()
    feeds, data = {"x": np.ones((1, 2))}, DataSet(np.ones((1, 2)))
    (
        y.eval(feeds),
        sd.gradients(feeds),
        sd.fit(data, features="x"),
        y.eval(feeds),
        sd.gradients(feeds),
    )
    with no_compiling():
        w.value, c.value = [2, 3], 10
        (y + 1).rename("later")
        assert y.eval(feeds) == 50
        assert_array_equal(sd.gradients(feeds)["w"], [10, 10])
        assert sd.fit(data).scores == [50]


def test_a_constant_that_fixes_a_shape_can_be_set():
    sd = SameDiff()
    rows = sd.constant("rows", 2)
    y = sd.placeholder("x", (6,)).reshape(rows, -1)
    assert y.eval({"x": np.ones(6)}).shape == y.shape == (2, 3)
    rows.value = 3
    assert y.eval({"x": np.ones(6)}).shape == y.shape == (3, 2)


def test_sizes_that_the_data_decides():
    sd = SameDiff()
    x = sd.placeholder("x", (None,))
    positive = x[x > 0]
    y = (ops.base.fill(positive.mean(), shape=(positive.length(), x.argmax())) * 2).mark_as_loss()
    for values, expected in [([1, -1, 3], np.full((2, 2), 4)), ([1, 5, 3], np.full((3, 1), 6))]:
        assert_array_equal(y.eval({x: values}), expected)
    assert_allclose(sd.gradients({x: [1, -1, 3]}, x)["x"], [4, 0, 4])


def test_a_mismatch_that_only_a_run_shows_names_the_op():
    sd = SameDiff()
    y = (sd.placeholder("a", (None,)) + sd.placeholder("b", (None,))).rename("y")
    with pytest.raises(ShapeError, match=r"'y' \(math.add\) cannot take float32\[2\], float32\[3"):
        y.eval({"a": np.ones(2), "b": np.ones(3)})


def test_debug_mode_names_the_first_op_that_is_not_finite():
    sd = SameDiff()
    x = sd.placeholder("x", (None,))
    _, logs = sd.scan(lambda _, item: (None, ops.math.log(item + 1).rename("log")), None, x)
    y = (logs * 2 + ops.math.sqrt(abs(x)).rename("root")).sum().mark_as_loss()
    assert np.isnan(y.eval({x: [1, -2]}))
    sd.debug = True
    assert y.eval({x: [0]}) == 0
    assert ops.nn.softmax(ops.base.where(x > 0, x, -np.inf) / 2).eval({x: [1, 0]})[0] == 1
    with pytest.raises(NumericalError, match=r"'log' \(math.log\): it is the first"):
        y.eval({x: [1, -2]})
    with pytest.raises(NumericalError, match=r"'root' \(math.sqrt\): its gradient by 'abs_1'"):
        sd.gradients({x: [0]}, x)
    with pytest.raises(NumericalError, match="placeholder 'x' holds NaN"):
        y.eval({x: [np.nan]})


def chain(ops_count):
    sd = SameDiff(dtype="float64")
    x = sd.placeholder("x", (None, 2))
    for _ in range(ops_count // 2):
        x = x * 1.0001 + 0.5
    return sd, x.rename("y").mark_as_loss()


RUN_SAVED = """
import samediff
print(samediff.load("long.samediff").output({"x": [[0, 1]]}, "y")["y"].tolist())
"""


def test_ten_thousand_ops_run_and_save(tmp_path):
    """The code generator that the other tests use overflows its stack on so long a chain."""
    sd, _ = chain(10_000)
    sd.save(tmp_path / "long.samediff")
    command = [sys.executable, "-W", "error", "-c", RUN_SAVED]
    env = os.environ | {"XLA_FLAGS": ""}
    y = json.loads(subprocess.check_output(command, cwd=tmp_path, env=env))
    growth = 1.0001**5000
    assert_allclose(y, np.array([[0, growth]]) + 0.5 * (growth - 1) / 0.0001, rtol=1e-9)


def test_the_work_of_building_saving_and_loading_is_linear(tmp_path):
    """It counts calls, which unlike seconds are the same on every machine."""

    def calls(count):
        def note(*_):
            seen[0] += 1

        seen = [0]
        sys.setprofile(note)
        try:
            chain(count)[0].save(tmp_path / "long.samediff")
            samediff.load(tmp_path / "long.samediff")
        finally:
            sys.setprofile(None)
        return seen[0]

    calls(2)
    assert calls(2000) / calls(500) == pytest.approx(4, rel=0.05)


def small():
    sd = SameDiff()
    x, w = sd.placeholder('<x> "\\N" &lt;', (None, 2)), sd.var("w", shape=(2, 3))
    y = sd.cond(sd.training, lambda: x @ w, lambda: x @ w * 2)
    y.sum(axis=1).rename("loss").mark_as_loss()
    return sd


def test_the_summary_has_a_row_for_each_variable():
    rows = [" ".join(line.split()) for line in small().summary().splitlines()]
    assert "w variable float32[2, 3]" in rows
    assert "loss array, loss float32[None] base.sum(cond_1, axis=1)" in rows
    assert rows[-1] == "6 ops, 6 parameters"


def test_a_picture_shows_names_as_they_are(tmp_path):
    pytest.importorskip("pygraphviz", reason="needs the `draw` extra")
    sd = small()
    sd.draw(tmp_path / "graph.svg")
    texts = {element.text for element in ET.parse(tmp_path / "graph.svg").iter()}
    assert {*sd, "base.matmul", "float32[2, 3]"} <= texts
    sd.draw(tmp_path / "graph.png")
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ConfigError, match=r"\.svg"):
        sd.draw(tmp_path / "graph.txt")


def test_the_gradient_of_a_long_chain_is_right_without_fusion():
    sd = SameDiff(dtype="float64")
    x, w = sd.placeholder("x", (1,)), sd.var("w", 1.01)
    for _ in range(120):
        x = x * w
    assert fusion.compiler_options([x.mark_as_loss()._value]) or jax.default_backend() != "cpu"
    assert sd.gradients({"x": [1]})["w"] == pytest.approx(120 * 1.01**119)
    sd.fit(DataSet([1.0]), features="x", updater=train.Sgd(1))
    assert w.value == pytest.approx(1.01 - 120 * 1.01**119)
