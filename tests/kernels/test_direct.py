"""Short programs that run on the kernels alone. NumPy is the reference."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from samediff import DataError, MultiLayerNetwork, kernels, nn
from samediff.kernels import runtime
from samediff.kernels.direct import Direct
from samediff.kernels.glue import NeedsXlaError
from tests.kernels.checks import assert_same, draws

EDGES = np.float32([0, 1e-30, 1e-4, 0.3, 1, 2.5, 17, 80, 88.5, 89, 1e30, np.inf])
EDGES = np.concatenate([EDGES, -EDGES, np.float32([np.nan])])


def directly(libraries, function, *data):
    traced = jax.jit(lambda data: function(*data)).trace(data)
    return [Direct(library, traced, 0)([])(data) for library in libraries]


def test_functions_of_elements(libraries):
    def functions(a, b, xp=jnp, sigmoid=jax.nn.sigmoid):
        tests = a < b, a > b, a >= b, a == b, a != b
        picked = [xp.where(test, a, np.float32(7)) for test in tests]
        of_one = -a, xp.exp(a), xp.tanh(a), sigmoid(a)
        return a + b, a - b, a * b, a / b, xp.maximum(a, b), xp.minimum(a, b), *of_one, *picked

    a, b = EDGES[:, None], EDGES
    with np.errstate(all="ignore"):
        wanted = functions(a, b, np, special.expit)
    for got in directly(libraries, functions, a, b):
        for place, pair in enumerate(zip(got, wanted, strict=True)):
            assert_allclose(*pair, rtol=1e-6, atol=2e-38, err_msg=str(place), strict=True)


def test_tanh_keeps_the_sign_of_zero(libraries):
    for got in directly(libraries, jnp.tanh, np.float32([0, -0.0])):
        assert np.signbit(got).tolist() == [False, True]


def test_floats_become_ids_as_in_xla(libraries):
    def ids(x):
        x = x.astype("int32")
        return x, jnp.where(x < 0, x + 10, x)

    x = np.float32([0, 2.9, -2.9, np.nan, 2**31, -(2**31), 1e30, -np.inf, 2**31 - 128])
    for got in directly(libraries, ids, x):
        assert_array_equal(got, jax.jit(ids)(x), strict=True)


@pytest.mark.parametrize("width", [1, 3, 16, 37])
def test_sums_maxima_and_softmax(libraries, width):
    def reductions(x, softmax=jax.nn.softmax):
        return x.sum((0, 2)), x.max(1), x.max(2), x.sum(), softmax(x, 2), softmax(x, 0)

    (x,) = draws((5, 4, width), scale=30)
    spoilt = x.copy()
    spoilt[1, 2, -1] = spoilt[2, 0, 0] = np.nan
    for data in x, spoilt:
        wanted = reductions(data.astype("float64"), special.softmax)
        for got in directly(libraries, reductions, data):
            jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-4, atol=1e-30), got, wanted)


@pytest.mark.parametrize(
    ("left", "right"),
    [((1, 7), (7, 3)), ((9, 40), (40, 1)), ((5,), (5,)), ((6, 1), (1, 2)), ((2, 3, 4), (2, 4, 5))],
)
def test_small_products(libraries, left, right):
    a, b = draws(left, right)
    for got in directly(libraries, jnp.matmul, a, b):
        assert_same(got, a @ b)


@settings(max_examples=40)
@given(st.data())
def test_any_rearrangement(libraries, data):
    def sizes(count):
        return data.draw(st.tuples(*[st.sampled_from([1, 2, 3, 17])] * count))

    def move(shape):
        axis = data.draw(st.integers(0, len(shape) - 1))
        cut = slice(*data.draw(st.sampled_from([(1, None), (None, None, -1), (None, None, 2)])))
        order, (size,) = data.draw(st.permutations(range(len(shape)))), sizes(1)
        moves = [
            lambda xp, x: x.transpose(order),
            lambda xp, x: x.reshape([shape[n] for n in order]),
            lambda xp, x: x[(*[slice(None)] * axis, cut)],
            lambda xp, x: xp.concatenate([x, x + 1], axis),
            lambda xp, x: xp.broadcast_to(x, (min(size, 2), *shape)),
        ]
        return data.draw(st.sampled_from(moves))

    shape = sizes(3)
    x = wanted = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    moves = []
    while len(moves) < 3 and wanted.size:
        moves.append(move(wanted.shape))
        wanted = moves[-1](np, wanted)

    def moved(x):
        for step in moves:
            x = step(jnp, x)
        return x

    for got in directly(libraries, moved, x):
        assert_array_equal(got, wanted, strict=True)


def test_results_are_arrays_of_their_own(libraries):
    def results(x):
        y = x + 1
        return x, y, y, y.T, np.ones(3, "float32"), y.reshape(-1)

    x = np.arange(12.0, dtype="float32").reshape(3, 4)[:, ::2]
    for got in directly(libraries, results, x):
        jax.tree.map(assert_array_equal, got, results(x))
        arrays = [x, *got]
        assert not any(np.shares_memory(a, b) for n, a in enumerate(arrays) for b in arrays[:n])


def _negated_often(x):
    return reduce(lambda y, _: -y, range(99), x)


@pytest.mark.parametrize(
    ("function", "size", "reference"),
    [
        (jnp.sin, 3, np.sin),
        (jnp.exp, 1 << 18, np.exp),
        (_negated_often, 3, np.negative),
        (lambda x: x > 0, 3, lambda x: x > 0),
    ],
)
def test_the_rest_is_left_to_xla(libraries, function, size, reference):
    (x,) = draws((size,))
    with pytest.raises(NeedsXlaError):
        directly(libraries, function, x)
    assert_allclose(kernels.Prediction(lambda _, x: function(x))([], x, 0), reference(x), 1e-6)


def wide():
    net = MultiLayerNetwork(nn.VectorInput(300), [nn.Dense(400, activation="tanh"), nn.Output(3)])
    (x,), table = draws((8, 300)), net.param_table
    hidden = np.tanh(x @ table["0_W"] + table["0_b"])
    return net, x, special.softmax(hidden @ table["1_W"] + table["1_b"], 1)


def test_networks_predict_side_by_side_with_no_call_into_jax(libraries, monkeypatch):
    for library in libraries:
        monkeypatch.setattr(runtime, "active_library", lambda library=library: library)
        runs, run = [], library._run
        monkeypatch.setattr(library, "_run", lambda *x, r=runs, f=run: r.append(1) or f(*x))
        with ThreadPoolExecutor(3) as pool:
            cases = [wide() for _ in range(3)]
            found = [*pool.map(lambda case: [case[0].output(case[1]) for _ in range(50)], cases)]
        assert len(runs) == 150
        for outputs, (*_, wanted) in zip(found, cases, strict=True):
            assert_same(outputs[0], wanted)
            assert all((y == outputs[0]).all() for y in outputs)


@pytest.mark.parametrize("threads", [1, 2, 3, 7, 16])
def test_pieces_give_the_same_bits_on_any_number_of_threads(libraries, monkeypatch, threads):
    def function(data, w):
        x, shifts = data
        y = jnp.tanh(x @ w + shifts[:, None, None])
        return y, y.sum(1), x

    x, shifts, w = draws((16, 40, 50), (16,), (50, 90), scale=0.3)
    y = np.tanh(x.astype("float64") @ w + shifts[:, None, None])
    traced, w = jax.jit(function).trace((x[:2], shifts[:2]), w), jnp.asarray(w)
    for library in libraries:
        found = []
        for count in 1, threads:
            monkeypatch.setenv("PJRT_NPROC", str(count))
            found.append(Direct(library, traced, 1, pieces=8)([w])((x, shifts)))
        assert_same(found[0], (y, y.sum(1), x))
        jax.tree.map(assert_array_equal, *found)


class Centred(nn.Activation):
    def forward(self, params, x, ctx):
        return x - x.sum(0) / len(x)


@pytest.mark.parametrize("mixes", [False, True])
def test_a_large_batch_runs_in_pieces_unless_its_examples_mix(instruction_set, mixes):
    layers = [nn.Conv1D(64, 1, activation="relu"), nn.Conv1D(8, 1), nn.GlobalPool("avg")]
    net = MultiLayerNetwork(
        nn.SequenceInput(5, 500), [*layers, *[Centred("identity")] * mixes], seed=0
    )
    (x,), table = draws((64, 5, 500)), net.param_table
    first, second = table["0_W"].reshape(5, 64).T, table["1_W"].reshape(64, 8).T  # DL4J's order
    wanted = (second @ np.maximum(first @ x.astype("float64"), 0)).mean(2)
    for _ in range(2):
        assert_same(net.output(x), wanted - mixes * wanted.mean(0), 1e-4)
    (compiled,) = net._runner._outputs._compiled.values()
    assert (isinstance(compiled.run, Direct) and compiled.run._code[1] > 1) != mixes


@pytest.mark.parametrize(("batch", "steps", "count"), [(64, 200, 4), (16, 1500, 1)])
def test_a_piece_of_an_lstm_has_sequences_enough(instruction_set, batch, steps, count):
    net = MultiLayerNetwork(nn.SequenceInput(2, steps), [nn.LSTM(64), nn.RnnOutput(2)], seed=0)
    (x,) = draws((batch, 2, steps))
    assert_same(net.output(x)[-1:], net.output(x[-1:]))
    run = next(iter(net._runner._outputs._compiled.values())).run
    assert (run._code[1] if isinstance(run, Direct) else 1) == count


def test_the_caller_keeps_its_denormal_numbers(instruction_set):
    net, x, _ = wide()
    net.output(x)
    assert np.float32(1e-37) / np.float32(1000) > 0


FORK = """
import os, numpy as np
from samediff import MultiLayerNetwork, nn
net, x = MultiLayerNetwork(nn.VectorInput(300), [nn.Output(400)]), np.ones((8, 300), "float32")
before = net.output(x)
if os.fork() == 0:
    os._exit(7 if all((net.output(x) == before).all() for _ in range(100)) else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_forked_process_goes_on_predicting(instruction_set):
    done = subprocess.run([sys.executable, "-c", FORK], capture_output=True, text=True, check=True)
    assert done.stdout == "7\n"


def test_weights_that_a_failed_step_deleted_are_not_read(monkeypatch):
    net, x, _ = wide()
    net.output(x)

    def failing(state, *_):
        jax.tree.map(lambda array: array.delete(), state.values)
        raise MemoryError

    monkeypatch.setattr(net._store.trainer, "_step", lambda **_: failing)
    with pytest.raises(MemoryError):
        net.fit(x, np.arange(8) % 3)
    with pytest.raises(RuntimeError, match="deleted"):
        net.output(x)


def test_a_mask_is_checked_in_every_call():
    net = MultiLayerNetwork(nn.SequenceInput(3), [nn.GlobalPool("avg")])
    (x,), mask = draws((2, 3, 4)), np.float32([[1, 1, 1, 1], [1, 1, 0, 0]])
    for given_mask in mask, mask[::-1]:
        wanted = (x * given_mask[:, None]).sum(2) / given_mask.sum(1, keepdims=True)
        assert_same(net.output(x, masks=given_mask), wanted)
    with pytest.raises(DataError, match="mask of 0 and 1"):
        net.output(x, masks=mask * 2)
