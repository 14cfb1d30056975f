"""The server's answers, and the command."""

import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from samediff import search, ui
from samediff.cli import main
from tests.ui.parts import DATA, MARKUP, get, mlp, overview, summaries


def test_a_million_scores_are_sent_as_few_and_keep_their_spike(sample, server):
    scores = np.random.default_rng(0).uniform(1, 2, 1_000_000)
    scores[777_777] = 9
    key = summaries(sample)[0]["id"]
    rows = [(key, n, scores[n : n + 1000].tobytes()) for n in range(0, len(scores), 1000)]
    with closing(sqlite3.connect(sample)) as connection, connection:
        connection.executemany("REPLACE INTO scores VALUES (?, ?, ?)", rows)

    curve = get(f"{server.url}/api/runs/{key}")[1]["scores"]
    parts = np.split(scores, range(curve["width"], len(scores), curve["width"]))
    assert len(parts) <= 301
    for name, reduce in {"mean": np.mean, "low": np.min, "high": np.max}.items():
        assert curve[name] == pytest.approx([*map(reduce, parts)])
    zoomed = get(f"{server.url}/api/runs/{key}/scores?first=777776&last=777778")[1]
    assert zoomed["x"] == [777_776, 777_777, 777_778]
    assert zoomed["mean"] == pytest.approx(scores[777_776:777_779])


def test_of_many_validations_few_are_sent_with_the_best_and_the_last(sample):
    key = summaries(sample)[0]["id"]
    rows = [(key, "validation score", n, 10 * n, 1 + abs(n - 3333)) for n in range(5000)]
    with closing(sqlite3.connect(sample)) as connection, connection:
        connection.executemany("REPLACE INTO points VALUES (?, ?, ?, ?, ?)", rows)
    curve = next(x for x in overview(sample)["points"] if x["name"] == "validation score")
    assert len(curve["x"]) < 1100
    assert curve["x"] == sorted(curve["x"])
    assert (curve["x"][np.argmin(curve["y"])], curve["x"][-1]) == (33_330, 49_990)


def test_a_search_is_as_optuna_reads_it(study, server):
    (entry,) = get(f"{server.url}/api/index")[1]["searches"]
    shown = get(f"{server.url}/api/searches/{entry['id']}")[1]
    assert (shown["name"], shown["best"]) == (MARKUP, study.best_trial.number)
    for ours, theirs in zip(shown["trials"], study.trials, strict=True):
        assert (dict(ours["params"]), ours["value"]) == (theirs.params, theirs.value)
        assert ours["state"].upper().startswith(theirs.state.name)
        assert ours["error"] == theirs.user_attrs.get("error")
        assert ours["seconds"] == pytest.approx(theirs.duration.total_seconds())
    assert shown["trials"][0]["curve"] == [[1, None], [2, 0.5]]


@pytest.mark.thorough
def test_a_study_of_our_own_search_is_shown(tmp_path, server):
    pytest.importorskip("optuna")

    def space(pick):
        if (rate := pick.choice("rate", [0.0, 0.01, 0.5])) == 0:
            raise ValueError("no rate")
        return mlp(rate)

    options = {"epochs": 2, "metric": "accuracy", "method": search.Grid()}
    result = search.run(space, DATA, DATA, study=tmp_path / "search.db", **options)

    index = get(f"{server.url}/api/index")[1]
    (entry,) = index["searches"]
    assert (index["problems"], entry["ended"]) == ([], 3)
    shown = get(f"{server.url}/api/searches/{entry['id']}")[1]
    assert (shown["metric"], shown["maximize"]) == ("accuracy", True)
    best = shown["trials"][shown["best"]]
    assert (dict(best["params"]), best["value"]) == (result.best_values, result.best_score)
    assert dict(best["curve"])[result.best_epoch] == result.best_score
    (failed,) = (trial for trial in shown["trials"] if trial["state"] == "failed")
    assert "no rate" in failed["error"]


def test_a_bad_request_names_its_field(sample, server):
    run = f"runs/{summaries(sample)[0]['id']}"
    for address, status, word in [
        ("runs/nothing", 404, "'nothing'"),
        (run.replace("runs", "searches"), 404, "no search"),
        (f"{run}/nodes/3", 404, "`node`"),
        (f"{run}/nodes/-1", 404, "`node`"),
        (f"{run}/nodes/W", 422, "`node`"),
        (f"{run}/scores?first=1", 422, "`last`"),
        (f"{run}/scores?first={10**30}&last=2", 422, "`first`"),
    ]:
        found, body = get(f"{server.url}/api/{address}")
        assert (found, word in body["error"]) == (status, True), body
    assert get(f"{server.url}/api/{run}/scores?first=9&last=2")[1]["x"] == []


def test_a_damaged_file_is_named_and_hides_no_other(sample, server, tmp_path):
    shutil.copy(sample, tmp_path / "copy.DB")
    (tmp_path / "cut.db").write_bytes(sample.read_bytes()[:5000])
    index = get(f"{server.url}/api/index")[1]
    ((run,), (problem,)) = index["runs"], index["problems"]
    assert "cut.db is damaged" in problem

    with closing(sqlite3.connect(sample)) as connection, connection:
        connection.execute("UPDATE samples SET records = x'00'")
    status, body = get(f"{server.url}/api/runs/{run['id']}")
    assert (status, "runs.db is damaged" in body["error"]) == (503, True)


@pytest.mark.thorough
def test_the_command_serves_this_folder_on_loopback_behind_its_token(sample):
    pytest.importorskip("fastapi")
    pytest.importorskip("plotly")
    command = [sys.executable, "-m", "samediff", "ui", "--port", "0", "--token", "word"]
    with subprocess.Popen(command, cwd=sample.parent, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"(http://127\.0\.0\.1:\d+)/\?token=word", process.stdout.readline())[1]
            assert get(f"{url}/api/index")[0] == 401
            _, index = get(f"{url}/api/index", Authorization="Bearer word")
            assert index["runs"][0]["name"] == "sample"
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_showing_runs_needs_no_jax():
    code = "import sys, samediff.ui._server; assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.db", "missing.db: there is no such file"),
        ("--export runs.db", "End the name in .html"),
        ("--export out.html --run smaple", "Did you mean 'sample'?"),
        ("--export out.html --port 1", "starts no server"),
        ("--run sample", "Add --export"),
    ],
)
def test_the_command_refuses(arguments, message, sample, monkeypatch, capsys):
    monkeypatch.chdir(sample.parent)
    assert main(["ui", *arguments.split()]) == 1
    assert message in capsys.readouterr().err


def test_the_command_exports_what_the_function_does(sample, tmp_path):
    pytest.importorskip("plotly")
    assert main(["ui", str(sample), "--export", str(tmp_path / "a.html"), "--run", "sample"]) == 0
    ui.export(tmp_path, tmp_path / "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
