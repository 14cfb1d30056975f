"""The ops' reference cases in ONNX Runtime."""

import warnings
from collections import Counter

import numpy as np
import pytest

from samediff import SameDiff, UnsupportedError
from samediff.ops.table import OPS
from tests.formats.onnx_export.runtime import Exported, assert_close
from tests.ops.case import as_list, is_float_array
from tests.ops.peer import torch
from tests.ops.test_contract import CASES, graph_of

REFUSED = {
    *(name for name in OPS if name.startswith("fft.")),
    *(f"linalg.{name}" for name in ("eig", "eigh", "lstsq", "lu", "pinv", "qr", "svd")),
    "random.fold_in",
}
NEED_SIZES = {"image.crop_and_resize", "loss.ctc_loss"}
"""Those that are refused where the first axis is free, as is a product over segments."""
EXACT = {"base.segment_reduce", "math.round"}
"""Those with cases at the very limits of float64."""


def each(cases):
    """`make test` runs every eighth op's first case, and CI the first cases of all."""
    seen, params = Counter(), []
    for case in cases:
        seen[case.op] += 1
        later = pytest.mark.thorough if seen[case.op] == 1 else pytest.mark.exhaustive
        marks = () if seen[case.op] == 1 and len(seen) % 8 == 0 else later
        params.append(pytest.param(case, id=f"{case.op}-{seen[case.op]}", marks=marks))
    return pytest.mark.parametrize("case", params)


def is_complex(case):
    return any(np.iscomplexobj(x) for x in case.inputs if x is not None)


def reference(case):
    if case.numpy:
        return as_list(case.numpy(*case.inputs))
    if torch is None:
        pytest.skip("needs PyTorch, which `make setup` installs")
    tensors = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in case.inputs]
    return [torch.as_tensor(y).detach().numpy() for y in as_list(case.torch(*tensors))]


def check(case, sd, feeds, outputs, tolerance):
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        exported = Exported(sd, outputs=outputs)
    results = exported(*(feeds[name] for name in exported.inputs))
    assert [y.dtype for y in results] == [y.dtype for y in outputs]
    if any("in float32" in str(note.message) for note in notes) or results[0].dtype == np.float32:
        tolerance = max(tolerance, 2e-5)
    if case.numpy or case.torch:
        assert_close(results, reference(case), tolerance)
    elif case.op != "nn.dropout":
        case.check(*results)


@each(CASES)
def test_an_op_gives_its_reference_or_is_refused_by_name(case):
    sd, feeds, outputs = graph_of(case)
    if case.op in REFUSED or is_complex(case):
        with pytest.raises(UnsupportedError, match=case.op):
            Exported(sd, outputs=outputs)
    else:
        check(case, sd, feeds, outputs, 10 * case.rtol)


def has_a_batch(case):
    is_written = case.op not in REFUSED and not is_complex(case)
    return is_written and np.ndim([*case.inputs, 0][0]) and not case.op.startswith("random.")


@pytest.mark.exhaustive
@each(filter(has_a_batch, CASES))
def test_an_op_in_float32_on_a_free_first_axis(case):
    sd, feeds, inputs = SameDiff(seed=0), {}, list(case.inputs)
    has_weights = case.op.startswith(("cnn.", "rnn."))
    for place, x in enumerate(inputs):
        if isinstance(x, np.ndarray):
            narrows = is_float_array(x) and case.op not in EXACT
            feeds[f"x{place}"] = x = x.astype("float32") if narrows else x
            is_free = x.shape[:1] == case.inputs[0].shape[:1] and not (place and has_weights)
            shape = (None, *x.shape[1:]) if is_free else x.shape
            inputs[place] = sd.placeholder(f"x{place}", shape, x.dtype)
    if case.op in NEED_SIZES or case.attributes.get("mode") == "prod":
        with pytest.raises(UnsupportedError, match=f"{case.op}.*sizes are fixed"):
            Exported(sd, outputs=case(*inputs))
    else:
        check(case, sd, feeds, case(*inputs), 1e-4)
