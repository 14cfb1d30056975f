import subprocess
import sys
from importlib import metadata

import pytest

from samediff import kernels
from samediff.cli._console import say


def test_help_does_not_wait_for_the_engine():
    command = [sys.executable, "-X", "importtime", "-m", "samediff", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"jax", "numpy", "polars"}
    for name in ("train", "predict", "evaluate", "inspect", "convert", "doctor"):
        assert name in result.stdout


def test_an_error_is_one_message_and_status_one(run, tmp_path):
    result = run("inspect", tmp_path / "[/absent].zip", status=1)
    assert result.err.startswith(f"Error: Cannot read {tmp_path}/[/absent].zip")
    assert (result.out, len(result.err.splitlines())) == ("", 1)


def test_version_and_usage(run):
    assert run("--version").out == f"samediff {metadata.version('samediff')}\n"
    run("train", "data.csv", "--out", "model.zip", "--epochs", 0, status=2)


def test_control_codes_do_not_reach_the_terminal(capsys):
    say("\x1b[2Jcat")
    assert capsys.readouterr().out == "\\x1b[2Jcat\n"


@pytest.mark.parametrize(
    ("instruction_set", "reason", "shown"),
    [("avx2", None, "(avx2)"), (None, "No [c++] compiler.", "XLA alone. No [c++] compiler.")],
)
def test_doctor_says_what_runs(run, monkeypatch, instruction_set, reason, shown):
    status = kernels.Status(instruction_set, reason, allocator="untouched", compile_cache="off")
    monkeypatch.setattr(kernels, "status", lambda: status)
    report = run("doctor").out
    for fact in (shown, "untouched", metadata.version("jaxlib"), "Devices", "torch", "keras: h5py"):
        assert fact in report
