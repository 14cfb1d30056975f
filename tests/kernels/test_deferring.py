"""A loop of steps on an embedding, against Adam's formula in NumPy and against PyTorch."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff import DataSet, MultiLayerNetwork, nn, train
from samediff.kernels import adam
from samediff.kernels.library import Library
from tests.kernels.checks import assert_same, draws

ROWS, WIDTH, STEPS, UNWANTED = 700, 85, 140, 3  # More steps than a ledger has room for
DEFERRED = ["lookup", "adam_deferred", "adam_catch_up"]
IDS = np.random.default_rng(0).integers(-1, ROWS + 1, (STEPS, 4, 3))
IDS[:, 0, :2] = 5


def first_state():
    param, m, v = draws(*[(ROWS, WIDTH)] * 3)
    return param, m, v**2


def rate_at(step):
    return 0.01 / (1 + step / 50)


def by_formula(l2=0.0, peeks=False):
    (param, m, v), total = (x.astype("float64") for x in first_state()), 0
    for step, ids in enumerate(np.where(IDS < 0, IDS + ROWS, IDS)):
        sums = np.vstack([param, np.zeros(WIDTH)])[ids].sum(1)
        total += (sums**2).sum() / 2 + peeks * param[:, 0].sum()
        grad = np.zeros((ROWS + 1, WIDTH))
        np.add.at(grad, ids, sums[:, None])
        grad = grad[:ROWS] + l2 * param
        if step != UNWANTED:
            m, v = 0.9 * m + 0.1 * grad, 0.99 * v + 0.01 * grad**2
            param = param - rate_at(step) * m / (np.sqrt(v) + 1e-6)
    return (param, m, v), total


def loop(state, start, stop, l2=0.0, peeks=False):
    def step(index, carried):
        def loss(param):
            rows = param.at[jnp.asarray(IDS)[index]].get(mode="fill", fill_value=0)
            return (rows.sum(1) ** 2).sum() / 2

        state, total = carried
        score, grad = jax.value_and_grad(loss)(state[0])
        settings = adam.Settings(
            rate_at(index), 0.9, 0.1, 0.99, 0.01, 1e-6, l2, 0, index != UNWANTED
        )
        total += score + (state[0][:, 0].sum() if peeks else 0)
        return tuple(adam.adam(*state, grad, settings)), total

    return jax.lax.fori_loop(start, stop, step, (state, 0.0))


@pytest.mark.parametrize("l2", [0.0, 0.1])
def test_rows_catch_up_to_the_same_bits_wherever_a_loop_ends(on_each_library, l2):
    def both(state, cuts):
        whole = loop(state, cuts[0], cuts[-1], l2)
        for start, stop in itertools.pairwise(cuts):
            state, _ = loop(state, start, stop, l2)
        return whole, state

    cuts, wanted = np.int32([0, 1, 1, 30, STEPS]), by_formula(l2)
    for whole, in_parts in on_each_library(both, first_state(), cuts, handlers=DEFERRED):
        assert_same(whole, wanted, 1e-4)
        assert_array_equal(in_parts, whole[0])


def test_a_table_that_is_also_read_whole_is_always_up_to_date(on_each_library):
    def peeking(state, stop):
        return loop(state, 0, stop, peeks=True)

    handlers, wanted = ["lookup", "gather_rows", "adam"], by_formula(peeks=True)
    for got in on_each_library(peeking, first_state(), STEPS, handlers=handlers):
        assert_same(got, wanted, 1e-4)


def test_rows_that_are_summed_after_the_update_are_those_from_before(on_each_library):
    def step(_, carried):
        def take(param):
            return param.at[IDS[0] % 9].get(mode="fill", fill_value=0)

        state = carried[0]
        rows, grad = take(state[0]), jax.grad(lambda param: take(param).sum())(state[0])
        settings = adam.Settings(0.1, 0.9, 0.1, 0.99, 0.01, 1e-6, 0, 0, True)
        return tuple(adam.adam(*state, grad, settings)), rows.sum(1)

    def sums(state, stop):
        return jax.lax.fori_loop(0, stop, step, (state, jnp.zeros((4, WIDTH))))[1]

    for got in on_each_library(sums, first_state(), 1, handlers=["lookup", "gather_rows", "adam"]):
        assert_same(got, first_state()[0][IDS[0] % 9].sum(1))


@pytest.mark.parametrize("size", [1.0, 1e12, 1e20])
def test_the_sum_of_squares_tells_an_overflow(on_each_library, size):
    def step(_, carried):
        def loss(param):
            return size * param.at[np.full((4, 3), 5)].get(mode="fill", fill_value=0).sum(1).sum()

        state, grad = carried[0], jax.grad(loss)(carried[0][0])
        settings = adam.Settings(0.1, 0.9, 0.1, 0.99, 0.01, 1e-6, 0, 0, False)
        return tuple(adam.adam(*state, grad, settings)), adam.sum_of_squares(grad)

    def squares(state, stop):
        return jax.lax.fori_loop(0, stop, step, (state, 0.0))

    handlers = ["gather_rows", "sum_of_squares", "adam_deferred", "adam_catch_up"]
    wanted = WIDTH * (12 * size) ** 2 if size < 1e19 else np.inf
    for state, got in on_each_library(squares, first_state(), 1, handlers=handlers):
        assert_array_equal(state, first_state())
        assert got == pytest.approx(wanted, rel=1e-5)


def test_a_network_trains_its_embedding_as_pytorch_does(instruction_set, monkeypatch):
    torch = pytest.importorskip("torch")
    handlers, call = set(), Library.call

    def spy(library, name, *operands, **attributes):
        handlers.add(name)
        return call(library, name, *operands, **attributes)

    monkeypatch.setattr(Library, "call", spy)
    layers = [nn.EmbeddingSequence(5000, 32), nn.GlobalPool("avg"), nn.Output(3)]
    net = MultiLayerNetwork(nn.SequenceInput(1, 6), layers, updater=train.Adam(0.01, eps=1e-20))
    rng = np.random.default_rng(0)
    ids, labels = rng.integers(300, size=(160, 1, 6)), rng.integers(3, size=160)

    names = "0_W", "2_W", "2_b"
    table, w, b = params = [torch.tensor(net.param_table[x], requires_grad=True) for x in names]
    optimizer = torch.optim.Adam(params, 0.01, eps=1e-20)
    for x, y in zip(torch.tensor(ids).split(8), torch.tensor(labels).split(8), strict=True):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(table[x[:, 0]].mean(1) @ w + b, y).backward()
        optimizer.step()

    net.fit(DataSet(ids, labels), batch_size=8, shuffle=False)
    assert handlers >= {*DEFERRED}
    assert_same([net.param_table[x] for x in names], [x.detach().numpy() for x in params], 1e-4)
