"""Layers as users write them. Importing this module is what defines their classes."""

from dataclasses import dataclass

import numpy as np

from samediff import ComputationGraph, DataSet, nn, ops, train


@nn.layer("my_dense")
@dataclass(frozen=True)
class MyDense(nn.Layer):
    n_out: int
    order: str = "F"

    def output_type(self, x):
        return nn.VectorInput(self.n_out)

    def param_specs(self, x):
        return {
            "W": nn.Param((x.size, self.n_out), order=self.order),
            "b": nn.Param((self.n_out,), 0, regularize=False),
        }

    def forward(self, params, x, *, ctx):
        return ops.nn.tanh(x @ params["W"] + params["b"])


@dataclass(frozen=True)
class MyOutput(nn.LayerWithLoss, MyDense):
    classifies = True

    def forward(self, params, x, *, ctx):
        return ops.nn.softmax(x @ params["W"] + params["b"])

    def losses(self, params, x, labels, *, ctx):
        return -(labels * ops.nn.log_softmax(x @ params["W"] + params["b"])).sum(axis=1)


@nn.layer("busy")
@dataclass(frozen=True)
class Busy(nn.Layer):
    """Uses all that a layer can: sizes, masks, random keys, state, constants and two inputs."""

    updater: train.Updater | None = None

    def param_specs(self, a, b):
        return {"scale": nn.Param((a.features, 1), 1.5), "mean": nn.Param((), 0, trainable=False)}

    def forward(self, params, a, b, *, ctx):
        batch, features, steps = a.shape
        y = a * params["scale"] + b[:, ::-1] * np.arange(features)[:, None] / steps
        if ctx.mask is not None:
            y = y * ctx.mask.reshape(batch, 1, steps)
        if ctx.training:
            ctx.update(mean=0.5 * ctx.state["mean"] + 0.5 * y.mean())
            y = ops.nn.dropout(y, ctx.key(), rate=0.25)
        return y - ctx.state["mean"]

    def output_mask(self, first, second):
        return first


def network():
    kind = nn.SequenceInput(3)
    return ComputationGraph(
        {"a": kind, "b": kind},
        {
            "busy": (Busy(train.Nesterovs(0.1)), "a", "b"),
            "twice": (nn.Lambda(lambda x: ops.base.concat(x, -x, axis=1)), "busy"),
            "pool": (nn.GlobalPool("avg"), "twice"),
            "dense": (MyDense(4, "C"), "pool"),
            "out": (MyOutput(2), "dense"),
        },
        ["out"],
        l2=0.1,
        seed=0,
    )


def data(masked):
    a, b = np.random.default_rng(0).normal(size=(2, 4, 3, 5))
    masks = [np.arange(5) < np.array([[5], [2], [3], [1]]), None] if masked else None
    return DataSet([a, b], [0, 1, 1, 0], masks)
