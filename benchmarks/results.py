"""The file of results, and the ratios and goals that are read from it.

A part has rows, such as "lenet" or "lenet 64", and a row has an entry for each process. An entry
holds the milliseconds of each round, and names the run that measured them.
"""

import json
import statistics
from typing import NamedTuple

from benchmarks.workloads import WORKLOADS
from samediff.files import replacing

VERSION = 1
PYTORCH = ("torch", "torch_tuned", "torch_serial", "torch_compile")
PEERS = (*PYTORCH, "keras", "dl4j")
_CONVOLUTIONAL_OR_RECURRENT = ("lenet", "resnet", "separable", "lstm", "masked_lstm")


def load(path, machine):
    """The results so far. Those of another machine or other versions do not mix with new ones."""
    results = json.loads(path.read_text()) if path.exists() else {}
    if (results.get("version"), results.get("machine")) != (VERSION, machine):
        return {"version": VERSION, "machine": machine}
    return results


def merge(results, part, rows, run):
    for name, row in rows.items():
        known = results.setdefault(part, {}).setdefault(name, {})
        known |= {who: entry | {"run": run} for who, entry in row.items()}


def write(path, text):
    with replacing(path) as file:
        file.write(text.encode())


class Ratio(NamedTuple):
    value: float
    paired: bool = True

    def __str__(self):
        return f"{'' if self.paired else '~'}{self.value:.2f}"


def ms(entry):
    return statistics.median(entry["ms"])


def ratio(above, below):
    """The median of the ratios within each round, or across runs the ratio of the medians."""
    if above["run"] != below["run"]:
        return Ratio(ms(above) / ms(below), paired=False)
    rounds = zip(above["ms"], below["ms"], strict=False)  # A slow contender has fewer.
    return Ratio(statistics.median(a / b for a, b in rounds))


def share(row, peers, ours="samediff"):
    """Our share of the time of the fastest of these peers, or None if none of them ran."""
    return max((ratio(row[ours], row[who]) for who in peers if who in row), default=None)


def memory_share(row):
    peaks = [row[who]["megabytes"] for who in PYTORCH if who in row]
    return Ratio(row["samediff"]["megabytes"] / min(peaks)) if peaks else None


def growths(results):
    """By workload and size, the time with ten times that size over the time without."""
    return {
        (name, size): ratio(entry, row["base"])
        for name, row in results.get("scaling", {}).items()
        for size, entry in row.items()
        if size != "base"
    }


def goals(results):
    """Yield what is measured, its limit, and its ratio in each case that has been run."""
    training, prediction, startup = (
        results.get(part, {}) for part in ("training", "prediction", "startup")
    )

    def shares(rows, peers, ours="samediff", only=WORKLOADS):
        found = {k: share(row, peers, ours) for k, row in rows.items() if k.split()[0] in only}
        return {name: value for name, value in found.items() if value}

    large = shares(training, PEERS, only=set(WORKLOADS) - {"tiny_mlp"})
    mean = {}
    if large:
        values, paired = zip(*large.values(), strict=True)
        mean[f"{len(large)} workloads"] = Ratio(statistics.geometric_mean(values), all(paired))
    limit = 0.6 if results["machine"]["kernels"] == "avx512" else 0.75
    yield "Step over the fastest peer's, geometric mean without the tiny MLP", limit, mean
    yield "Step over the fastest peer's", 0.9, shares(training, PEERS)
    yield "Tiny MLP's step over PyTorch's", 0.15, shares(training, PYTORCH, only=["tiny_mlp"])
    yield "Step over DL4J's", 1 / 3, shares(training, ["dl4j"])
    yield "Prediction over PyTorch's", 1, shares(prediction, PYTORCH)
    onnx = shares(prediction, ["onnxruntime"], only=_CONVOLUTIONAL_OR_RECURRENT)
    yield "Convolutional or recurrent prediction over ONNX Runtime's", 1.2, onnx
    yield "First step over PyTorch's, warm cache", 1, shares(startup, PYTORCH, "warm")
    yield "First step over PyTorch's, cold cache", 2, shares(startup, PYTORCH, "cold")
    memory = {name: value for name, row in training.items() if (value := memory_share(row))}
    yield "Peak memory over PyTorch's", 1, memory
    grown = {" ".join(key): value for key, value in growths(results).items()}
    yield "Step with ten times the batch, length or depth, over the step without", 12, grown
