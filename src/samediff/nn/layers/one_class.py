"""The one-class neural network, which learns what is normal from examples without labels."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp

from samediff import ops
from samediff.config import Count, number
from samediff.errors import ConfigError
from samediff.nn.activations import AnActivation, activate
from samediff.nn.inputs import InputType, VectorInput, flattened
from samediff.nn.layers.base import Context, Params, Weighted, expect, known_channels, layer
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.layers.output import Head
from samediff.nn.losses import FINITE, kept
from samediff.nn.params import Param
from samediff.nn.working_state import WorkingState
from samediff.ops.table import Tensor
from samediff.train.regularization import NO_DECAY

_NO_EPOCH = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class _Unpenalized(Param):
    """It takes no penalties, and yet none of the settings for biases."""

    _may_be_bias: ClassVar[bool] = False


@layer("ocnn_output")
@dataclass(frozen=True)
class OCNNOutput(Head, Weighted):
    """Gives `activation(x @ v) @ w`, which falls below the radius "r" for an anomaly.

    The radius is trained, and each new epoch resets it to the `nu`-quantile of earlier outputs.

    Attributes:
        nu: The share of examples that may count as anomalies.
        initial_r: The first radius. If None, `weight_init` draws it.
        window_size: How many outputs the quantile is taken over. Those not yet seen count as 0.
    """

    hidden_size: Count
    _: KW_ONLY
    activation: AnActivation = "identity"
    nu: Annotated[float, number("above 0 and up to 1", lambda v: 0 < v <= 1)] = 0.04
    initial_r: Annotated[float, FINITE] | None = 0.1
    window_size: Count = 10_000
    dropout: InputDropout | None = None

    _is_supervised = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.l1 or self.l2 or self.weight_decay not in (None, NO_DECAY):
            raise ConfigError(
                "OCNNOutput takes no `l1`, `l2` or `weight_decay`, because its loss has a penalty "
                "of its own. Leave them out."
            )

    def _accept(self, x: InputType) -> InputType:
        return flattened(x)

    def output_type(self, x: InputType) -> InputType:
        expect(x, VectorInput, "Put a GlobalPool or a LastTimeStep first.")
        return VectorInput(1)

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return {
            "w": _Unpenalized((1, self.hidden_size), regularize=False),
            "v": _Unpenalized((known_channels(x), self.hidden_size), regularize=False, order="F"),
            "r": _Unpenalized((1,), self.initial_r, regularize=False),
            "window": WorkingState((self.window_size,), 0),
            # Where the next outputs go, the last step's epoch, and whether that was the first.
            "progress": WorkingState((3,), (0, _NO_EPOCH, 1)),
        }

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        hidden = activate(self.activation, drop(self.dropout, x, ctx) @ params["v"], ctx)
        return ops.base.matmul(hidden, params["w"], transpose_b=True)

    def losses(
        self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context, mask: Tensor = None
    ) -> Tensor:
        outputs = self.forward(params, x, ctx=ctx)
        penalty = (ops.base.sum(params["w"] ** 2) + ops.base.sum(params["v"] ** 2)) / 2

        def at(radius: Tensor) -> Tensor:
            return penalty + ops.nn.relu(radius - outputs) / self.nu - radius

        losses = at(params["r"])
        if (clock := ctx._clock) is not None and ctx.training:
            radius = self._next_radius(params["r"], outputs[:, 0], clock.epoch, ctx)
            # DL4J takes the gradient before the reset, and the score after it.
            losses += ops.base.stop_gradient(at(radius) - losses)
        # DL4J averages over the batch here, and the network does so again.
        return kept(losses, mask)[:, 0] / x.shape[0]

    def _next_radius(self, radius: Tensor, outputs: Tensor, epoch: Tensor, ctx: Context) -> Tensor:
        """Keep the window as DL4J does: the first epoch fills it, and later steps its start."""
        window, (cursor, last_epoch, filling) = ctx.state["window"], ctx.state["progress"]
        epoch = jnp.asarray(epoch, last_epoch.dtype)
        resets = (epoch != last_epoch) & (last_epoch != _NO_EPOCH)
        places = cursor.astype(jnp.int32) + jnp.arange(len(outputs))
        written = window.at[places].set(outputs.astype(window.dtype), mode="drop")
        filling = jnp.where(resets, 0, filling)
        cursor = filling * jnp.minimum(cursor + len(outputs), self.window_size)
        ctx.update(
            window=jnp.where(resets, window, written), progress=jnp.stack([cursor, epoch, filling])
        )
        # The updater goes on from here, which `ctx.update` does not offer for trained arrays.
        ctx._changes["r"] = jax.lax.cond(
            resets, lambda: self._quantile(window)[None].astype(radius.dtype), lambda: radius
        )
        return ctx._changes["r"]

    def _quantile(self, window: Tensor) -> Tensor:
        """ND4J's: of rank `nu * (size + 1)`, but the least value for less than one percent."""
        rank = self.nu * (self.window_size + 1) if int(100 * self.nu) else 1
        ranks = jnp.arange(1, self.window_size + 1)
        return jnp.interp(rank, ranks, jnp.sort(window))
