"""ONNX's own tests of single nodes. `python -m tests.formats.onnx_import.conformance [pattern]`."""

import re
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper

from samediff.errors import UnsupportedError
from samediff.formats.onnx.model import translate
from samediff.ops.table import is_float


def collect():
    """All cases but the copies in which an op is replaced by its function body."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in collect_testcases(None) if "_expanded" not in case.name]


def as_array(x):
    return numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)


def check(case):
    """Every input is fed, as in ONNX's runner, whose tolerances these are."""
    sd, graph = translate(case.model, Path()), case.model.graph
    names = [y.name for y in graph.output]
    for inputs, outputs in case.data_sets:
        feeds = {given.name: as_array(x) for given, x in zip(graph.input, inputs, strict=True)}
        results = sd.output(feeds, *names)
        for name, expected in zip(names, map(as_array, outputs), strict=True):
            got = results[name]
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), (
                name,
                got.dtype,
                got.shape,
                expected.shape,
            )
            if is_float(got.dtype):
                rtol = max(case.rtol, 2**-6) if got.dtype.name == "bfloat16" else case.rtol
                assert_allclose(got.astype(float), expected.astype(float), rtol, case.atol)
            else:
                assert_array_equal(got, expected)


def outcome(case):
    try:
        check(case)
    except UnsupportedError as error:
        return "refused", " ".join(str(error).splitlines()[1:-1])
    except Exception as error:
        return "wrong", f"{type(error).__name__}: {' '.join(str(error).split())}"
    return "passed", ""


def main(cases, pattern=""):
    counts = Counter()
    for case in cases:
        if re.search(pattern, case.name):
            kind, reason = outcome(case)
            counts[kind] += 1
            if kind != "passed":
                print(kind, case.name, reason[:300], flush=True)
    print(f"onnx {onnx.__version__}: {dict(counts)}")


if __name__ == "__main__":
    main(collect(), *sys.argv[1:])
