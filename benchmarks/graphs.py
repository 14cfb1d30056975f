"""How building, saving and loading grow with a graph's ops: `python -m benchmarks.graphs`."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from timeit import repeat

import samediff


def chain(ops):
    sd = samediff.SameDiff()
    x = sd.placeholder("x", (None, 2))
    for _ in range(ops // 2):
        x = x * 1.0001 + 0.5
    return sd


def main():
    print("| Ops | Building, s | Saving, s | Loading, s |\n|-:|-:|-:|-:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.samediff")
        for ops in 1000, 10_000, 100_000:
            jobs = partial(chain, ops), partial(chain(ops).save, path), partial(samediff.load, path)
            # timeit turns the garbage collector off, which users do not.
            times = [median(repeat(job, "gc.enable()", repeat=5, number=1)) for job in jobs]
            print(f"| {ops:,} | {' | '.join(f'{seconds:.2g}' for seconds in times)} |")


if __name__ == "__main__":
    main()
