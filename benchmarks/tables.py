"""A `TransformProcess` against the same pipeline in plain Polars: `python -m benchmarks.tables`."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from samediff.data import Schema, TransformProcess, col

KINDS = ["food", "fuel", "rent", "toys"]
SCHEMA = Schema(
    {"user": "integer", "kind": KINDS, "price": "number", "note": "text", "when": "text"}
)
FORMAT = "%Y-%m-%d %H:%M:%S"


def table(rows):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "user": rng.integers(rows // 50 + 1, size=rows),
            "kind": rng.choice(KINDS, rows),
            "price": pl.Series(rng.exponential(20, rows).round(2)).scatter(range(0, rows, 9), None),
            "note": rng.choice(["Paid by Card", "cash", "Gift card"], rows),
            "when": pl.from_epoch(pl.Series(rng.integers(10**9, size=rows))).dt.to_string(FORMAT),
        }
    )


def ours(frame):
    process = (
        TransformProcess(SCHEMA)
        .filter(col("user") % 10 != 0)
        .with_columns(
            price=col("price").fill_missing(0).log1p(),
            note=col("note").lower().matches(".*card"),
            when=col("when").parse_time(FORMAT).time_part("hour"),
        )
        .one_hot("kind")
    )
    means = {name: col(name).mean() for name in process.schema if name != "user"}
    return process.reduce("user", means).apply(frame)


def plain(frame):
    return (
        frame.filter(pl.col("user") % 10 != 0)
        .select(
            "user",
            *((pl.col("kind") == kind).cast(pl.Int64).alias(f"kind[{kind}]") for kind in KINDS),
            pl.col("price").fill_null(0).log1p(),
            pl.col("note").str.to_lowercase().str.contains("^.*card$"),
            pl.col("when").str.to_datetime(FORMAT).dt.hour(),
        )
        .group_by("user", maintain_order=True)
        .mean()
    )


def seconds(pipeline, source):
    start = time.perf_counter()
    pipeline(source).collect()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    frame = table(options.rows)
    print("| Source | samediff, s | Polars, s | Ratio |\n|-|-:|-:|-:|")
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(csv := Path(folder, "table.csv"))
        frame.write_parquet(parquet := Path(folder, "table.parquet"))
        scans = {
            "Memory": frame.lazy(),
            "Parquet": pl.scan_parquet(parquet),
            "CSV": pl.scan_csv(csv),
        }
        for name, source in scans.items():
            assert_frame_equal(ours(source).collect(), plain(source).collect())
            rounds = [[seconds(f, source) for f in (ours, plain)] for _ in range(options.rounds)]
            a, b = np.transpose(rounds)
            print(f"| {name} | {np.median(a):.3f} | {np.median(b):.3f} | {np.median(a / b):.2f} |")


if __name__ == "__main__":
    main()
