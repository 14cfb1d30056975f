"""Using the decoder of one autoencoder in a network."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from samediff.arrays import Array, as_array
from samediff.config import FLAG, whole
from samediff.errors import ConfigError, ShapeError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.distributions import LossReconstruction
from samediff.nn.forward import FULL_PRECISION, Batch
from samediff.nn.inputs import SequenceInput, to_user
from samediff.nn.layers.autoencoders import VariationalAutoencoder
from samediff.nn.layers.base import Context, Params
from samediff.nn.losses import kept
from samediff.nn.unsupervised import PassTo, check_bounds, extremes, layer_of
from samediff.ops.table import Tensor
from samediff.train.step import seed_or_random

if TYPE_CHECKING:
    from samediff.nn.inference import Predictor


class Reconstructor:
    """What `autoencoder` of a network returns. It always has the network's current parameters.

    Features are the network's, as `output` takes them. What is reconstructed is the layer's own
    input, which is what the earlier layers make of them.
    """

    def __init__(
        self,
        network: "Predictor",
        architecture: Architecture,
        node: Node,
        compile_: Callable[..., Any],
    ) -> None:
        self._network, self._node, self._layer = network, node, layer_of(node)
        place = architecture, node
        self._extremes = compile_(partial(extremes, *place))
        self._reconstruct = compile_(partial(_reconstruct, *place))
        self._errors = compile_(partial(_errors, *place))
        self._log_probabilities = compile_(partial(_log_probabilities, *place), static_argnums=2)
        self._generate = compile_(partial(_generate, node))

    def reconstruct(self, *features: Any, masks: Any = None) -> Array:
        """Encode and decode, with no randomness. The result is shaped like the layer's input."""
        return self._call(self._reconstruct, self._batch(features, masks))

    def reconstruction_error(self, *features: Any, masks: Any = None) -> Array:
        """The loss between each example and its reconstruction, summed over any steps."""
        if not self._layer._distribution._is_loss():
            raise ConfigError(
                f"{self._node.title} has a distribution and no loss to measure errors by. Use "
                "`reconstruction_log_probability`, or compare with what `reconstruct` gives."
            )
        self._check(batch := self._batch(features, masks))
        return self._call(self._errors, batch)

    def reconstruction_log_probability(
        self, *features: Any, masks: Any = None, samples: int = 16, seed: int | None = None
    ) -> Array:
        """For each example, the mean of `log p(x | z)` over `samples` draws of its latent values.

        It is low for what is unlike the training data. `seed` is by default the network's.
        """
        if isinstance(self._layer._distribution, LossReconstruction):
            raise ConfigError(
                f"{self._node.title} reconstructs by a loss, which gives no probabilities. Use "
                "`reconstruction_error`, or a VariationalAutoencoder with a distribution."
            )
        samples = whole(1).check(samples, "`samples`")
        key = _key(self._network.seed if seed is None else seed)
        self._check(batch := self._batch(features, masks))
        return self._call(self._log_probabilities, batch, samples, key)

    def generate(self, latent: Any, *, random: bool = False, seed: int | None = None) -> Array:
        """Decode rows of latent values, to the distribution's mean or to a `random` draw from it.

        Without a `seed`, each call draws anew. A layer that takes sequences gives single steps.
        """
        values, size = as_array(latent, "the latent values"), self._layer.n_out
        if values.shape[1:] != (size,):
            raise ShapeError(
                f"{self._node.title} expected latent values of shape (batch, {size}), but got "
                f"{values.shape}. Pass a row of {size} for each example."
            )
        if not FLAG.check(random, "`random`") and seed is not None:
            raise ConfigError("`generate` got a `seed` but draws nothing. Add random=True.")
        if random and self._layer._distribution._is_loss():
            raise ConfigError(
                f"{self._node.title} reconstructs by a loss, so it has no distribution to draw "
                "from. Leave `random` out."
            )
        values = values.astype(self._network._architecture.arithmetic)
        return self._call(self._generate, values, _key(seed) if random else None)

    def _batch(self, features: tuple[Any, ...], masks: Any) -> Batch:
        return self._network._features(features, masks).take(slice(None))

    def _check(self, batch: Batch) -> None:
        trainer = self._network._store.trainer
        if len(batch.features[0]):
            check_bounds(self._node, partial(trainer.call, self._extremes, batch))

    def _call(self, function: Callable[..., Tensor], *arguments: Any) -> Array:
        with FULL_PRECISION():
            return self._network._result(self._network._store.trainer.call(function, *arguments))


def _key(seed: int | None) -> Array:
    return np.array(divmod(seed_or_random(seed), 2**32), np.uint32)


def _decoded(node: Node, run: PassTo) -> Tensor:
    layer = layer_of(node)
    return layer._decode(run.params, layer.forward(run.params, run.x, ctx=run.ctx), run.ctx)


def _reconstruct(architecture: Architecture, node: Node, values: Params, batch: Batch) -> Tensor:
    run = PassTo(architecture, node, values, batch, None)
    rows = kept(layer_of(node)._distribution._mean(_decoded(node, run)), run.mask)
    given = to_user(run.results[node.sources[0]], node.given[0])
    return to_user(rows.reshape(*run.places, rows.shape[-1]), node.taken[0]).reshape(given.shape)


def _errors(architecture: Architecture, node: Node, values: Params, batch: Batch) -> Tensor:
    run = PassTo(architecture, node, values, batch, None)
    losses = layer_of(node)._distribution._losses(run.x, _decoded(node, run), run.ctx)
    return _by_example(losses, run)


def _log_probabilities(
    architecture: Architecture, node: Node, values: Params, batch: Batch, samples: int, key: Tensor
) -> Tensor:
    assert isinstance(node.layer, VariationalAutoencoder)
    run = PassTo(architecture, node, values, batch, None)
    return _by_example(node.layer._log_probability(run.params, run.x, samples, key, run.ctx), run)


def _by_example(rows: Tensor, run: PassTo) -> Tensor:
    each = kept(rows[:, None], run.mask).reshape(run.places)
    return each.sum(axis=1) if each.ndim > 1 else each


def _generate(node: Node, values: Params, latent: Tensor, key: Tensor) -> Tensor:
    layer, given = layer_of(node), node.given[0]
    params = {name: values[node.key(name)] for name in node.params}
    raw = layer._decode(params, latent, Context((None,), {}, None, {}))
    rows = layer._distribution._mean(raw) if key is None else layer._distribution._sample(raw, key)
    return rows if isinstance(given, SequenceInput) else rows.reshape(len(rows), *given.shape)
