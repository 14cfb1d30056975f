"""The run database in trouble: locked, full, left by a killed trainer, or not ours."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from samediff import FileError, FormatError, UnsupportedError, train, ui
from tests.ui.parts import X, Y, mlp, node, overview, stored_scores, summaries


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_the_first_version_is_read(sample):
    run = overview(sample)
    assert (run["name"], run["iteration"], run["sampled"]) == ("sample", 8, [0, 4])
    assert [x["kind"] for x in run["nodes"]] == ["ImageInput", "Conv2D", "Output"]
    assert run["scores"]["mean"][-1] == pytest.approx(run["score"])
    assert node(sample, "0")["W", "updates"]["rate"] == pytest.approx([0.1, 0.1])
    assert node(sample, "0")["pictures"]["height"] == 4


def test_a_locked_file_warns_once_and_loses_nothing(path):
    net, listener = mlp(), ui.StatsListener(path, 1)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.warns(RuntimeWarning, match="locked. Training goes on") as warned:
            scores = net.fit(X, Y, listeners=[listener]).scores
        assert (len(warned), summaries(path)) == (1, [])
    scores += net.fit(X, Y, listeners=[listener]).scores
    assert stored_scores(path) == scores
    assert overview(path)["sampled"] == [*range(8)]


def test_a_full_disk_warns_and_leaves_the_file_readable(path):
    net, listener = mlp(), ui.StatsListener(path, 1)
    scores = net.fit(X, Y, listeners=[listener]).scores
    limit = listener._writer._connection.execute
    limit("PRAGMA max_page_count = 1")  # SQLite takes this as the present size.
    with pytest.warns(RuntimeWarning, match="disk is full"):
        scores += net.fit(X, Y, epochs=5, listeners=[listener]).scores
    assert (net.iteration, stored_scores(path)) == (24, scores[:4])
    limit("PRAGMA max_page_count = 100000")
    scores += net.fit(X, Y, listeners=[listener]).scores
    assert stored_scores(path) == scores


def test_two_listeners_share_a_file_while_both_record(path):
    class Nested(train.Listener):
        def on_epoch_end(self, model):
            mlp().fit(X, Y, listeners=[ui.StatsListener(path, name="inner")])

    mlp().fit(X, Y, listeners=[ui.StatsListener(path, name="outer"), Nested()])
    assert [(x["name"], x["iteration"]) for x in summaries(path)] == [("inner", 4), ("outer", 4)]


@pytest.mark.thorough
def test_a_killed_trainer_leaves_a_readable_file(path, monkeypatch):
    code = f"""
from samediff import ui
from samediff.ui import _listener
from tests.ui.parts import X, Y, mlp
_listener._SECONDS_BETWEEN_WRITES = 0  # So that the kill is likely to meet a write.
mlp().fit(X, Y, epochs=10**6, listeners=[ui.StatsListener({str(path)!r}, 1)])
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2]) as trainer:
        try:
            while not any(run["iteration"] > 20 for run in summaries(path.parent)):
                assert trainer.poll() is None
                time.sleep(0.1)
        finally:
            trainer.kill()
    run = overview(path)
    assert run["iteration"] == len(stored_scores(path)) > 20
    assert stored_scores(path)[:4] == mlp().fit(X, Y).scores
    assert execute(path, "PRAGMA integrity_check") == [("ok",)]
    monkeypatch.setattr(time, "time", lambda: run["updated"] + 600)
    assert overview(path)["findings"][0]["title"] == "No news from the trainer"


@pytest.mark.parametrize("use", [ui.StatsListener, summaries])
def test_other_files_are_refused_and_left_as_they_are(use, sample, tmp_path):
    (text := tmp_path / "notes.db").write_text("no database\n" * 20)
    execute(other := tmp_path / "other.db", "CREATE TABLE runs (x)")
    execute(sample, "PRAGMA user_version = 2")
    cases = [
        (text, FormatError, "no database of runs"),
        (other, FormatError, "something other than runs"),
        (sample, UnsupportedError, "version 2.*Upgrade"),
    ]
    for file, kind, message in cases:
        before = file.read_bytes()
        with pytest.raises(kind, match=message):
            use(file)
        assert file.read_bytes() == before
    with pytest.raises(FileError, match=r"notes\.db"):
        use(text / "runs.db")


def test_a_path_may_hold_the_signs_of_an_address(tmp_path):
    ui.StatsListener(path := tmp_path / "new" / "é 100%?#.db")
    assert path.is_file()
    assert summaries(path) == []
