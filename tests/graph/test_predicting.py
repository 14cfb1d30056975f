"""A graph's stored arrays stay packed between calls. NumPy is the reference."""

import numpy as np
import pytest

from samediff import DataSet, SameDiff, SameDiffError, ShapeError, kernels, ops, train
from samediff.kernels.library import Library
from tests.kernels.checks import assert_same, draws


@pytest.fixture
def sd():
    sd = SameDiff()
    w, scale = draws((80, 70), (80,), scale=0.2)
    halves = ops.base.split(sd.var("w", w).permute(1, 0), parts=2, axis=1)
    sums = sd.placeholder("x", (None, 70)) @ ops.base.concat(*halves[::-1], axis=1)
    y = (sums * ops.math.exp(sd.constant("scale", scale))).rename("y")
    (y * y).mean().mark_as_loss()
    return sd


def check(sd, **fed):
    (x,), arrays = draws((5, 70)), {name: sd[name].value for name in ("w", "scale")} | fed
    wanted = x @ np.roll(arrays["w"], 40, 0).T * np.exp(arrays["scale"])
    for rows in 1, 5, 1:
        assert_same(sd.output({"x": x[:rows], **fed}, "y")["y"], wanted[:rows])


def test_it_predicts_by_its_latest_arrays(sd):
    class Checker(train.Listener):
        def on_iteration(self, model, iteration):
            check(model)

    w, scale, x = draws((80, 70), (80,), (8, 70), scale=0.5)
    check(sd)
    sd["w"].value = w
    check(sd)
    check(sd, w=-w)
    settings = {"features": ["x"], "labels": [], "batch_size": 4, "progress": False}
    sd.fit(DataSet(x), updater=train.Sgd(1.0), listeners=[Checker()], **settings)
    assert np.abs(sd["w"].value - w).max() > 0.01
    check(sd)
    for name, array in ("w", w), ("scale", scale):
        sd[name].value = array
        check(sd)


def test_requests_and_shapes_share_what_follows_from_the_arrays(sd, monkeypatch):
    if not kernels.are_native():
        pytest.skip("The kernels are not in use.")
    handlers, call = [], Library.call
    monkeypatch.setattr(Library, "call", lambda *x, **k: handlers.append(x[1]) or call(*x, **k))
    check(sd)
    (-sd["y"]).eval({"x": np.ones((2, 70))})
    assert sorted(handlers) == ["pack", *["product_packed"] * 3]


def test_only_what_follows_from_a_new_array_is_made_anew(sd):
    def made():
        return [x.array for x in sd._runner._predictor._prediction._packed._made.values()]

    check(sd)
    before = made()
    sd["scale"].value = np.zeros(80)
    check(sd)
    assert [x.size < 100 for x in made() if not any(x is y for y in before)] == [True][
        : len(before)
    ]


def test_it_predicts_by_what_it_learned_before_a_fit_that_was_refused(sd):
    check(sd)
    data, settings = DataSet(*draws((8, 70))), {"features": ["x"], "labels": [], "progress": False}
    sd.fit(data, updater=train.Sgd(1.0), **settings)
    (sd["y"].sum() * sd.placeholder("unfed", ())).mark_as_loss()
    with pytest.raises(SameDiffError, match="unfed"):
        sd.fit(data, **settings)
    check(sd)


@pytest.mark.parametrize("cut", [False, True])
def test_memory_does_not_grow_with_the_shapes(cut):
    sd, (table,) = SameDiff(), draws((20, 300))
    x, rows = sd.placeholder("x", (None,)), sd.constant("table", table)
    y = (
        rows[: x.length(0)] if cut else rows * ops.base.cast(x.length(0), dtype="float32")
    ) * 2 + x.sum()
    for n in range(10, 18):
        assert_same(y.eval({"x": np.zeros(n)}), 2 * (table[:n] if cut else table * n))
    made = sd._runner._predictor._prediction._packed._made.values()
    assert sum(x.array.nbytes for x in made) <= (0 if cut else 2) * table.nbytes


def test_a_graph_grows_between_calls(sd):
    check(sd)
    (x, w) = draws((5, 70), (80, 90))
    more = sd["y"] @ sd.constant("more", w)
    assert_same(more.eval({"x": x}), sd["y"].eval({"x": x}) @ w)
    check(sd)


def test_an_array_that_was_read_and_then_taken_back_is_forgotten(sd):
    def failing():
        sd.constant("passing", [1.0]).eval()
        raise ShapeError("Meant to fail.")

    check(sd)
    with pytest.raises(ShapeError, match="Meant to fail"), sd._graph.all_or_nothing():
        failing()
    sd["scale"].value = np.zeros(80)
    check(sd)
