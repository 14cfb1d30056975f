"""A small client, and models whose results can be worked out by hand."""

import http.client
import json
import threading
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import numpy as np

from samediff import MultiLayerNetwork, nn
from samediff.serve import ModelServer

CLASSES = ["setosa", "versicolor", "virginica"]
IRIS_MEAN, IRIS_STD = np.array([5.0, 3.0, 4.0, 1.0]), np.array([1.0, 0.5, 2.0, 0.25])
IRIS_WEIGHTS = np.random.default_rng(0).normal(size=(4, 3))


def softmax(logits):
    powers = np.exp(logits - np.max(logits, -1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def iris_probabilities(rows):
    return softmax((np.array(rows) - IRIS_MEAN) / IRIS_STD @ IRIS_WEIGHTS)


def with_weights(net, weights):
    net.param_table["0_W"] = np.array(weights, float)
    return net


def iris_network():
    return with_weights(MultiLayerNetwork(nn.VectorInput(4), [nn.Output(3)]), IRIS_WEIGHTS)


def times(factor):
    """A network that multiplies one number."""
    net = MultiLayerNetwork(nn.VectorInput(1), [nn.Output(1, activation="identity", loss="mse")])
    return with_weights(net, [[factor]])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Client:
    def __init__(self, url, server=None):
        self.address, self.server = urlsplit(url).netloc, server

    def connect(self):
        return closing(http.client.HTTPConnection(self.address, timeout=120))

    def ask(self, path, body=None, headers=None):
        """GET, or POST bytes or JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, data, headers or {})
            reply = connection.getresponse()
            reply.text = reply.read().decode(errors="replace")
        is_json = reply.headers["content-type"] == "application/json"
        reply.json = json.loads(reply.text) if is_json else None
        return reply

    def predict(self, body, headers=None):
        reply = self.ask("/predict", body, headers)
        assert reply.status == 200, reply.text
        return reply.json["predictions"]

    def values(self, body):
        return [one["value"] for one in self.predict(body)]

    def error(self, body, status=400, path="/predict", headers=None):
        reply = self.ask(path, body, headers)
        assert reply.status == status, reply.text
        return reply.json["error"]

    def metric(self, name, **labels):
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(self.ask("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(x.value for x in samples if x.name == name and x.labels == labels)


@contextmanager
def serving(model, **settings):
    with ModelServer(model, port=0, **settings) as server:
        yield Client(server.url, server)


@contextmanager
def held(client, pool, first):
    """Keep the model busy with the request `first`, so that others pile up behind it."""
    model, is_busy, go = client.server._service.model, threading.Event(), threading.Event()

    def run(arrays):
        del model.run
        is_busy.set()
        assert go.wait(120)
        return model.run(arrays)

    model.run = run
    try:
        reply = pool.submit(client.ask, "/predict", first)
        assert is_busy.wait(120)
        yield reply
    finally:
        go.set()


def together(client, pool, bodies):
    """The replies to requests that all waited at once, and the number of batches that ran."""
    before = client.metric("samediff_batch_examples_count")
    with held(client, pool, bodies[0]):
        replies = [pool.submit(client.ask, "/predict", body) for body in bodies]
        waiting = client.server._service.batcher
        wait_until(lambda: len(waiting._waiting) + sum(x.done() for x in replies) == len(bodies))
    replies = [reply.result() for reply in replies]
    return replies, client.metric("samediff_batch_examples_count") - before - 1
