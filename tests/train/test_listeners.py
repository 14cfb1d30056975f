"""Speed, evaluation and early stopping. Each step multiplies the one weight by 0.8."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import ConfigError, DataSet, NumericalError, SameDiff, train
from samediff.train import listeners
from tests.train.test_fit import ONE, X, Y, one_weight

HALF = DataSet([[1.0]], [0.5])  # The weight is nearest to it after three steps, at 0.512.


@pytest.fixture(scope="module")
def compiled():
    return one_weight(train.Sgd(0.1))


@pytest.fixture
def net():
    return one_weight(train.Sgd(0.1))


def test_speed_leaves_out_the_first_step_and_the_time_between_fits(net, monkeypatch, capsys):
    clock = SimpleNamespace(perf_counter=iter([10, 12, 100, 104]).__next__)
    monkeypatch.setattr(listeners, "time", clock)
    speed = train.PerformanceListener(every=2)
    for _ in range(2):
        net.fit(np.ones((8, 1)), np.zeros(8), batch_size=3, listeners=[speed])
    assert capsys.readouterr().out.splitlines() == [
        "Iteration 2: 1.0 batches/s, 2.5 examples/s, score 0.4096",
        "Iteration 5: 0.5 batches/s, 1.2 examples/s, score 0.107374",
    ]


def test_evaluation_is_printed_and_kept(net, capsys):
    printed = train.EvaluativeListener(HALF, every_iterations=3, every_epochs=1)
    quiet = train.EvaluativeListener([[1.0]], [0.0], every_epochs=3, quiet=True)
    net.fit([ONE] * 2, epochs=3, listeners=[printed, quiet])
    errors = {steps: result.mse() for steps, result in printed.results.items()}
    assert errors == pytest.approx({n: (0.8**n - 0.5) ** 2 for n in (2, 3, 4, 6)}, rel=1e-4)
    assert list(quiet.results) == [6]
    assert capsys.readouterr().out.count("Evaluation after") == 4


def test_early_stopping_keeps_the_best_model_and_lets_later_listeners_finish(net):
    stopping, later = train.EarlyStopping(HALF, patience=2), train.EvaluativeListener(ONE)
    history = net.fit([ONE], epochs=100, listeners=[stopping, later])
    assert (stopping.reason, net.epoch, len(history.epoch_scores)) == ("patience", 5, 5)
    assert stopping.best_model.epoch == 3
    assert_allclose(stopping.best_model.params(), 0.512, rtol=1e-6)
    assert stopping.best_score == pytest.approx(0.012**2, rel=1e-3)
    assert list(stopping.scores) == list(later.results) == [1, 2, 3, 4, 5]

    net.fit([ONE], epochs=2, listeners=[stopping])
    assert (stopping.reason, stopping.best_model.epoch) == (None, 6)


@pytest.mark.parametrize(
    ("scores", "settings", "reason", "best"),
    [
        ([5, 4.9, 4.8], {"patience": 2, "min_improvement": 0.5}, "patience", 3),
        ([5, 4.7, 4.4, 6, 6], {"patience": 2, "min_improvement": 0.5}, "patience", 3),
        ([np.nan, 1, np.nan, 1], {"patience": 2}, "patience", 2),
        ([0.5, 0.4, 0.9], {"maximize": True, "target": 0.9}, "target", 3),
        ([1, 2, 3, 4, 5, 6, 7, 0], {"patience": None, "target": 0}, "target", 8),
        ([1], {"max_seconds": 1e-9, "every_epochs": 50}, "max_seconds", 1),
    ],
)
def test_reasons_to_stop(compiled, scores, settings, reason, best):
    first, given = compiled.iteration, iter(scores)
    stopping = train.EarlyStopping(lambda _: next(given), **settings)
    history = compiled.fit(ONE, epochs=20, listeners=[stopping])
    assert (stopping.reason, len(history.scores)) == (reason, len(scores))
    assert stopping.best_model.iteration == first + best


def test_batches_count_by_their_size_and_the_best_model_outlives_an_error(net):
    stopping = train.EarlyStopping(
        [DataSet(np.ones((3, 1)), np.zeros(3)), HALF], every_iterations=1
    )
    with pytest.raises(NumericalError):
        net.fit([ONE, DataSet([[1e30]], [0.0])], listeners=[stopping])
    assert stopping.scores == pytest.approx({1: (3 * 0.64 + 0.09) / 4})
    assert_allclose(stopping.best_model.params(), 0.8)


def test_a_graph_is_evaluated_and_stopped():
    sd = SameDiff()
    x, y = (sd.placeholder(name, shape=(None, 1)) for name in "xy")
    output = (x * sd.var("w", np.ones(1, "float32"))).rename("output")
    ((output - y) ** 2).mean().mark_as_loss()
    held_out = DataSet([[1.0]], [[0.5]])
    stopping = train.EarlyStopping(held_out, patience=1)
    evaluation = train.EvaluativeListener(held_out, "output", quiet=True)
    call = {"features": ["x"], "labels": ["y"], "updater": train.Sgd(0.1), "epochs": 50}
    sd.fit([DataSet([[1.0]], [[0.0]])], listeners=[stopping, evaluation], **call)
    assert sd.iteration == 4
    assert_allclose(stopping.best_model.output({}, "w")["w"], 0.512, rtol=1e-6)
    assert evaluation.results[1].mse() == pytest.approx(0.09)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: train.EarlyStopping((X, Y)), "Put arrays in a DataSet"),
        (lambda: train.EarlyStopping(5), "`score` of EarlyStopping"),
        (lambda: train.EarlyStopping(itertools.repeat(ONE)), "one-pass"),
        (lambda: train.EarlyStopping(ONE, patience=0), "`patience` of EarlyStopping"),
        (lambda: train.EarlyStopping(lambda model: model), "must return a number"),
        (lambda: train.EvaluativeListener(iter([ONE])), "one-pass"),
        (lambda: train.EvaluativeListener(), "needs data"),
        (lambda: train.PerformanceListener(0), "`every` of PerformanceListener"),
    ],
)
def test_bad_settings_are_named(compiled, make, message):
    with pytest.raises(ConfigError, match=message):
        compiled.fit(ONE, listeners=[make()])
