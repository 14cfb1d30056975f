"""Layers of scaled dot-product attention."""

from dataclasses import KW_ONLY, dataclass

from samediff import ops
from samediff.arrays import Array
from samediff.config import Count
from samediff.errors import ConfigError, ShapeError
from samediff.nn.activations import AnActivation
from samediff.nn.inputs import InputType, channels, is_channels_last, with_channels, with_sizes
from samediff.nn.layers.base import (
    Context,
    Params,
    Weighted,
    check_not_empty,
    known_channels,
    layer,
    masked,
)
from samediff.nn.layers.recurrent import sequences
from samediff.nn.params import Param
from samediff.ops.table import Tensor

_PROJECTIONS = ("Wq", "Wk", "Wv", "Wo")


@dataclass(frozen=True)
class Attending(Weighted):
    """Attention with `heads` heads of `head_size` features, joined and projected to `n_out`.

    With no `n_out`, nothing is projected: one head attends on the features as they come.
    """

    n_out: Count | None = None
    _: KW_ONLY
    heads: Count = 1
    head_size: Count | None = None

    _scores_penalties = False  # DL4J trains with them, but leaves them out of the score.

    def __post_init__(self) -> None:
        super().__post_init__()
        own = type(self).__name__
        if self.n_out is None and (self.heads, self.head_size) != (1, None):
            raise ConfigError(
                f"{own} has heads only if it projects its input, but got heads={self.heads} and "
                f"head_size={self.head_size} with no `n_out`. Give it `n_out`."
            )
        if self.n_out and not self.head_size and self.n_out % self.heads:
            raise ConfigError(
                f"{own} cannot share n_out={self.n_out} evenly among heads={self.heads}. "
                "Give `head_size`, or an `n_out` that is a multiple of `heads`."
            )

    def output_type(self, x: InputType, *_: InputType) -> InputType:
        return with_channels(sequences(x), self.n_out or channels(x))

    def _is_causal(self) -> bool:
        return True

    @property
    def _head_size(self) -> int:
        return self.head_size or (self.n_out or 0) // self.heads

    def _projections(self, queries: int, keys: int, values: int) -> dict[str, Param]:
        """The weights for inputs of these sizes."""
        if self.n_out is None:
            return {}
        heads, size = self.heads, self._head_size
        inward = [(heads, size, features) for features in (queries, keys, values)]
        shapes = [*inward, (heads * size, self.n_out)]
        # DL4J's layers, unlike its vertex, draw the first three with the fans of the last.
        fans = [*[(heads * size, self.n_out)] * 3, (keys, size)]
        return {
            k: Param(shape, fans=f) for k, shape, f in zip(_PROJECTIONS, shapes, fans, strict=True)
        }

    def _attend(
        self, params: Params, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor
    ) -> Tensor:
        if self.n_out is None:
            return ops.nn.dot_product_attention(queries, keys, values, mask, channels_last=True)
        weights = (params[name] for name in _PROJECTIONS)
        return ops.nn.multi_head_dot_product_attention(
            queries, keys, values, *weights, mask, channels_last=True
        )


@layer("self_attention")
@dataclass(frozen=True)
class SelfAttention(Attending):
    """Each step attends to all unmasked steps of its sequence."""

    def param_specs(self, x: InputType) -> dict[str, Param]:
        return self._projections(*[known_channels(x)] * 3) if self.n_out else {}

    def _check_mask(self, mask: Array, title: str) -> None:
        check_not_empty(mask, title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        return self._attend(params, x, x, x, ctx.mask)


@layer("learned_self_attention")
@dataclass(frozen=True, kw_only=True)
class LearnedSelfAttention(Attending):
    """`queries` learned queries attend to the unmasked steps, and each gives a step of output."""

    queries: Count = 1

    def output_type(self, x: InputType, *_: InputType) -> InputType:
        return with_sizes(sequences(x), (self.n_out or channels(x), self.queries))

    def param_specs(self, x: InputType) -> dict[str, Param]:
        n_in = known_channels(x)
        queries = Param((1, n_in, self.queries), fans=(n_in, self.queries), axes=(0, 2, 1))
        return {"Q": queries} | self._projections(n_in, n_in, n_in)

    def output_mask(self, *masks: Tensor) -> Tensor:
        return None

    def _check_mask(self, mask: Array, title: str) -> None:
        check_not_empty(mask, title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        queries = ops.base.broadcast_to(params["Q"], shape=(x.shape[0], self.queries, x.shape[2]))
        return self._attend(params, queries, x, x, ctx.mask)


@layer("recurrent_attention")
@dataclass(frozen=True, kw_only=True)
class RecurrentAttention(Attending):
    """`h = activation(x @ W + a @ RW + b)`, where `a` is what the previous `h` attends to.

    It attends to all unmasked steps of the input, later ones too. At the first step, `a` is 0.
    """

    activation: AnActivation = "tanh"
    bias: bool = True

    def param_specs(self, x: InputType) -> dict[str, Param]:
        n_in = known_channels(x)
        units = self.n_out or n_in
        return {
            "W": Param((n_in, units)),
            "RW": Param((units, units)),
            **self._projections(units, n_in, n_in),
            **({"b": Param((units,), 0, regularize=False)} if self.bias else {}),
        }

    def _check_mask(self, mask: Array, title: str) -> None:
        check_not_empty(mask, title)

    def forward(self, params: Params, x: Tensor, *, ctx: Context) -> Tensor:
        weights = map(params.get, ("W", "RW", "b", *_PROJECTIONS))
        return ops.rnn.recurrent_attention(
            x, *weights, ctx.mask, activation=self.activation, channels_last=True
        )


@layer("attention")
@dataclass(frozen=True)
class Attention(Attending):
    """A vertex that reads queries, keys and values: DL4J's `AttentionVertex`.

    A step that is masked in the keys or in the values is hidden. A masked query gives 0.
    """

    def output_type(self, x: InputType, *others: InputType) -> InputType:
        if len(others) != 2:
            raise ConfigError("It reads queries, keys and values. Name three sources.")
        queries, keys, values = map(sequences, (x, *others))
        if len(set(map(is_channels_last, (queries, keys, values)))) > 1:
            raise ShapeError("They must have one layout. Declare all with the same channels_last.")
        if len({keys.steps, values.steps} - {None}) > 1:
            raise ShapeError("It needs a value for each key. Give the last two the same steps.")
        if self.n_out is None and len({queries.features, keys.features} - {None}) > 1:
            raise ShapeError(
                "Queries and keys need the same features. Give it `n_out` to project them."
            )
        return with_channels(queries, self.n_out or values.features)

    def param_specs(self, *inputs: InputType) -> dict[str, Param]:
        specs = self._projections(*map(known_channels, inputs)) if self.n_out else {}
        # The fans of each are the sizes that it maps between.
        return {
            name: Param(p.shape, fans=None if name == "Wo" else (p.shape[2], p.shape[1]))
            for name, p in specs.items()
        }

    def output_mask(self, *masks: Tensor) -> Tensor:
        return masks[0]

    def forward(
        self, params: Params, queries: Tensor, keys: Tensor, values: Tensor, *, ctx: Context
    ) -> Tensor:
        asked, first, second = ctx.masks
        visible = second if first is None else first if second is None else first * second
        return masked(self._attend(params, queries, keys, values, visible), asked)
