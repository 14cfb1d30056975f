"""Time samediff beside its peers, and write the results, their tables and a chart."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from benchmarks import machine, report, results
from benchmarks.contenders import CONTENDERS, ROOT
from benchmarks.measure import PARTS, Plan
from benchmarks.workloads import WORKLOADS


def _options(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    lists = {"workloads": WORKLOADS, "parts": PARTS, "contenders": CONTENDERS}
    for name, known in lists.items():
        parser.add_argument(
            name if name == "workloads" else f"--{name}",
            nargs="*",
            default=[*known],
            help=f"any of {', '.join(known)} (default: all)",
        )
    parser.add_argument("--rounds", type=int, default=11, help="timed rounds (default: 11)")
    parser.add_argument(
        "--seconds", type=float, default=0.2, help="the length of a turn in a round (default: 0.2)"
    )
    parser.add_argument(
        "--out", type=Path, default=ROOT / "docs", help="the folder to write to (default: docs)"
    )
    options = parser.parse_args(arguments)
    for name, known in lists.items():
        if unknown := [x for x in getattr(options, name) if x not in known]:
            parser.error(f"unknown {name}: {', '.join(unknown)}; choose from {', '.join(known)}")
    if options.rounds < 1 or not options.seconds > 0:
        parser.error("--rounds must be at least 1, and --seconds more than 0")
    return options


def _installed(names):
    for name in dict.fromkeys(["samediff", *names]):
        if missing := CONTENDERS[name].missing():
            print(f"Leaving out {name}: install {' and '.join(missing)} to time it.")
        else:
            yield name


def main(arguments=None):
    options = _options(arguments)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The processes share a GPU.
    options.out.mkdir(parents=True, exist_ok=True)
    file, page = options.out / "benchmarks.json", options.out / "benchmarks.md"
    found, contenders = results.load(file, machine.describe()), [*_installed(options.contenders)]
    if "training" in options.parts:
        found["peak_gflops"] = max(machine.peak_gflops(), found.get("peak_gflops", 0))

    for part in options.parts:
        for name in options.workloads:
            start = time.time()
            with tempfile.TemporaryDirectory() as folder:
                plan = Plan(contenders, options.rounds, options.seconds, Path(folder))
                rows = PARTS[part](name, plan)
            results.merge(found, part, rows, run=start)
            results.write(file, json.dumps(found) + "\n")  # An interrupted run keeps what it has.
            for key, row in rows.items():
                times = ", ".join(f"{who} {results.ms(entry):.4g}" for who, entry in row.items())
                print(f"{part}, {key}: {times} ms ({time.time() - start:.0f} s)", flush=True)

    results.write(page, report.page(page.read_text() if page.exists() else "", found))
    if "training" in found:
        results.write(options.out / report.CHART, report.chart(found))
    print(report.page("", found))


if __name__ == "__main__":
    main()
