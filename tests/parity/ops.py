"""Every op that we write to a `.fb` file, and every op that we read from one, against real DL4J.

`python -m tests.parity.ops [part of a name ...]` prints a line for each, and `run` returns them.
"""

import dataclasses
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np

from samediff import SameDiff, SameDiffError, UnsupportedError
from samediff.formats import flat_graph
from samediff.formats.flat_graph.decode import decode
from samediff.formats.flat_graph.schema import TRAINING
from samediff.ops.table import OPS
from tests.ops.case import is_float_array, normal
from tests.parity.calls import CALLS, DRAWS

CASES = [
    case
    for path in sorted((Path(__file__).parents[1] / "ops" / "cases").glob("*.py"))
    for case in import_module(f"tests.ops.cases.{path.stem}").CASES
]
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}
RANDOM = "DL4J draws from a generator of its own, so only the distribution is the same."
_ROUNDED = 1e-6, "DL4J computes with constants or settings that it has rounded to float32."
_ROUNDING = ["image.resizeBiLinear", "image.hsvToRgb", "image.rgbToYuv", "image.yuvToRgb"]
_ROUNDING += ["image.adjustHue", "image.adjustSaturation", "math.rationalTanh", "nn.hardSigmoid"]
_ROUNDING += ["nn.gelu", "rnn.lstmLayer"]
KNOWN = {
    **{(name, "read"): _ROUNDED for name in _ROUNDING},
    ("linalg.qr", "read"): (
        2.001,
        "The diagonal of our `r` is never negative, so signs may differ.",
    ),
}
"""For an op and a direction: the tolerance that holds all the same, and the reason."""


@dataclasses.dataclass
class Result:
    op: str
    direction: str
    """Either "written" here and run by DL4J, or built by DL4J and "read" here."""
    outcome: str
    """One of "same", "known difference", "refused" and "mismatch"."""
    error: float = 0.0
    reason: str = ""
    trains: bool | None = None
    """Whether DL4J's gradient of what we wrote is ours. None where there is no gradient."""


def distance(got, expected):
    """The largest difference, relative to values above 1."""
    if np.shape(got) != np.shape(expected):
        raise AssertionError(f"the shapes are {np.shape(got)} and {np.shape(expected)}")
    got, expected = np.asarray(got, float), np.asarray(expected, float)
    differ = (got != expected) & ~(np.isnan(got) & np.isnan(expected))
    errors = abs(got[differ] - expected[differ]) / np.maximum(abs(expected[differ]), 1)
    return float(np.nan_to_num(errors, nan=np.inf).max(initial=0))


def judged(op, direction, error, tolerance, **more):
    if error <= tolerance:
        return Result(op, direction, "same", error, **more)
    allowed, reason = KNOWN.get((op, direction), (0, ""))
    outcome = "known difference" if error <= allowed else "mismatch"
    return Result(op, direction, outcome, error, reason, **more)


def graph_of(case, dtype):
    """The case with a variable for each array of floats, and a placeholder for any other."""
    sd, feeds, inputs = SameDiff(dtype=dtype, seed=0), {}, list(case.inputs)
    for place, x in enumerate(inputs):
        if is_float_array(x):
            add = sd.var if place in case.differentiated else sd.constant
            inputs[place] = add(f"x{place}", x.astype(dtype))
        elif isinstance(x, np.ndarray):
            inputs[place] = sd.placeholder(f"x{place}", x.shape, x.dtype)
            feeds[f"x{place}"] = x
    if not sd.variables():  # An op joins a graph through one of its inputs or settings.
        if inputs:
            inputs[0] = sd.constant("x0", inputs[0])
        else:
            key, setting = next(iter(case.attributes.items()))
            changed = case.attributes | {key: sd.constant(key, setting)}
            case = dataclasses.replace(case, attributes=changed)
    return sd, feeds, case(*inputs)


def written(dl4j, case, folder, dtype="float64", gradients=True):
    """Write the case's op, and run it in DL4J and here from the file."""
    sd, feeds, outputs = graph_of(case, dtype)
    draws = "key" in OPS[case.op].signature.parameters and bool(case.check)
    given = [x.astype(dtype) if is_float_array(x) else x for x in case.inputs]
    expected, names = case(*given), [y.name for y in outputs]
    floats = [(y, e) for y, e in zip(outputs, expected, strict=True) if y.dtype == dtype]
    wrt = [x.name for x in sd.variables("variable")] if gradients and not draws else []
    if wrt and floats:
        sum((y * normal(*e.shape, seed=1)).sum() for y, e in floats).mark_as_loss()
    wrt = [name for name in wrt if sd[name].has_gradient]
    slopes = {x: g for x, g in (sd.gradients(feeds, *wrt) if wrt else {}).items() if g.any()}
    wrt = [*slopes]
    path = folder / "written.fb"
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            path.write_bytes(flat_graph.to_bytes(sd))
    except UnsupportedError as error:
        return Result(case.op, "written", "refused", reason=str(error))
    if case.op == "random.fold_in":
        return Result(case.op, "written", "known difference", reason=RANDOM)
    wide = {name: x.astype(int) if x.dtype.kind == "u" else x for name, x in feeds.items()}
    if TRAINING in decode(path.read_bytes()).variables:
        wide[TRAINING] = np.array(True)
    request = {"model": str(path), "feeds": wide, "outputs": names}
    answer = dl4j.ask("Flat", **request, **({"wrt": wrt} if wrt and not caught else {}))
    there = [answer["outputs"][name] for name in names]
    if draws:
        case.check(*(y.astype(e.dtype) for y, e in zip(there, expected, strict=True)))
        return Result(case.op, "written", "known difference", reason=RANDOM)
    back = flat_graph.read(path).output(feeds, *names, training=True).values()
    pairs = [*zip(there, expected, strict=True), *zip(back, expected, strict=True)]
    if "gradients" in answer:
        pairs += [(answer["gradients"][x], ours) for x, ours in slopes.items()]
    narrow = any(y.dtype == np.float32 for y in (*expected, *outputs))
    tolerance = TOLERANCES["float32" if narrow else dtype]
    errors = [distance(*pair) for pair in pairs]
    result = judged(case.op, "written", max(errors), tolerance, trains=not caught if wrt else None)
    if result.outcome == "mismatch":
        result.reason = f"in DL4J, read back, then gradients: {np.round(errors, 10)}"
    return result


def read(dl4j, call, folder):
    """Have DL4J build, run and save one of its ops, and run the file here."""
    name, *arguments = call
    answer = dl4j.ask("Flat", model=str(path := folder / "read.fb"), call=name, arguments=arguments)
    # DL4J's adjustContrast overwrites its input, which it has then saved.
    feeds = {"sd_var": arguments[0]} if name == "image.adjustContrast" else {}
    try:
        ours = flat_graph.read(path).output(feeds, *answer["names"]).values()
    except UnsupportedError as error:
        return Result(name, "read", "refused", reason=str(error))
    pairs = list(zip(ours, answer["outputs"], strict=False))
    if any(call is draw for draw in DRAWS):
        error = max(distance(f(pairs[0][0]), f(pairs[0][1])) for f in (np.mean, np.std))
        return Result(
            name, "read", "known difference" if error < 0.15 else "mismatch", error, RANDOM
        )
    narrow = any(v.dtype == np.float32 for v in decode(path.read_bytes()).variables.values())
    error = max(distance(*pair) for pair in pairs)
    return judged(name, "read", error, TOLERANCES["float32" if narrow else "float64"])


def all_calls():
    return [*CALLS, *DRAWS, *(case.dl4j for case in CASES if case.dl4j)]


def run(start, chosen=lambda op, direction: True):
    """Yield a `Result` for each case. `start` gives an `Oracle`, again if the JVM dies."""
    jobs = [(case.op, "written", written, case, dtype) for case in CASES for dtype in TOLERANCES]
    jobs += [(call[0], "read", read, call) for call in all_calls()]
    dl4j = start()
    with tempfile.TemporaryDirectory() as folder:
        for op, direction, check, subject, *dtype in jobs:
            if not chosen(op, " ".join([direction, *dtype])):
                continue
            try:
                yield check(dl4j, subject, Path(folder), *dtype)
            except (AssertionError, SameDiffError) as error:
                yield Result(op, direction, "mismatch", np.inf, str(error))
                dl4j = (
                    start()
                    if dl4j.process.poll() is not None or "JVM ended" in str(error)
                    else dl4j
                )
    dl4j.close()


def main(words):
    from tests.jvm.oracle import Oracle

    def chosen(op, direction):
        return not words or any(word in f"{direction} {op}" for word in words)

    mismatches = 0
    for result in run(Oracle, chosen):
        mismatches += result.outcome == "mismatch"
        trains = "" if result.trains is not False else " (DL4J cannot train it)"
        print(
            f"{result.direction} {result.op}: {result.outcome}{trains} {result.error:.0e}", end=" "
        )
        print(" ".join(result.reason.split())[:400], flush=True)
    return bool(mismatches)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
