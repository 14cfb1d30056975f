"""Check that all contenders compute the same loss, then time them in interleaved rounds."""

import argparse
import os
import time
from importlib import import_module, metadata

import numpy as np

from benchmarks import ours
from benchmarks.workloads import WORKLOADS
from samediff import kernels

CHECKED_STEPS = 3
LOSS_TOLERANCE = 2e-3
PAUSE = 0.1
"""Seconds for one contender's idle threads to stop spinning before the next is timed."""


def all_contenders():
    found = dict(ours.CONTENDERS)
    for module in ("with_torch", "with_keras"):
        try:
            found |= import_module(f"benchmarks.{module}").CONTENDERS
        except ModuleNotFoundError as error:
            print(f"Leaving out {error.name}, which is not installed. `make setup` installs it.")
    return found


def prepared(contenders, workload, steps):
    """By name, a function that trains from the same weights through `steps` batches."""
    data = workload.data(steps)
    epochs = {name: contender(workload, *data) for name, contender in contenders.items()}
    return {name: epoch for name, epoch in epochs.items() if epoch}


def checked_losses(contenders, workload):
    """The mean loss of the first steps, which agrees only if gradients and updates do too."""
    epochs = prepared(contenders, workload, CHECKED_STEPS)
    losses = {name: float(np.mean(epoch())) for name, epoch in epochs.items()}
    if not np.allclose([*losses.values()], losses["samediff"], rtol=LOSS_TOLERANCE):
        raise SystemExit(f"The contenders do not compute the same loss: {losses}")
    return losses


def milliseconds(contenders, workload, rounds):
    """The time of a step in each round. An untimed round comes first, to compile."""
    epochs = prepared(contenders, workload, workload.steps)
    times = {name: [] for name in epochs}
    for _ in range(rounds + 1):
        for name, epoch in epochs.items():
            time.sleep(PAUSE)
            start = time.perf_counter()
            epoch()
            times[name].append((time.perf_counter() - start) * 1000 / workload.steps)
    return {name: np.array(values[1:]) for name, values in times.items()}


def report(name, losses, times):
    print(f"\n{name}, batch {WORKLOADS[name].batch}\n")
    print("| Contender | Loss | ms a step | samediff's share of that time |\n|-|-:|-:|-:|")
    ratios = {who: np.median(times["samediff"] / ms) for who, ms in times.items()}
    for who, ms in times.items():
        print(f"| {who} | {losses[who]:.4f} | {np.median(ms):.3f} | {ratios[who]:.2f} |")
    if torch := [ratio for who, ratio in ratios.items() if who.startswith("PyTorch")]:
        print(f"\nsamediff takes {max(torch):.2f} of the time of PyTorch's best setting.")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)"
    )
    parser.add_argument("--rounds", type=int, default=9, help="timed rounds (default: 9)")
    parser.add_argument("--no-peers", action="store_true", help="time samediff alone")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {', '.join(unknown)}; choose from {[*WORKLOADS]}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    kernels.start()  # Its allocator setting is process-wide, so the peers gain from it too.
    contenders = ours.CONTENDERS if options.no_peers else all_contenders()
    wanted = ("jax", "torch", "keras")
    versions = sorted(f"{d.name} {d.version}" for d in metadata.distributions() if d.name in wanted)
    engine = kernels.status().instruction_set or "none"
    print(f"{os.cpu_count()} cores; kernels: {engine}; {', '.join(versions)}")
    for name in options.workloads or WORKLOADS:
        losses = checked_losses(contenders, WORKLOADS[name])
        report(name, losses, milliseconds(contenders, WORKLOADS[name], options.rounds))


if __name__ == "__main__":
    main()
