"""The benchmark: its networks against the peers', its arithmetic and its report."""

import dataclasses
import json
import sys

import numpy as np
import pytest

if sys.platform != "linux":
    pytest.skip("the benchmark reads /proc", allow_module_level=True)

from benchmarks import __main__ as benchmark
from benchmarks import measure, report, results
from benchmarks.case import Case
from benchmarks.contenders import CONTENDERS, Contender, Process
from benchmarks.workloads import WORKLOADS, mlp, transformer

MACHINE = {"cpu": "Abacus", "cores": 2, "gpu": None, "kernels": "avx512", "versions": {"jax": "1"}}


def entry(*ms, megabytes=100):
    return {"ms": ms, "loss": 2.5, "faults": 0, "megabytes": megabytes}


@pytest.fixture
def found():
    found = {"version": results.VERSION, "machine": MACHINE, "peak_gflops": 100}
    parts = {
        "training": {
            "mlp": {"samediff": entry(1, 4, 9), "torch": entry(4, 5, 36), "keras": entry(2, 8, 9)},
            "lenet": {"samediff": entry(2), "torch": entry(16, megabytes=80), "dl4j": entry(25)},
        },
        "prediction": {"lenet 1": {"samediff": entry(3), "onnxruntime": entry(2)}},
        "startup": {"lenet": {"warm": entry(900), "cold": entry(1500), "torch": entry(1000)}},
        "scaling": {"lenet": {"base": entry(2), "batch": entry(22)}},
    }
    for part, rows in parts.items():
        results.merge(found, part, rows, run=1)
    return found


def test_a_ratio_is_paired_by_round_and_taken_against_the_fastest_peer(found):
    row = found["training"]["mlp"]
    assert results.share(row, ["torch"]) == (0.25, True)  # The medians would give 0.8.
    assert results.share(row, results.PEERS) == (0.5, True)
    assert results.share(row, ["dl4j"]) is None


def test_a_rerun_keeps_the_other_entries_and_marks_their_ratios(found):
    results.merge(found, "training", {"mlp": {"samediff": entry(1)}}, run=2)
    assert str(results.share(found["training"]["mlp"], ["torch"])) == "~0.20"


def test_results_of_another_machine_are_not_merged(found, tmp_path):
    results.write(file := tmp_path / "results.json", json.dumps(found))
    assert "training" in results.load(file, MACHINE)
    assert "training" not in results.load(file, MACHINE | {"cores": 4})


@pytest.mark.parametrize(
    "cells",
    [
        "tiny MLP | 0.6 | 0.25 (2 workloads) | met |",  # The geometric mean of 1/2 and 1/8.
        "| Step over DL4J's | 0.33 | 0.08 (LeNet) | met |",
        "| Prediction over PyTorch's | 1 |  | not measured |",
        "Runtime's | 1.2 | 1.50 (LeNet, batch 1) | missed: LeNet, batch 1 |",
        "cold cache | 2 | 1.50 (LeNet) | met |",
        "| Peak memory over PyTorch's | 1 | 1.25 (LeNet) | missed: LeNet |",
        "| LeNet, batch | 2 | 22 | 11.00 | 10.00 |",
    ],
)
def test_the_page_says_what_is_met(found, cells):
    assert cells in report.page("", found)


def test_only_the_text_between_the_markers_is_rewritten(found):
    page = report.page(f"Before\n{report.START}\nstale\n{report.END}\nAfter\n", found)
    assert page == f"Before\n{report.page('', found)}After\n"
    assert report.page(page, found) == page


def test_the_chart_has_a_bar_for_each_peer(found):
    svg = report.chart(found)
    assert all(f">{text}<" in svg for text in ("LeNet", "DL4J", "0.25", "0.50", "0.12", "0.08"))


def test_arithmetic_by_hand():
    assert mlp(5, 7, 3, batch=2).flops() == 2 * 2 * (2 * 5 * 7 + 3 * 7 * 7 + 3 * 7 * 3)
    convolutions = 2 * 24 * 24 * 25 * 20 + 3 * 8 * 8 * 25 * 20 * 50
    assert WORKLOADS["lenet"].flops() == 2 * 64 * (convolutions + 3 * (800 * 500 + 500 * 10))
    block = 128 * (4 * 256 * 256 + 2 * 256 * 1024) + 2 * 128 * 128 * 256
    assert transformer(depth=3).flops() - transformer(depth=2).flops() == 2 * 16 * 3 * block


@pytest.mark.parametrize("theirs", [1.1, np.nan, [1.0, 1.0]])
def test_a_contender_with_another_result_stops_the_run(theirs):
    with pytest.raises(SystemExit, match="other and samediff disagree on the loss"):
        measure.check_equal("the loss", {"samediff": 1.0, "other": theirs}, rtol=1e-3)


def test_a_contender_that_fails_shows_why(tmp_path):
    case = Case.write(WORKLOADS["tiny_mlp"], tmp_path / "case")
    with (
        Process(Contender("Absent", "with_nothing"), case, "train") as process,
        pytest.raises(SystemExit, match=r"(?s)Absent ended.*with_nothing"),
    ):
        process.ask("train 1")


@pytest.mark.parametrize("arguments", ["vgg", "--parts all", "--contenders mxnet", "--rounds 0"])
def test_a_bad_option_is_refused(arguments, capsys):
    with pytest.raises(SystemExit):
        benchmark.main(arguments.split())
    assert arguments.split()[-1] in capsys.readouterr().err.partition("error:")[2]


def test_the_command_times_samediff_in_a_process_of_its_own(tmp_path):
    options = "tiny_mlp --parts prediction --contenders --rounds 2 --seconds 0.001 --out"
    benchmark.main([*options.split(), str(tmp_path)])
    rows = json.loads((tmp_path / "benchmarks.json").read_text())["prediction"]
    assert [len(rows[f"tiny_mlp {batch}"]["samediff"]["ms"]) for batch in (1, 64)] == [2, 2]
    assert "| Tiny MLP, batch 64 |" in (tmp_path / "benchmarks.md").read_text()


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", WORKLOADS)
def test_the_peers_train_to_the_same_loss(name, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setitem(WORKLOADS, name, dataclasses.replace(WORKLOADS[name], batch=8))
    names = [x for x in ("samediff", "torch_tuned", "keras", "dl4j") if not CONTENDERS[x].missing()]
    row = measure.training(name, measure.Plan(names, 1, 1e-6, tmp_path))[name]
    assert row["torch_tuned"]["loss"] == pytest.approx(row["samediff"]["loss"], rel=1e-3)
