"""Running many seeds, with a line of JSON for each, so that a run can be resumed."""

import gc
import json
import tempfile
from dataclasses import asdict
from itertools import count
from pathlib import Path

from tests.jvm.oracle import Oracle
from tests.parity import ops
from tests.parity.compare import Case, Mismatch


def read(path):
    """The latest record of each seed."""
    lines = path.read_text().splitlines() if path.exists() else ()
    records = {record["seed"]: record for record in map(json.loads, lines)}
    for record in records.values():
        record["mismatches"] = [
            Mismatch(*[*fields.values()][:4]) for fields in record["mismatches"]
        ]
    return records


def run(seeds, path):
    """Append the records of these seeds to the file at `path`. Several processes may do so."""
    dl4j = Oracle()
    gc.freeze()
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            case = Case(seed)
            try:
                mismatches = case.mismatches(dl4j, Path(folder))
            except Exception as error:  # The other seeds still tell something.
                mismatches = [Mismatch("either", "any", "crashed", repr(error)[:2000])]
                dl4j = dl4j if dl4j.process.poll() is None else Oracle()
            record = {"seed": seed, "digest": case.digest(), "inferred": case.inferred}
            record |= {"reused": case.reused, "mismatches": [*map(asdict, mismatches)]}
            with path.open("a") as lines:
                lines.write(json.dumps(record) + "\n")
    dl4j.close()


def ops_share(job, jobs):
    """The results of every `jobs`-th case of the ops."""
    turns = count()
    return list(ops.run(Oracle, lambda *_: next(turns) % jobs == job))
