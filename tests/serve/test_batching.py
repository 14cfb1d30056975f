"""Requests that share a batch get their own replies, whatever the others hold."""

import gc
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import MultiLayerNetwork, SameDiff, nn, ops
from tests.serve.tools import held, serving, softmax, times, together, wait_until


@pytest.fixture
def pool():
    with ThreadPoolExecutor(32) as pool:
        yield pool


@pytest.fixture(scope="module")
def double():
    with serving(times(2), max_batch=8) as client:
        yield client


def values(reply):
    assert reply.status == 200, reply.text
    return [one["value"] for one in reply.json["predictions"]]


def test_waiting_requests_share_batches_that_are_compiled(double, pool, no_compiling):
    with no_compiling():
        replies, batches = together(double, pool, [[n] for n in range(19)])
    assert [*map(values, replies)] == [[2 * n] for n in range(19)]
    assert batches == 3


def test_each_of_32_clients_gets_its_own_replies(double, pool):
    def client(number):
        for turn in range(8):
            rows = [[1000 * number + 20 * turn + row] for row in range(1 + (number + turn) % 11)]
            assert double.values(rows) == [2 * x for (x,) in rows]

    before = double.metric("samediff_requests_total", api="predict", status="200")
    [*pool.map(client, range(32))]
    assert double.metric("samediff_requests_total", api="predict", status="200") == before + 256


def test_a_bad_request_does_not_spoil_its_batch(double, pool):
    replies, batches = together(double, pool, [[1], [3e38], ["x"], [[1, 2]], [4]])
    assert [reply.status for reply in replies] == [200, 400, 400, 400, 200]
    assert (values(replies[0]), values(replies[4]), batches) == ([2], [8], 1)


def test_a_request_that_fails_inside_the_graph_fails_alone(pool):
    sd = SameDiff()
    table, ids = sd.var("table", [10.0, 20.0, 30.0]), sd.placeholder("id", (None,), dtype="int32")
    ops.base.gather(table, ids).rename("found")
    with serving(sd, max_batch=4) as client:
        assert together(client, pool, [[0], [1], [2]])[1] == 1
        first, bad, last = together(client, pool, [[2], [7], [0]])[0]
    assert (values(first), bad.status, values(last)) == ([30], 400, [10])


def test_a_graph_that_mixes_examples_is_not_batched(pool):
    sd = SameDiff()
    x = sd.placeholder("x", (None, 1))
    (x - x.mean(axis=0)).rename("centred")
    with serving(sd) as client:
        replies, batches = together(client, pool, [[[1], [3]], [[10], [20], [60]]])
    found = [reply.json["outputs"]["centred"] for reply in replies]
    assert batches == 2
    assert_allclose(np.concatenate(found), [[-1], [1], [-20], [-10], [30]], rtol=1e-5)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("function", "expected", "batches"),
    [(lambda x: x * x, [1, 4, 9], 1), (lambda x: x - x.mean(axis=0), [0, 0, 0], 3)],
)
def test_a_custom_layer_is_batched_if_it_keeps_examples_apart(pool, function, expected, batches):
    with serving(
        MultiLayerNetwork(nn.VectorInput(1), [nn.Lambda(function)]), max_batch=4
    ) as client:
        replies, count = together(client, pool, [[1], [2], [3]])
    assert ([values(reply)[0] for reply in replies], count) == (expected, batches)


@pytest.mark.thorough
def test_sequences_of_different_lengths_share_a_batch(pool, no_compiling):
    layers = [nn.SimpleRnn(1, activation="identity"), nn.RnnOutput(2)]
    net = MultiLayerNetwork(nn.SequenceInput(1), layers)
    for name, weights in {"0_W": [[1.0]], "0_RW": [[1.0]], "1_W": [[0.0, 1.0]]}.items():
        net.param_table[name] = weights
    sequences = [[1, -2, 3], [-1], [0.5, -1] * 20]
    with serving(net, max_batch=2) as client, no_compiling():
        replies, batches = together(client, pool, [[steps] for steps in sequences])
    assert batches == 2
    for steps, reply in zip(sequences, replies, strict=True):
        (found,), sums = reply.json["predictions"], np.cumsum(steps)
        assert found["label"] == (sums > 0).tolist()
        assert_allclose(found["probabilities"]["1"], softmax(np.outer(sums, [0, 1]))[:, 1], 1e-5)


def test_a_full_queue_gives_503_while_the_model_is_busy(pool):
    with serving(times(2), max_batch=1, max_queue=2) as client:
        with held(client, pool, [1]) as first:
            second = pool.submit(client.ask, "/predict", [2])
            wait_until(lambda: client.metric("samediff_queue") == 2)
            refused = client.ask("/predict", [3])
            assert (refused.status, refused.headers["retry-after"]) == (503, "1")
            assert client.ask("/ready").status == 200
        assert (values(first.result()), values(second.result())) == ([2], [4])
        assert client.values([3]) == [6]


@pytest.mark.thorough
def test_requests_leave_no_objects_behind(double):
    def blocks_after(requests):
        with double.connect() as connection:
            for n in range(requests):
                connection.request("POST", "/predict", json.dumps([n] if n % 4 else [str(n)]))
                connection.getresponse().read()
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(200)
    assert blocks_after(2500) - before < 2000  # Bounded caches account for some hundreds.
