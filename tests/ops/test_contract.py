"""One contract for every op in the table. `-k math.` runs one namespace."""

import dataclasses
from collections import Counter
from importlib import import_module
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import SameDiff, ops
from samediff.ops.table import OPS
from tests.ops.case import as_list, is_float_array, normal
from tests.ops.peer import torch

CASES = [
    case
    for path in sorted(Path(__file__).with_name("cases").glob("*.py"))
    for case in import_module(f"tests.ops.cases.{path.stem}").CASES
]
STEP = 1e-6


def each(cases):
    """`make test` runs each op's first case."""
    seen, params = Counter(), []
    for case in cases:
        seen[case.op] += 1
        marks = () if seen[case.op] == 1 else pytest.mark.thorough
        params.append(pytest.param(case, id=f"{case.op}-{seen[case.op]}", marks=marks))
    return pytest.mark.parametrize("case", params)


def replaced(inputs, changes):
    return [changes.get(index, x) for index, x in enumerate(inputs)]


def upstream(results):
    """Random weights for the float results: the gradient of a plain sum is often 0."""
    return {i: normal(*y.shape, seed=i + 1) for i, y in enumerate(results) if y.dtype.kind == "f"}


def weighted(results, weights):
    return sum((results[index] * dy).sum() for index, dy in weights.items())


def assert_same(got, expected, rtol):
    assert len(got) == len(expected)
    for ours, theirs in zip(got, map(np.asarray, expected), strict=True):
        assert ours.shape == theirs.shape
        tolerance = max(rtol, 1e-6) if ours.dtype == np.float32 else rtol
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance / 100)


def graph_of(case, eager=False):
    """The case as a graph. Unless it is eager, its arrays are placeholders."""
    makes_floats = getattr(OPS[case.op].signature.parameters.get("dtype"), "default", None)
    dtype = "float32" if makes_floats == "float32" else "float64"  # As on arrays.
    sd, feeds, inputs = SameDiff(eager=eager, dtype=dtype, seed=0), {}, list(case.inputs)
    arrays = [index for index, x in enumerate(inputs) if isinstance(x, np.ndarray | np.generic)]
    for index in arrays or [index for index, x in enumerate(inputs) if x is not None][:1]:
        name, x = f"x{index}", np.asarray(inputs[index])
        inputs[index] = sd.constant(name, x) if eager else sd.placeholder(name, x.shape, x.dtype)
        feeds[name] = x
    if any(x is not None for x in inputs):
        return sd, feeds, case(*inputs)
    # With no tensor, an op joins a graph through an attribute that is a variable.
    key, setting = next(iter(case.attributes.items()))
    attributes = case.attributes | {key: sd.constant(key, setting)}
    return sd, feeds, dataclasses.replace(case, attributes=attributes)(*inputs)


def test_every_op_has_a_case():
    assert {case.op for case in CASES} == set(OPS)
    assert all(case.numpy or case.torch or case.check for case in CASES)


def test_namespaces_export_their_ops_and_nothing_else():
    exported = {f"{space}.{name}" for space in ops.__all__ for name in getattr(ops, space).__all__}
    assert exported == {name for name in OPS if name.split(".")[0] in ops.__all__}
    assert not [name for name, entry in OPS.items() if not entry.compute.__doc__]


@each(CASES)
def test_arrays_eager_graphs_and_saved_graphs_give_the_reference(case, tmp_path):
    results = case(*case.inputs)
    assert all(isinstance(y, np.ndarray) and y.flags.writeable for y in results)
    training = "training" in OPS[case.op].signature.parameters
    if not training:
        assert_same([y.value for y in graph_of(case, eager=True)[2]], results, case.rtol)

    sd, feeds, outputs = graph_of(case)
    weights = upstream(results)
    wrt = case.differentiated if weights and (case.torch or case.numpy) else []
    if wrt:
        weighted(outputs, weights).mark_as_loss()
    names = [y.name for y in (*outputs, *(sd[f"x{index}"].gradient for index in wrt))]
    sd.save(tmp_path / "op.samediff")
    loaded = [
        *samediff.load(tmp_path / "op.samediff").output(feeds, *names, training=training).values()
    ]
    assert_same(loaded[: len(results)], results, case.rtol)
    for declared, y in zip(outputs, loaded, strict=False):
        assert declared.dtype == y.dtype
        assert declared.shape == y.shape or OPS[case.op].dynamic

    if case.check:
        case.check(*results)
    if case.torch or case.numpy:
        expected, slopes = (by_torch if case.torch else by_numpy)(case, weights, wrt)
        assert_same(results, expected, case.rtol)
        assert [*map(kind, results)] == [*map(kind, expected)]
        if wrt:
            slopes(dict(zip(wrt, loaded[len(results) :], strict=True)))


def kind(y):
    return np.asarray(y).dtype.kind.replace("u", "i")


def by_torch(case, weights, wrt):
    if torch is None:
        pytest.skip("needs PyTorch, which `make setup` installs")
    tensors = [
        torch.tensor(x, requires_grad=index in wrt) if isinstance(x, np.ndarray) else x
        for index, x in enumerate(case.inputs)
    ]
    expected = as_list(case.torch(*tensors))

    def slopes(grads):
        weighted(expected, {i: torch.tensor(dy) for i, dy in weights.items()}).backward()
        assert_same([*grads.values()], [tensors[index].grad for index in grads], 10 * case.rtol)

    return [y.detach().resolve_conj().numpy() for y in expected], slopes


def by_numpy(case, weights, wrt):
    def loss(index, change):
        inputs = replaced(case.inputs, {index: case.inputs[index] + change})
        return weighted(as_list(case.numpy(*inputs)), weights)

    def slopes(grads):
        for index, grad in grads.items():
            direction = normal(*grad.shape, seed=99)
            slope = (loss(index, STEP * direction) - loss(index, -STEP * direction)) / (2 * STEP)
            assert (grad * direction).sum() == pytest.approx(slope, rel=1e-5, abs=1e-6)

    return as_list(case.numpy(*case.inputs)), slopes


@each([case for case in CASES if any(map(is_float_array, case.inputs))])
def test_float32_is_kept_with_and_without_x64(case):
    floats = {i: x.astype(np.float32) for i, x in enumerate(case.inputs) if is_float_array(x)}

    def run(floats):
        return case(*replaced(case.inputs, floats))

    for x64 in (True, False) if "64" not in str(case.attributes.get("dtype")) else ():
        with jax.enable_x64(x64):
            dynamic = OPS[case.op].dynamic
            results = run(jax.device_put(floats)) if dynamic else jax.eval_shape(run, floats)
        assert not {y.dtype.name for y in results} & {"float64", "complex128"}


@each([case for case in CASES if case.dl4j])
def test_values_are_dl4js(case, dl4j):
    results, expected = case(*case.inputs), dl4j.op(*case.dl4j)
    # DL4J passes some settings as float32, may give fewer results, and adds axes of size 1.
    pairs = list(zip(results, expected, strict=False))
    assert_same([np.squeeze(y) for y, _ in pairs], [np.squeeze(y) for _, y in pairs], 1e-5)
