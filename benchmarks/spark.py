"""The time of a round of parameter averaging, by the model's size and the number of workers."""

import argparse
import copy
import math
import time

import numpy as np
import polars as pl

from samediff import DataSet, MultiLayerNetwork, nn, train
from samediff.spark import NetworkEstimator, session

FEATURES, CLASSES, BATCH, STEPS = 64, 10, 128, 5
PHASES = ("broadcast", "load", "read", "train", "gather")
CONFIG = {
    "spark.driver.memory": "3g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def network(width):
    layers = [*[nn.Dense(width, activation="relu")] * 2, nn.Output(CLASSES)]
    return MultiLayerNetwork(nn.VectorInput(FEATURES), layers, updater=train.Adam(1e-3), seed=0)


def examples(count):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, FEATURES)).astype("float32"), rng.integers(CLASSES, size=count)


def step_seconds(net):
    """One step without Spark, on all cores."""
    net, batches = copy.deepcopy(net), [DataSet(*examples(BATCH))] * 32
    net.fit(batches, progress=False)
    start = time.perf_counter()
    net.fit(batches, progress=False)
    return (time.perf_counter() - start) / len(batches)


def round_seconds(spark, net, workers, rounds):
    """The median of each phase, without the first round, which compiles."""
    x, y = examples(workers * BATCH * STEPS * (rounds + 1))
    table = pl.DataFrame({"features": x, "label": y}).cast({"features": pl.List(pl.Float32)})
    frame = spark.createDataFrame(table.to_arrow(compat_level=pl.CompatLevel.oldest()))
    settings = {"batchSize": BATCH, "averagingFrequency": STEPS, "numWorkers": workers}
    timed = NetworkEstimator(net, **settings).fit(frame.coalesce(1)).rounds[1:]
    return timed.select(*PHASES, total=pl.sum_horizontal(PHASES)).median().row(0, named=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.spark", description=__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[64, 512, 1536])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 8])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    spark = session(config=CONFIG)
    slots = spark.sparkContext.defaultParallelism
    print(f"Adam, {STEPS} steps of {BATCH} rows in a round, {slots} tasks at a time.\n")
    print(
        "| Parameters | State, MB | Step alone, ms | Workers | Round, s | Broadcast | Load | Read "
        "| Train | Gather | Overhead, in steps |\n|" + "-:|" * 11
    )
    for net in map(network, options.widths):
        step, megabytes = (
            step_seconds(net),
            (net.params().nbytes + net.updater_state().nbytes) / 1e6,
        )
        for workers in options.workers:
            seconds = round_seconds(spark, net, workers, options.rounds)
            overhead = seconds["total"] - seconds["train"] * math.ceil(workers / slots)
            cells = " | ".join(f"{seconds[phase]:.3f}" for phase in ("total", *PHASES))
            print(
                f"| {net.num_params:,} | {megabytes:.1f} | {step * 1e3:.2f} | {workers} | {cells} "
                f"| {overhead / step:,.0f} |",
                flush=True,
            )
    spark.stop()


if __name__ == "__main__":
    main()
