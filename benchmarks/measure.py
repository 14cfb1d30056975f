"""The four parts of a run. Each takes a workload's name, and gives an entry for each process."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.case import CHECKED_STEPS, PREDICTED_BATCHES, Case
from benchmarks.contenders import CONTENDERS, CORES, Process
from benchmarks.workloads import TEN_TIMES, WORKLOADS

LOSS_TOLERANCE = 2e-3
PROBABILITY_TOLERANCE = 1e-4
_MOST_SECONDS = 1
"""A contender whose turns take longer sits out the last rounds."""


@dataclass(frozen=True)
class Plan:
    contenders: list[str]
    rounds: int
    seconds: float
    """How long one contender's turn in a round of training should take."""
    folder: Path
    """An empty folder for the cases."""

    @property
    def slow_rounds(self):
        """The rounds where a turn takes seconds."""
        return math.ceil(self.rounds / 2)


def training(name, plan):
    case = Case.write(WORKLOADS[name], plan.folder / name)
    with _started(_entrants(name, "train", plan, case), "train") as processes:
        # On a second pass over the same batches, the loss depends on gradients and updates too.
        _first_results(processes, f"train {CHECKED_STEPS}")
        losses = _first_results(processes, f"train {CHECKED_STEPS}")
        check_equal(f"the loss of {name}", losses, rtol=LOSS_TOLERANCE, atol=0)
        entries = _race(processes, "train", plan.rounds, plan.seconds)
    return {name: {who: entry | {"loss": losses[who]} for who, entry in entries.items()}}


def prediction(name, plan):
    case, rows = Case.write(WORKLOADS[name], plan.folder / name), {}
    with _started(_entrants(name, "predict", plan, case), "predict") as processes:
        for batch in PREDICTED_BATCHES:
            files = _first_results(processes, f"predict {batch} 1")
            outputs = {who: np.load(file) for who, file in files.items()}
            check_equal(f"the output of {name}", outputs, rtol=0, atol=PROBABILITY_TOLERANCE)
            request = f"predict {batch}"
            rows[f"{name} {batch}"] = _race(processes, request, plan.rounds, plan.seconds / 3)
    return rows


def startup(name, plan):
    """From starting a process to the end of its first step."""
    if name != "lenet":
        return {}
    case, entries = Case.write(WORKLOADS[name], plan.folder / name), {}
    for turn in range(plan.slow_rounds):
        # The cold start fills the cache that the warm one reads.
        for label, who in [("cold", "samediff"), ("warm", "samediff"), ("torch", "torch")]:
            if who in plan.contenders:
                start = time.perf_counter()
                with Process(CONTENDERS[who], case, "train", plan.folder / f"{turn}") as process:
                    process.ask("train 1")
                    ms = 1000 * (time.perf_counter() - start)
                entries.setdefault(label, {"ms": []})["ms"].append(ms)
    return {name: entries}


def scaling(name, plan):
    """samediff's step beside its step with ten times the batch, length or depth."""
    if name not in TEN_TIMES:
        return {}
    sizes = {"base": WORKLOADS[name]} | TEN_TIMES[name]
    ours = CONTENDERS["samediff"]
    entrants = {size: (ours, Case.write(x, plan.folder / size)) for size, x in sizes.items()}
    with _started(entrants, "train") as processes:
        _first_results(processes, "train 1")
        return {name: _race(processes, "train", plan.slow_rounds, plan.seconds)}


PARTS = {part.__name__: part for part in (training, prediction, startup, scaling)}


def check_equal(what, results, **tolerance):
    ours = results["samediff"]
    for who, theirs in results.items():
        if np.shape(theirs) != np.shape(ours) or not np.allclose(theirs, ours, **tolerance):
            raise SystemExit(f"{who} and samediff disagree on {what}:\n{theirs}\n{ours}")


def _entrants(name, task, plan, case):
    chosen = {who: CONTENDERS[who] for who in plan.contenders}
    return {
        who: (contender, case)
        for who, contender in chosen.items()
        if task in contender.functions and name in contender.workloads
    }


@contextmanager
def _started(entrants, task):
    with ExitStack() as stack:
        yield {who: stack.enter_context(Process(*x, task)) for who, x in entrants.items()}


def _first_results(processes, request):
    """These requests compile and are not timed, so they run side by side."""
    pool = ThreadPoolExecutor(CORES + 1)
    try:
        answers = pool.map(lambda process: process.ask(request)["result"], processes.values())
        return dict(zip(processes, answers, strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _turn_size(process, request, seconds):
    """How many steps or calls take about `seconds`. Finding that out warms the process up."""
    most, count = process.case.steps if request == "train" else math.inf, 1
    while True:
        taken = process.ask(f"{request} {count}")["seconds"]
        if taken > seconds / 2:  # A new count may have compiled.
            taken = process.ask(f"{request} {count}")["seconds"]
        if taken > 0.7 * seconds or count == most:
            return count
        count = min(most, math.ceil(count * seconds / taken))


def _race(processes, request, rounds, seconds):
    counts = {who: _turn_size(process, request, seconds) for who, process in processes.items()}
    answers = {who: [] for who in processes}
    for _ in range(rounds):
        for who, process in processes.items():
            if sum(answer["seconds"] for answer in answers[who]) < rounds * _MOST_SECONDS:
                answers[who].append(process.ask(f"{request} {counts[who]}"))
    return {
        who: {
            "ms": [round(1000 * answer["seconds"] / counts[who], 5) for answer in answers[who]],
            "faults": round(np.median([x["faults"] for x in answers[who]]) / counts[who], 1),
            "megabytes": round(process.peak_megabytes()),
        }
        for who, process in processes.items()
    }
