"""Compare random networks and every op with real DL4J, and write docs/compatibility.md."""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path

import tests.conftest  # noqa: F401 (It sets XLA's options, before JAX reads them.)
from tests.jvm.oracle import TARGET
from tests.parity import known, ops, records, table
from tests.parity.compare import Case

PAGE = Path(__file__).parents[2] / "docs" / "compatibility.md"
FULL_RUN = range(1000)


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.parity", description=__doc__)
    parser.add_argument(
        "--seeds",
        nargs=2,
        type=int,
        metavar=("START", "STOP"),
        help="run only these networks, and neither run the ops nor write the page",
    )
    parser.add_argument(
        "--resume", action="store_true", help="keep the last run's results, but for its failures"
    )
    parser.add_argument("--jobs", type=int, default=2, help="processes, each with a JVM")
    parser.add_argument("--folder", type=Path, default=TARGET / "parity", help="for the results")
    return parser.parse_args()


def _judge(seeds, path):
    """The tally of the seeds that passed, and for each other seed what is wrong."""
    found, tally, failures = records.read(path), table.Tally(), {}
    for seed in seeds:
        if seed not in found or found[seed]["digest"] != (case := Case(seed)).digest():
            failures[seed] = ["not run"]
            continue
        reasons = {x: known.explain(case, x) for x in found[seed]["mismatches"]}
        if all(reasons.values()):
            tally.add(case, found[seed], [x for some in reasons.values() for x in some])
        else:
            failures[seed] = [mismatch for mismatch, some in reasons.items() if not some]
    return tally, failures


def _networks(seeds, path, jobs):
    tally, failures = _judge(seeds, path)
    if not failures:
        return tally, failures
    shares = [share for job in range(jobs) if (share := [*failures][job::jobs])]
    with ProcessPoolExecutor(len(shares), get_context("spawn")) as pool:
        list(pool.map(records.run, shares, [path] * len(shares)))
    return _judge(seeds, path)


def _ops(path, jobs):
    results = [ops.Result(**x) for x in json.loads(path.read_text())] if path.exists() else []
    if not results or any(result.outcome == "mismatch" for result in results):
        with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
            shares = pool.map(records.ops_share, range(jobs), [jobs] * jobs)
            results = [result for share in shares for result in share]
        path.write_text(json.dumps([*map(asdict, results)]))
    return results


def main():
    arguments = _arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    paths = arguments.folder / "networks.jsonl", arguments.folder / "ops.json"
    for path in () if arguments.resume else paths:
        path.unlink(missing_ok=True)
    seeds = range(*arguments.seeds) if arguments.seeds else FULL_RUN
    tally, failures = _networks(seeds, paths[0], arguments.jobs)
    problems = [f"Seed {seed}: {x}" for seed, found in failures.items() for x in found]
    if not arguments.seeds:
        results = _ops(paths[1], arguments.jobs)
        problems += [str(result) for result in results if result.outcome == "mismatch"]
        problems += [f"Not covered in both directions: {name}" for _, name in tally.gaps()]
        if not problems:
            PAGE.write_text(table.page(tally, results))
    print(*problems, f"{tally.networks} of {len(seeds)} networks passed.", sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
