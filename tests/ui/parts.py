"""Models, data and readers that the tests of the training UI share."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

from samediff import DataSet, MultiLayerNetwork, nn, train
from samediff.ui import _views
from samediff.ui._library import Library

MARKUP = '</script><img src=x onerror="window.ran=1"><b>&amp;%{y}'

X = np.random.default_rng(0).normal(size=(128, 4)).astype("float32")
Y = np.eye(3, dtype="float32")[X[:, :3].argmax(1)]
DATA = DataSet(X, Y)


def mlp(rate=0.1):
    """Rates are data to the step, so all of these compile to the same programs."""
    layers = [nn.Dense(40, activation="relu"), nn.Output(3)]
    return MultiLayerNetwork(nn.VectorInput(4), layers, updater=train.Sgd(rate), seed=1)


def summaries(path):
    return Library([path]).index()["runs"]


def overview(path):
    """What the page is sent of the latest run."""
    with Library([path]).run(summaries(path)[0]["id"]) as run:
        return _views.overview(run)


def node(path, name):
    """What the page is sent of one node of the latest run, with its tracks by array and kind."""
    with Library([path]).run(summaries(path)[0]["id"]) as run:
        view = _views.node(run, [x["name"] for x in run.nodes].index(name))
    return view | {(x["array"], x["kind"]): x for x in view["tracks"]}


def stored_scores(path):
    with Library([path]).run(summaries(path)[0]["id"]) as run:
        return run.scores.values.tolist()


def get(url, **headers):
    """The status and the JSON of a reply."""
    try:
        reply = build_opener(ProxyHandler({})).open(Request(url, headers=headers), timeout=60)
    except HTTPError as error:
        reply = error
    with reply:
        return reply.status, json.load(reply)
