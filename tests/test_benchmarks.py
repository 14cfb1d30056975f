"""The benchmark's networks, against the same networks in PyTorch and Keras."""

import dataclasses

import pytest

from benchmarks import __main__ as benchmark
from benchmarks import ours
from benchmarks.workloads import WORKLOADS

pytestmark = pytest.mark.filterwarnings("default")


@pytest.mark.parametrize("name", ["lenet", "resnet", "lstm"])
def test_three_steps_give_pytorchs_loss(name):
    pytest.importorskip("torch")
    from benchmarks import with_torch

    contenders = {"samediff": ours.fit_arrays, "torch": with_torch.contender}
    losses = benchmark.checked_losses(contenders, dataclasses.replace(WORKLOADS[name], batch=4))
    assert losses["samediff"] == pytest.approx(losses["torch"], rel=1e-3)


@pytest.mark.thorough
def test_the_command_reports_every_contender(monkeypatch, capsys):
    pytest.importorskip("torch")
    pytest.importorskip("benchmarks.with_keras")
    monkeypatch.setitem(WORKLOADS, "tiny_mlp", dataclasses.replace(WORKLOADS["tiny_mlp"], steps=4))
    monkeypatch.setattr("sys.argv", ["benchmarks", "tiny_mlp", "--rounds", "1"])
    benchmark.main()
    printed = capsys.readouterr().out
    assert all(f"| {name} |" in printed for name in ("samediff", "PyTorch", "Keras on JAX"))


def test_a_contender_with_another_loss_stops_the_run():
    contenders = {"samediff": lambda *_: lambda: [1.0], "other": lambda *_: lambda: [1.1]}
    with pytest.raises(SystemExit, match="same loss"):
        benchmark.checked_losses(contenders, WORKLOADS["tiny_mlp"])
