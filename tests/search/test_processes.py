"""Real processes that share a study, and are killed."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from samediff import train
from tests.search.toy import line, recorded, toy


@contextmanager
def worker(study, *, trials, waits_in):
    command = [sys.executable, "-m", "tests.search.worker", study, str(trials), str(waits_in)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            assert process.stdout.readline() == "waiting\n"
            yield process
        finally:
            process.kill()


class AtFit(train.Listener):
    """Counts the trials of this process, and calls `action` in the one with that `number`."""

    def __init__(self, number=None, action=None):
        self.fits, self.number, self.action = 0, number, action

    def on_fit_start(self, model):
        self.fits += 1
        if self.fits == self.number:
            self.action()


def states(trials):
    return [trial.state.name for trial in trials]


def test_a_killed_search_loses_only_the_running_trial(run, study, stored, tmp_path):
    with worker(study, trials=5, waits_in=3):
        pass
    before = stored()
    assert states(before) == ["COMPLETE", "COMPLETE", "RUNNING"]

    result = run(line, trials=5, listeners=[counter := AtFit()])
    after = stored()
    assert counter.fits == 3
    assert after[:2] == before[:2]
    assert states(after[2:]) == ["FAIL", "COMPLETE", "COMPLETE", "COMPLETE"]
    assert after[2].user_attrs["error"] == "Its process was killed."

    unbroken = run(line, trials=5, study=tmp_path / "unbroken.db")
    assert [t.params for t in after[:2] + after[3:]] == [t.params for t in unbroken.study.trials]
    assert recorded(result.best_model, None) == min(t.params["x"] for t in after)


@pytest.mark.thorough
def test_two_processes_share_the_trials(run, study, stored):
    with worker(study, trials=5, waits_in=2) as other:
        counter = AtFit(3, lambda: print(file=other.stdin, flush=True))
        result = run(line, trials=5, listeners=[counter])
        assert other.wait() == 0
    trials = stored()
    assert counter.fits == 3
    assert states(trials) == ["COMPLETE"] * 5
    assert len({trial.params["x"] for trial in trials}) == 5
    assert recorded(result.best_model, None) == min(trial.params["x"] for trial in trials)


@pytest.mark.exhaustive
def test_the_survivor_takes_over_and_a_trial_that_kills_twice_is_given_up(run, study, stored):
    with worker(study, trials=3, waits_in=1):
        pass
    with worker(study, trials=3, waits_in=1) as other:
        run(line, trials=3, listeners=[AtFit(1, other.kill)])
    trials = stored()
    assert states(trials) == ["FAIL", "FAIL", "COMPLETE", "COMPLETE"]
    assert trials[0].params == trials[1].params


def test_ctrl_c_costs_no_trial_however_often(run, stored):
    def interrupt():
        raise KeyboardInterrupt

    def space(pick):
        return toy(1 / pick.integer("x", 0, 10**6))

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run(space, trials=2, first={"x": 0}, listeners=[AtFit(1, interrupt)])
    result = run(space, trials=2)
    assert [trial.user_attrs.get("error") for trial in stored()] == [
        "ZeroDivisionError: division by zero",
        "Its search was stopped.",
        "Its search was stopped.",
        None,
    ]
    assert stored()[1].params == stored()[2].params == result.best_values
    assert "Trials: 1 complete, 1 failed" in str(result)
