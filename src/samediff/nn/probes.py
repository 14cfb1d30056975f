"""Looking into a network: each layer's output, each example's loss, the slope by the features."""

from functools import partial

import jax

from samediff.nn.architecture import Architecture
from samediff.nn.forward import FULL_PRECISION, Batch, Pass
from samediff.nn.inputs import to_user
from samediff.nn.layers.base import Params
from samediff.nn.scoring import ScoredPass, loss
from samediff.ops.table import Tensor


class Probes:
    """Compiled functions of `(values, batch)`, which run as in inference."""

    def __init__(self, architecture: Architecture) -> None:
        self.activations = jax.jit(partial(_activations, architecture))
        self.example_losses = jax.jit(partial(_example_losses, architecture))
        self.input_gradients = jax.jit(partial(_input_gradients, architecture))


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
