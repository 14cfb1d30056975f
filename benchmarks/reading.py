"""Time of reading a clean CSV file beside Polars, and peak memory of walking through one.

`python -m benchmarks.reading [MEGABYTES]`
"""

import gzip
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from samediff.data import read_table

_WALK = """
import re, sys, time
from samediff.data.tables import open_table
start = time.perf_counter()
for chunk in open_table(sys.argv[1]).chunks():
    pass
peak = re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]
print(f"{time.perf_counter() - start:.1f} s, {int(peak) // 1024} MB")
"""


def _write(path: Path, megabytes: int, encoding: str = "utf-8") -> None:
    random, rows = np.random.default_rng(0), 50_000
    columns = {f"x{n}": random.normal(size=rows).round(5) for n in range(8)}
    columns["count"] = random.integers(1000, size=rows)
    columns["kind"] = random.choice(["bolt", "nut", "washer"], rows)
    header, _, body = pl.DataFrame(columns).write_csv().partition("\n")
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "wt", encoding=encoding) as file:
        file.write(f"{header}\n")
        for _ in range(max(1, megabytes * 2**20 // len(body))):
            file.write(body)


def main(megabytes: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        _write(path, megabytes)
        times: dict[object, list[float]] = {read_table: [], pl.scan_csv: []}
        for _ in range(5):
            for read, taken in times.items():
                start = time.perf_counter()
                read(path).collect()
                taken.append(time.perf_counter() - start)
        ours, plain = map(min, times.values())
        print(f"read_table {ours:.2f} s, Polars {plain:.2f} s: {ours / plain:.2f} times")
        for name, encoding in [("a.csv", "utf-8"), ("a.csv", "utf-16"), ("a.csv.gz", "utf-8")]:
            _write(path := Path(folder, name), megabytes, encoding)
            walk = subprocess.check_output([sys.executable, "-c", _WALK, path], text=True)
            print(f"Walking {name} in {encoding}: {walk}", end="")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
