"""Which trials each method tries."""

import pytest

from samediff import search
from samediff.errors import ConfigError
from tests.search.toy import line, toy


def points(trials):
    return sorted(tuple(trial.params.values()) for trial in trials)


def test_a_grid_tries_each_combination_once_even_if_resumed(run, stored):
    def space(pick):
        sizes = [pick.choice(f"size_{i}", [4, 8]) for i in range(pick.integer("layers", 0, 2))]
        return toy(sum(sizes))

    run(space, method=search.Grid(), trials=3)
    run(space, method=search.Grid())
    assert points(stored()) == [(0,), (1, 4), (1, 8), (2, 4, 4), (2, 4, 8), (2, 8, 4), (2, 8, 8)]


@pytest.mark.parametrize(
    ("kind", "low", "high", "log", "expected"),
    [
        ("number", 1e-4, 1e-1, True, [1e-4, 1e-3, 1e-2, 1e-1]),
        ("number", 0, 0.3, False, [0, 0.1, 0.2, 0.3]),
        ("integer", 8, 64, True, [8, 16, 32, 64]),
        ("integer", 10, 40, False, [10, 20, 30, 40]),
        ("number", 2, 2, False, [2]),
    ],
)
@pytest.mark.thorough
def test_a_grid_spreads_its_points_over_a_range(run, stored, kind, low, high, log, expected):
    def refusing(pick):
        raise ValueError(getattr(pick, kind)("x", low, high, log=log))

    with pytest.raises(ConfigError, match=f"No trial of {len(expected)} was completed"):
        run(refusing, method=search.Grid(points=4))
    assert points(stored()) == [(x,) for x in expected]


def test_first_values_off_the_grid_take_none_of_its_points(run, stored):
    run(line, method=search.Grid(points=2), first={"x": 0.3})
    assert stored()[0].params == {"x": 0.3}
    assert points(stored()) == [(0,), (0.3,), (1,)]


@pytest.mark.thorough
def test_random_draws_follow_the_seed(run, tmp_path):
    def draws(seed, name):
        result = run(line, method=search.Random(), trials=2, seed=seed, study=tmp_path / name)
        return set(points(result.study.trials))

    first = draws(1, "a")
    assert first == draws(1, "b")
    assert len(first | draws(2, "c")) == 4


@pytest.mark.exhaustive
def test_tpe_closes_in_on_the_best(run, stored):
    def space(pick):
        return toy(abs(pick.number("x", 0, 1) - 0.3))

    run(space, method=search.TPE(random_trials=5), trials=20)
    # By chance, a draw is this near 2 times in 5, and 8 of 10 are about once in 80.
    assert sum(trial.value < 0.2 for trial in stored()[10:]) >= 8


@pytest.mark.thorough
def test_genetic_children_inherit_from_their_parents_after_a_resume(run, stored):
    def space(pick):
        return toy(sum(pick.number(name, 0, 1) for name in "abcdef"))

    for trials in (4, 8):
        run(space, method=search.Genetic(population=4), trials=trials)
    genes = [set(trial.params.items()) for trial in stored()]
    parents = set().union(*genes[:4])
    assert len(parents) == 24
    # One gene in six mutates.
    assert sum(len(child & parents) for child in genes[4:]) >= 14


def test_a_trial_below_the_median_is_pruned(run, stored):
    def curves():
        scores = iter([(9, 2), (8, 3), (7, 4), (6, 5), (5, 5), (7.5, 0), (6.5, 1)])
        return lambda pick: toy(*next(scores))

    result = run(curves(), epochs=2, trials=7)
    assert [trial.state.name for trial in stored()[4:]] == ["COMPLETE", "PRUNED", "COMPLETE"]
    assert stored()[5].intermediate_values == {1: 7.5}
    assert (result.best_score, result.best_epoch) == (1, 2)
    assert "Trials: 6 complete, 1 pruned" in str(result)

    scores = iter([(100, -1)])
    assert run(lambda _: toy(*next(scores)), epochs=2, trials=8, prune=False).best_score == -1


def test_any_pruner_of_optuna_serves(run, optuna):
    with pytest.raises(ConfigError, match=r"No trial of 1 was completed.*prune less"):
        run(lambda _: toy(2, 0), epochs=2, trials=1, prune=optuna.pruners.ThresholdPruner(upper=1))
