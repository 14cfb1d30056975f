"""Layers that can learn without labels, by reconstructing their input."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Annotated, ClassVar

import jax

from samediff import ops
from samediff.config import Accepts, Count, Finite, number, whole
from samediff.nn.activations import AnActivation, activate
from samediff.nn.distributions import (
    AReconstruction,
    GaussianReconstruction,
    LossReconstruction,
    Reconstruction,
)
from samediff.nn.inputs import InputType, flattened, with_channels
from samediff.nn.layers.base import Context, Params, Weighted, known_channels, layer
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.losses import ALoss, is_row
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_GAUSSIAN = GaussianReconstruction()
_SIZES = Accepts(
    "a list of one or more sizes, such as [256, 128]",
    lambda v: is_row(v, whole(1)),
    lambda v: tuple(map(int, v)),
)


@dataclass(frozen=True)
class Pretrainable(Weighted):
    """An encoder, which is its `forward`, and a decoder, which only `pretrain` trains.

    Like a dense layer, it flattens images and maps each time step.
    """

    n_out: Count

    def _accept(self, x: InputType) -> InputType:
        return flattened(x)

    def output_type(self, x: InputType) -> InputType:
        return with_channels(x, self.n_out)

    @property
    @abstractmethod
    def _distribution(self) -> Reconstruction:
        """What the decoder's outputs stand for."""

    @abstractmethod
    def _decode(self, params: Params, latent: Tensor, ctx: Context) -> Tensor:
        """The decoder's outputs, before the distribution's activation."""

    @abstractmethod
    def _pretraining_loss(self, params: Params, x: Tensor, shares: Tensor, ctx: Context) -> Tensor:
        """The mean loss of the rows of `x`, whose `shares` in it add up to 1."""

    def _is_causal(self) -> bool:
        return True


@dataclass(frozen=True, eq=False, kw_only=True)
class _VisibleBias(Param):
    """To DL4J this is neither a weight nor a bias, so it has the settings of neither."""

    regularize: bool = False
    _may_be_bias: ClassVar[bool] = False


@layer("autoencoder")
@dataclass(frozen=True, kw_only=True)
class AutoEncoder(Pretrainable):
    """A dense layer that `pretrain` teaches to restore its input, with `W` transposed.

    Attributes:
        activation: Of the encoder, and of the decoder too.
        loss: By default "xent" after a sigmoid, and otherwise "mse".
        corruption: The chance that `pretrain` zeroes a value, which the layer must then restore.
        sparsity: Unless 0, the mean output that each unit should have. `pretrain` adds the squares
            of the differences to the loss.
        visible_bias_init: The first value of the decoder's bias, `vb`.
        dropout: As in DL4J, it acts only in `pretrain`, on both the input and the target.
    """

    activation: AnActivation = "sigmoid"
    loss: ALoss | None = None
    corruption: Annotated[float, number("from 0 to 1", lambda v: 0 <= v <= 1)] = 0.3
    sparsity: Finite = 0.0
    visible_bias_init: Finite = 0.0
    dropout: InputDropout | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("loss", self._distribution.loss)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        n_in = self._distribution._width(known_channels(x))
        visible = _VisibleBias((n_in,), self.visible_bias_init)
        return _affine_specs("", n_in, self.n_out) | {"vb": visible}

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return activate(self.activation, _affine(params, "", x), ctx)

    @property
    def _distribution(self) -> LossReconstruction:
        usual = "xent" if self.activation == "sigmoid" else "mse"
        return LossReconstruction(self.loss or usual, activation=self.activation)

    def _decode(self, params: Params, latent: Tensor, ctx: Context) -> Tensor:
        return latent @ params["W"].T + params["vb"]

    def _pretraining_loss(self, params: Params, x: Tensor, shares: Tensor, ctx: Context) -> Tensor:
        seen = x = drop(self.dropout, x, ctx)
        if self.corruption:
            seen = x * (ops.random.uniform(ctx.key(), shape=x.shape) >= self.corruption)
        latent = self.forward(params, seen, ctx=ctx)
        loss = shares @ self._distribution._losses(x, self._decode(params, latent, ctx), ctx)
        if self.sparsity:
            loss += ops.base.sum((shares @ latent - self.sparsity) ** 2)
        return loss

    def _is_for_pretraining(self, param: str) -> bool:
        return param == "vb"


@layer("variational_autoencoder")
@dataclass(frozen=True)
class VariationalAutoencoder(Pretrainable):
    """A model of its input by `n_out` latent values. In a network it gives their means.

    Attributes:
        encoder, decoder: The sizes of the dense layers before and after the latent values.
        activation: Of those layers.
        latent_activation: Of the latent means and log variances: DL4J's `pzxActivationFn`.
        distribution: What the decoder's outputs say of the input.
        samples: How many latent values `pretrain` draws for each example.
    """

    _: KW_ONLY
    encoder: Annotated[tuple[int, ...], _SIZES] = (100,)
    decoder: Annotated[tuple[int, ...], _SIZES] = (100,)
    activation: AnActivation = "tanh"
    latent_activation: AnActivation = "identity"
    distribution: AReconstruction = _GAUSSIAN
    samples: Count = 1

    def param_specs(self, x: InputType) -> dict[str, Param]:
        n_in = known_channels(x)
        return (
            _stack_specs("e", n_in, *self.encoder)
            | _affine_specs("pZXMean", self.encoder[-1], self.n_out)
            | _affine_specs("pZXLogStd2", self.encoder[-1], self.n_out)
            | _stack_specs("d", self.n_out, *self.decoder)
            | _affine_specs("pXZ", self.decoder[-1], self.distribution._width(n_in))
        )

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        hidden = self._stack(params, "e", len(self.encoder), x, ctx)
        return activate(self.latent_activation, _affine(params, "pZXMean", hidden), ctx)

    @property
    def _distribution(self) -> Reconstruction:
        return self.distribution

    def _decode(self, params: Params, latent: Tensor, ctx: Context) -> Tensor:
        return _affine(params, "pXZ", self._stack(params, "d", len(self.decoder), latent, ctx))

    def _pretraining_loss(self, params: Params, x: Tensor, shares: Tensor, ctx: Context) -> Tensor:
        """The negative of the evidence lower bound."""
        mean, log_variance = posterior = self._posterior(params, x, ctx)
        divergence = ops.base.sum(mean**2 + ops.math.exp(log_variance) - log_variance - 1, axis=-1)
        noise = self._noise(ctx.key(), self.samples, mean, ctx)
        return shares @ (divergence / 2 + self._expected_losses(params, x, posterior, noise, ctx))

    def _log_probability(
        self, params: Params, x: Tensor, samples: int, key: Tensor, ctx: Context
    ) -> Tensor:
        posterior = self._posterior(params, x, ctx)
        noise = self._noise(key, samples, posterior[0], ctx)
        return -self._expected_losses(params, x, posterior, noise, ctx)

    def _posterior(self, params: Params, x: Tensor, ctx: Context) -> list[Tensor]:
        """The means of the latent values, and the logarithms of their variances."""
        hidden = self._stack(params, "e", len(self.encoder), x, ctx)
        heads = (_affine(params, name, hidden) for name in ("pZXMean", "pZXLogStd2"))
        return [activate(self.latent_activation, head, ctx) for head in heads]

    def _noise(self, key: Tensor, samples: int, like: Tensor, ctx: Context) -> Tensor:
        return ops.random.normal(key, shape=(samples, *like.shape), dtype=like.dtype.name)

    def _expected_losses(
        self, params: Params, x: Tensor, posterior: list[Tensor], noise: Tensor, ctx: Context
    ) -> Tensor:
        """The mean loss of each row. One draw follows another, so that many take little memory."""
        mean, log_variance = posterior

        def losses(draw: Tensor) -> Tensor:
            latent = mean + ops.math.exp(log_variance / 2) * draw
            return self.distribution._losses(x, self._decode(params, latent, ctx), ctx)

        return losses(noise[0]) if len(noise) == 1 else jax.lax.map(losses, noise).mean(axis=0)

    def _stack(self, params: Params, prefix: str, depth: int, x: Tensor, ctx: Context) -> Tensor:
        for place in range(depth):
            x = activate(self.activation, _affine(params, f"{prefix}{place}", x), ctx)
        return x

    def _is_for_pretraining(self, param: str) -> bool:
        return not param.startswith(("e", "pZXMean"))


def _affine_specs(name: str, n_in: int, n_out: int) -> dict[str, Param]:
    weights, bias = Param((n_in, n_out), order="F"), Param((n_out,), 0, regularize=False)
    return {f"{name}W": weights, f"{name}b": bias}


def _stack_specs(prefix: str, *sizes: int) -> dict[str, Param]:
    layers = (_affine_specs(f"{prefix}{n}", *pair) for n, pair in enumerate(pairwise(sizes)))
    return {name: param for specs in layers for name, param in specs.items()}


def _affine(params: Params, name: str, x: Tensor) -> Tensor:
    return x @ params[f"{name}W"] + params[f"{name}b"]
