"""Training graphs, against arithmetic by hand and PyTorch."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import ConfigError, DataError, DataSet, NumericalError, SameDiff, ops, train
from tests.ops.case import normal

X, Y = normal(12, 3), normal(12, 2)
DATA = DataSet(X, Y)
NAMES = {"features": ["x"], "labels": ["y"]}


def linear(hidden=lambda x: x, dtype="float64"):
    sd = SameDiff(seed=0, dtype=dtype)
    x, y = sd.placeholder("x", (None, 3)), sd.placeholder("y", (None, 2))
    out = (hidden(x) @ sd.var("w", shape=(3, 2)) + sd.var("b", [1.0, -1.0])).rename("out")
    ((out - y) ** 2).mean().mark_as_loss()
    return sd


@pytest.mark.parametrize(
    "hidden",
    [lambda x: x, lambda x: x[x[:, 0] < 99], lambda x: x[: (x[:, 0] < 99).sum()]],
    ids=["compiled", "mask", "size from the data"],
)
def test_steps_are_dl4js_with_every_variable_regularized(hidden):
    sd = linear(hidden)
    w, b = sd["w"].value, sd["b"].value
    scores = sd.fit(DATA, **NAMES, updater=train.Sgd(0.1), l2=0.5).scores + sd.fit(DATA).scores
    for score in scores:
        error = X @ w + b - Y
        assert score == pytest.approx((error**2).mean() + 0.25 * ((w**2).sum() + (b**2).sum()))
        w, b = w - 0.1 * (X.T @ error / 12 + 0.5 * w), b - 0.1 * (error.sum(0) / 12 + 0.5 * b)
    assert_allclose(sd["w"].value, w)
    assert_allclose(sd.output({"x": X}, "out")["out"], X @ w + b)
    assert sd.score(DATA) == pytest.approx(sd.fit(DATA).scores[0])
    assert sd.evaluate(DATA, "out").mse() == pytest.approx(
        ((sd["out"].eval({"x": X}) - Y) ** 2).mean()
    )


def test_converting_freezes_and_thaws():
    sd = linear()
    sd.fit(DATA, **NAMES)
    w, b = sd["w"].convert_to_constant().value, sd["b"].value
    sd.fit(DATA)
    assert_array_equal(sd["w"].value, w)
    assert (sd["b"].value != b).all()
    sd["w"].convert_to_variable()
    sd.fit(DATA)
    assert (sd["w"].value != w).all()
    assert sd.iteration == 3


def test_a_new_rate_keeps_the_updater_state_and_a_new_updater_does_not():
    sd = SameDiff(dtype="float64")
    w = sd.var("w", 0.0)
    (w * sd.placeholder("x", (1,))).mark_as_loss()
    data = DataSet([1.0])
    sd.fit(data, features="x", updater=train.Adam(1))
    w.value = 0
    sd.fit(data, updater=train.Nesterovs(1, momentum=0.5))
    sd.fit(data, updater=train.Nesterovs(0, momentum=0.5))
    assert w.value == -1.5 - 0.25


def saved(sd, path):
    sd.save(path)
    return samediff.load(path)


@pytest.mark.parametrize("how", ["file", "pickle", "deepcopy"])
def test_training_resumes_bit_for_bit(how, tmp_path):
    sd = linear(lambda x: ops.nn.dropout(x, rate=0.3), "float32")
    sd.fit(DATA, **NAMES, updater=train.Adam(0.1), weight_decay=0.1, batch_size=5, epochs=2)
    twin = {
        "file": lambda: saved(sd, tmp_path / "graph.samediff"),
        "pickle": lambda: pickle.loads(pickle.dumps(sd)),
        "deepcopy": lambda: copy.deepcopy(sd),
    }[how]()
    assert twin.fit(DATA, batch_size=5).scores == sd.fit(DATA, batch_size=5).scores
    assert_array_equal(twin["w"].value, sd["w"].value)
    assert (twin.iteration, twin.epoch) == (9, 3)


def test_dropout_acts_only_in_training():
    sd = SameDiff(seed=0)
    y = ops.nn.dropout(sd.constant("x", np.ones(1000)), rate=0.5)
    assert_array_equal(y.eval(), 1)
    assert set(y.eval(training=True)) == {0, 2}


def test_listeners_see_the_graph_and_classes_are_evaluated(tmp_path):
    class Watch(train.Listener):
        def on_epoch_end(self, model):
            seen.append(saved(model, tmp_path / "now.samediff").evaluate(data, "p").accuracy)

    sd, data, seen = SameDiff(seed=0), DataSet(X, X[:, :2].argmax(1)), []
    x, y = sd.placeholder("x", (None, 3)), sd.placeholder("y", (None,), "int32")
    p = ops.nn.softmax(x @ sd.var("w", shape=(3, 2), init=0)).rename("p")
    (-ops.math.log(p) * ops.base.one_hot(y, depth=2)).mark_as_loss()
    sd.fit([data] * 20, **NAMES, updater=train.Adam(0.1), epochs=2, listeners=[Watch()])
    assert seen[1:] == [1]


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize(
    ("ids", "error", "message"),
    [
        ([1, 3], DataError, r"'rows'.*index 3 is outside axis 0, of size 3"),
        ([0, 0], NumericalError, r"'log' \(math.log\): it is the first"),
    ],
)
def test_a_nan_or_a_failed_check_stops_training_and_names_the_op(debug, ids, error, message):
    sd = SameDiff(debug=debug)
    rows = sd.var("table", np.ones((3, 2)))[sd.placeholder("ids", (None,), "int32")].rename("rows")
    ops.math.log(rows).rename("log").mark_as_loss()
    with pytest.raises(error, match=message):
        sd.fit([*map(DataSet, [[0, 2], ids, [1, 1]])], features="ids", updater=train.Sgd(1))
    assert_array_equal(sd["table"].value[:, 0], [0, 1, 0])


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_op_is_named_in_a_later_epoch_of_data_in_memory(shuffle):
    sd, ids = SameDiff(seed=1), np.arange(100)
    start = np.where(ids == 70, 1.5, 1000)  # Each epoch takes 1 from each.
    rows = sd.var("table", start)[sd.placeholder("ids", (None,), "int32")]
    (rows + 0 * ops.math.log(rows).rename("log")).sum().mark_as_loss()
    settings = {"epochs": 5, "batch_size": 1, "shuffle": shuffle}
    with pytest.raises(samediff.NumericalError, match=r"epoch 2.*'log'"):
        sd.fit(DataSet(ids), features="ids", updater=train.Sgd(1), **settings)


@pytest.mark.parametrize(
    ("data", "arguments", "error", "message"),
    [
        (DATA, {}, ConfigError, "which placeholders take the data"),
        (DATA, {"features": "x"}, DataError, r"labels=\[...\]"),
        (DataSet(X), {"features": "x"}, DataError, "needs the placeholder 'y'"),
        (DataSet(X, Y, labels_mask=Y), NAMES, DataError, "labels_mask="),
        (DataSet(Y, X), NAMES, samediff.ShapeError, r"'x' has the shape \(None, 3\)"),
        (DATA, {"features": "w", "labels": "y"}, ConfigError, "'w' is of another kind"),
        (DATA, NAMES | {"updater": "adam"}, ConfigError, "`updater` must be"),
        (X, NAMES, DataError, r"DataSet\(features, labels\)"),
    ],
)
def test_mistakes_come_before_compiling(data, arguments, error, message, no_compiling):
    sd = linear()
    with no_compiling(), pytest.raises(error, match=message):
        sd.fit(data, **arguments)


def test_the_networks_listeners_work_on_a_graph(tmp_path):
    sd, stopping = linear(), train.EarlyStopping(DATA, patience=1)
    measuring = train.EvaluativeListener(DATA, "out", quiet=True)
    checkpoints = train.CheckpointListener(tmp_path)
    listeners = [measuring, checkpoints, stopping]
    sd.fit([DATA], **NAMES, updater=train.Sgd(0), epochs=9, listeners=listeners)
    expected = ((X @ sd["w"].value + sd["b"].value - Y) ** 2).mean()
    assert (sd.epoch, stopping.best_model.epoch) == (2, 1)
    assert samediff.load(checkpoints.latest).epoch == 2
    assert [stopping.best_score, measuring.results[2].mse()] == pytest.approx([expected] * 2)
