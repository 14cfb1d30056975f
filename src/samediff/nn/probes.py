"""The compiled functions of a network beside its step: outputs, losses and gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax

from samediff.nn.architecture import Architecture
from samediff.nn.forward import FULL_PRECISION, Batch, Pass, outputs
from samediff.nn.inputs import to_user
from samediff.nn.layers.base import Params
from samediff.nn.scoring import ScoredPass, loss
from samediff.ops.table import Tensor
from samediff.train.schedules import Clock
from samediff.train.trainer import Trainer


class Probes:
    """Compiled functions of `(values, batch)`, which run as in inference."""

    def __init__(self, architecture: Architecture, trainer: Trainer) -> None:
        self.next_steps = trainer.compile(partial(_next_steps, architecture))
        self.activations = trainer.compile(partial(_activations, architecture))
        self.example_losses = trainer.compile(partial(_example_losses, architecture))
        self.input_gradients = trainer.compile(partial(_input_gradients, architecture))
        self.backprop = trainer.compile(partial(_backprop, architecture, trainer.objective.clock))


def _next_steps(architecture: Architecture, values: Params, batch: Batch) -> Any:
    return outputs(architecture, values, batch), batch.memory


def _backprop(
    architecture: Architecture,
    clock: Callable[..., Clock],
    values: Params,
    batch: Batch,
    errors: list[Tensor],
    key: Tensor,
    counts: tuple[Tensor, Tensor],
) -> tuple[Params, tuple[Tensor, ...]]:
    """It trains if it gets the data of a key, and then gives the decrease of running statistics."""

    def run(values: Params, features: tuple[Tensor, ...]) -> tuple[list[Tensor], Params]:
        given = batch._replace(features=features, clock=clock(*counts))
        with FULL_PRECISION():
            done = Pass(architecture, values, given, key)
        nodes = (architecture.nodes[name] for name in architecture.outputs)
        return [to_user(done.results[x.name], x.output_type) for x in nodes], done.changes

    key = None if key is None else jax.random.wrap_key_data(key, impl="threefry2x32")
    _, pull_back, changes = jax.vjp(run, values, batch.features, has_aux=True)
    grads, by_features = pull_back(errors)
    for name, param in architecture.params.items():
        if not param.trainable:
            grads[name] = values[name] - changes.get(name, values[name])
    return grads, by_features


def _activations(architecture: Architecture, values: Params, batch: Batch) -> list[Tensor]:
    with FULL_PRECISION():
        results = Pass(architecture, values, batch, None).results
    return [to_user(results[name], node.output_type) for name, node in architecture.nodes.items()]


def _example_losses(architecture: Architecture, values: Params, batch: Batch) -> Tensor:
    with FULL_PRECISION():
        run = ScoredPass(architecture, values, batch, None)
        losses = run.masked_losses(batch.labels, batch.labels_masks)
    return sum(each.reshape(len(each), -1).sum(axis=1) for each in losses)


def _input_gradients(architecture: Architecture, values: Params, batch: Batch) -> Tensor:
    def by_features(features: tuple[Tensor, ...]) -> Tensor:
        return loss(architecture, values, batch._replace(features=features), None)[0]

    return jax.grad(by_features)(batch.features)
