"""Spaces, limits, failures and the result."""

import math
import re
import sys

import numpy as np
import pytest

import samediff
from samediff import DataSet, MultiLayerNetwork, nn, search, train
from samediff.errors import ConfigError, DataError, UnsupportedError
from tests.search.toy import DATA, line, toy


def test_picked_values_reach_the_layers_the_updater_and_the_batches(study, stored):
    def space(pick):
        activation = pick.choice("activation", {"bent": "relu", "smooth": "tanh"})
        hidden = [
            nn.Dense(pick.integer(f"width_{i}", 2, 9), activation=activation)
            for i in range(pick.integer("layers", 1, 3))
        ]
        updater = pick.choice("updater", [train.Adam, train.Sgd])(pick.number("rate", 0.01, 0.1))
        return MultiLayerNetwork(nn.VectorInput(1), [*hidden, nn.Output(2)], updater=updater)

    data = DataSet(np.linspace(-1, 1, 12, dtype="float32")[:, None], np.arange(12) // 6)
    first = {"activation": "smooth", "layers": np.int64(2), "width_0": 3, "width_1": 5}
    first |= {"updater": "Sgd", "rate": 0.05, "batch": 4}
    result = search.run(
        space,
        data,
        data,
        epochs=2,
        trials=1,
        first=first,
        batch_size=lambda pick: pick.choice("batch", [4, 6]),
        study=study,
    )
    assert result.best_values == stored()[0].params == first
    for net, steps in [(result.best_model, 6), (result.rebuild(), 0)]:
        assert net.num_params == (1 + 1) * 3 + (3 + 1) * 5 + (5 + 1) * 2
        assert net.layers["1"].activation == "tanh"
        assert (net.updater, net.iteration) == (train.Sgd(0.05), steps)


def test_the_best_epoch_of_the_best_trial_is_saved(run, study, stored):
    scores = iter([(1, 2), (1, 7, 3, 3, 9), (7,)])
    result = run(lambda _: toy(*next(scores)), epochs=5, patience=2, trials=3, maximize=True)
    assert (result.best_score, result.best_epoch, result.best_model.epoch) == (7, 2, 2)
    assert stored()[1].intermediate_values == {1: 1, 2: 7, 3: 3, 4: 3}
    (saved,) = study.with_name("search.db.models").glob("*.samediff")
    assert saved.name == "trial-1.samediff"
    assert np.array_equal(samediff.load(saved).params(), result.best_model.params())
    assert [row.split() for row in str(result).splitlines()[:4]] == [
        ["Trial", "recorded", "Epoch"],
        ["1", "7", "2"],
        ["2", "7", "1"],
        ["0", "2", "2"],
    ]


def test_a_failed_trial_is_recorded_and_the_search_goes_on(run, stored):
    def diverging():
        net = toy(0)
        net.set_params([3e38, 3e38])
        return net

    kinds = {
        "crash": lambda: {}["key"],
        "bad layer": lambda: nn.Dense(0),
        "diverges": diverging,
        "no score": lambda: toy(math.nan),
        "sound": lambda: toy(1),
    }
    result = run(lambda pick: pick.choice("kind", kinds)(), method=search.Grid())
    failed = [trial for trial in stored() if trial.state.name == "FAIL"]
    errors = {trial.params["kind"]: trial.user_attrs["error"] for trial in failed}
    assert errors["crash"] == "KeyError: 'key'"
    assert errors["bad layer"].startswith("`n_out` of Dense must be")
    assert "NaN or overflowed" in errors["diverges"]
    assert errors["no score"] == "No epoch gave a finite recorded."
    assert result.best_values == {"kind": "sound"}
    assert "Trials: 1 complete, 4 failed" in str(result)


def test_a_broken_space_ends_an_open_search_and_uses_up_no_trials(run, stored, monkeypatch):
    monkeypatch.setattr("samediff.search._run._HOPELESS", 3)
    with pytest.raises(ConfigError, match=r"No trial of 3 .* AttributeError") as caught:
        run(lambda pick: pick.int("x", 1, 2), max_seconds=3600)
    assert isinstance(caught.value.__cause__, AttributeError)
    run(line, trials=1)
    assert [trial.state.name for trial in stored()] == ["COMPLETE"]


def test_the_time_limit_ends_the_trial_under_way_and_keeps_it(run, stored):
    result = run(line, epochs=10**6, max_seconds=1e-6)
    (trial,) = stored()
    assert (trial.user_attrs["stopped_by"], result.best_model.iteration) == ("max_seconds", 1)


def test_the_bar_counts_trials_on_standard_error(run, capsys):
    run(lambda _: toy(0.25), trials=2, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert re.search(r"Trials .* 2/2 best recorded 0.25", re.sub(r"\x1b\[[\d;]*m", "", err))


def test_a_space_must_build_a_new_network_each_time(run):
    net = toy(1)
    with pytest.raises(ConfigError, match="an earlier trial has trained"):
        run(lambda _: net, trials=2)


@pytest.mark.parametrize(
    ("picking", "first", "message"),
    [
        (lambda p: p.integer("x", 1.5, 3), {}, "`low` of 'x' must be a whole number"),
        (lambda p: p.number("x", 0, math.inf), {}, "`high` of 'x' must be a number"),
        (lambda p: p.number("x", 2, 1), {}, "Swap its ends"),
        (lambda p: p.number("x", 0, 1, log=True), {}, "must be above 0"),
        (lambda p: p.number(0, 1, 2), {}, "name of a picked value must be text"),
        (lambda p: p.choice("x", "relu"), {}, "must be a list or a dictionary"),
        (lambda p: p.choice("x", [1, True]), {}, "recorded alike"),
        (lambda p: p.choice("x", [len]), {}, "Pass a dictionary"),
        (lambda p: p.integer("x", 1, 2) + p.integer("x", 1, 3), {}, "Rename one"),
        (lambda p: p.integer("x", 1, 2), {"x": 3}, "'x' of `first` must be a whole number from"),
        (lambda p: p.integer("width", 1, 2), {"widht": 1}, "Did you mean 'width'"),
    ],
)
def test_a_mistake_in_the_space_ends_the_search_at_once(run, optuna, picking, first, message):
    storage = optuna.storages.InMemoryStorage()
    with pytest.raises(ConfigError, match=message):
        run(lambda pick: toy(picking(pick)), trials=9, first=first, storage=storage)
    failed, _ = optuna.load_study(study_name="search", storage=storage).trials
    assert re.search(message, failed.user_attrs["error"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trials": None}, "Only a grid ends by itself"),
        ({"trials": 0}, "`trials` must be"),
        ({"max_seconds": -1}, "`max_seconds` must be"),
        ({"epochs": 0}, "`epochs` must be"),
        ({"method": "tpe"}, r"`method` must be search.TPE\(\)"),
        ({"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ({"maximize": None}, "needs `maximize`"),
        ({"prune": "median"}, "`prune` must be"),
        ({"storage": "sqlite:///a.db"}, "RDBStorage"),
        ({"training": [DATA], "batch_size": 2}, "Leave `batch_size` out"),
        ({"training": (DATA.features, DATA.labels)}, "Put arrays in a DataSet"),
        ({"validation": iter([DATA])}, "one-pass iterator"),
        ({"space": toy(1)}, "must be a function"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(run, tmp_path, settings, message):
    with pytest.raises((ConfigError, DataError), match=message):
        run(**{"space": line, "trials": 1} | settings)
    assert not [*tmp_path.iterdir()]


def test_a_missing_extra_gives_the_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(UnsupportedError, match=r"pip install 'samediff\[search\]'"):
        run(line, trials=1)
