"""Time and peak memory of learning from a large CSV file: `python -m benchmarks.streaming 1 5`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_MAKE = """
import sys
import numpy as np
import polars as pl
rng, rows, done = np.random.default_rng(0), 20_000, 0
words = np.array([f"word{n}" for n in range(40)])
with open(sys.argv[1], "wb") as file:
    while file.tell() < float(sys.argv[2]) * 1e9:
        x, city = rng.normal(size=(rows, 20)), rng.integers(12, size=rows)
        score = x[:, 0] + x[:, 1] * x[:, 2] + (city < 4)
        x[rng.random(rows) < 0.05, 3] = np.nan
        frame = pl.DataFrame(x, [f"x{n}" for n in range(20)], nan_to_null=True).with_columns(
            id=np.arange(done, done + rows),
            city=np.char.add("city", city.astype(str)),
            day=pl.Series(rng.integers(18_000, 20_000, rows)).cast(pl.Date),
            note=pl.concat_str(*map(pl.Series, rng.choice(words, (4, rows))), separator=" "),
            grade=np.array(["low", "middle", "high"])[np.digitize(score, [-0.3, 0.9])],
        )
        frame.write_csv(file, include_header=not done, float_precision=6)
        done += rows
"""
_PYTHON = """
import sys
from samediff import MultiLayerNetwork, nn
from samediff.data import TableEncoder, TableIterator
encoder = TableEncoder.fit(sys.argv[1], label="grade")
layers = [nn.Dense(64, activation="relu"), nn.Output(3)]
net = MultiLayerNetwork(nn.VectorInput(*encoder.shape), layers, seed=0)
net.preprocessing, net.normalizer = encoder, encoder.standardizer()
batches = TableIterator(sys.argv[1], encoder, batch_size=256, shuffle=True)
net.fit(batches.normalized(net.normalizer))
"""


def measure(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak bytes of a Python process."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"The process ended with status {process.returncode}.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", metavar="GB", type=float, nargs="*", default=[1, 5])
    parser.add_argument("--folder", help="Where to put the file. It must be on a disk.")
    options = parser.parse_args()
    print("| Job | GB | Seconds | Seconds per GB | Peak memory, GB |\n|-|-:|-:|-:|-:|")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        data, model = Path(folder, "table.csv"), Path(folder, "model.samediff")
        command = "-m", "samediff"
        jobs = {
            "Python: fit the encoder, and one epoch": ("-c", _PYTHON, data),
            "`samediff train`, one epoch": (*command, "train", data, "--out", model, "--epochs", 1),
            "`samediff predict`": (*command, "predict", model, data),
            "`samediff evaluate`": (*command, "evaluate", model, data),
        }
        for wanted in options.sizes:
            measure("-c", _MAKE, data, wanted)  # A child's peak counts its parent's memory.
            size = data.stat().st_size / 1e9
            for name, arguments in jobs.items():
                seconds, peak = measure(*arguments)
                figures = f"{size:.2f} | {seconds:.0f} | {seconds / size:.0f} | {peak / 1e9:.2f}"
                print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
