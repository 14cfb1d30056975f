"""Attention as Keras has it: with biases, causal if asked, and with masks as further inputs."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import reduce
from operator import and_
from typing import Annotated, Any

from samediff import ops
from samediff.config import Count, one_of
from samediff.errors import ConfigError, ShapeError
from samediff.nn.inputs import InputType, of_shape, with_channels
from samediff.nn.layers.axes import needs_all_steps
from samediff.nn.layers.base import Context, Params, Weighted, known_channels, layer
from samediff.nn.layers.dropout import InputDropout, drop
from samediff.nn.layers.recurrent import sequences
from samediff.nn.params import Param
from samediff.ops.table import Tensor, is_symbolic

_HIDDEN = -1e9


def _allowed(masks: tuple[Tensor, ...], ctx: Context) -> list[Tensor]:
    """The masks that are inputs, and those of the values and keys, with the axes of the weights."""
    given = [mask[:, None] for mask in masks]
    return given + [mask[:, None, None] for mask in ctx.masks[1:3] if mask is not None]


@dataclass(frozen=True, kw_only=True)
class Attending(Weighted):
    """It reads queries, values and keys, and then any number of masks.

    A mask has a step for each query and a feature for each key, or one for all. A query that sees
    no key gets weights of 0, or equal ones if `uniform_when_blind`. `dropout` acts on the weights,
    and with `gives_weights` these are the output.
    """

    causal: bool = False
    dropout: InputDropout | None = None
    uniform_when_blind: bool = False
    gives_weights: bool = False

    def output_type(self, *inputs: InputType) -> InputType:
        if len(inputs) < 3:
            raise ShapeError("It takes queries, values and keys. One source may serve as all.")
        queries, values, keys, *masks = map(sequences, inputs)
        steps = keys.steps or values.steps
        fitting = [(values.steps, steps)]
        fitting += [(x.steps, queries.steps) for x in masks if x.steps != 1]
        fitting += [(x.features, steps) for x in masks if x.features != 1]
        if any(a and b and a != b for a, b in fitting):
            raise ShapeError(
                "It needs a value for each key, and masks with a step for each query and a feature "
                "for each key. Give them those sizes."
            )
        result = with_channels(queries, self._width(queries, values, keys))
        shape = (*self._leading(), queries.steps, steps)
        return of_shape(shape, True) if self.gives_weights else result

    def output_mask(self, *masks: Tensor) -> Tensor:
        """The mask of the queries."""
        return None if self.gives_weights else masks[0]

    def _weights(self, scores: Tensor, masks: tuple[Tensor, ...], ctx: Context) -> Tensor:
        """From scores, `(batch, heads, queries, keys)`."""
        allowed = _allowed(masks, ctx)
        if self.causal:
            ones = ops.base.ones_like(scores[:, :1])
            allowed.append(ops.base.cumsum(ones, axis=2) >= ops.base.cumsum(ones, axis=3))
        for mask in allowed:
            scores = ops.base.where(mask, scores, _HIDDEN)
        weights = ops.nn.softmax(scores)
        for mask in () if self.uniform_when_blind else allowed:
            weights = ops.base.where(mask, weights, 0)
        return weights if self.gives_weights else drop(self.dropout, weights, ctx)

    def _memory(self, x: InputType) -> dict[str, int]:
        return needs_all_steps(x)

    def _leading(self) -> tuple[int, ...]:
        """The axes of the weights before those of the queries and the keys."""
        return ()

    @abstractmethod
    def _width(self, queries: InputType, values: InputType, keys: InputType) -> int:
        """The features of the output."""


@layer("multi_head_attention")
@dataclass(frozen=True)
class MultiHeadAttention(Attending):
    """Scaled dot-product attention in `heads` heads, between dense projections.

    `value_size` is by default `key_size`, and `n_out` the features of the queries. With fewer
    `key_heads`, each head of keys and values serves several neighbouring heads of queries.
    """

    heads: Count
    key_size: Count
    _: KW_ONLY
    value_size: Count | None = None
    key_heads: Count | None = None
    n_out: Count | None = None
    bias: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.heads % (self.key_heads or 1):
            raise ConfigError(
                f"`key_heads` of MultiHeadAttention must divide heads={self.heads}, but got "
                f"{self.key_heads}. Change either."
            )

    def param_specs(self, *inputs: InputType) -> dict[str, Param]:
        queries, values, keys = map(known_channels, inputs[:3])
        shared, value_size = self.key_heads or self.heads, self.value_size or self.key_size
        shapes = {
            "q": (queries, self.heads * self.key_size),
            "k": (keys, shared * self.key_size),
            "v": (values, shared * value_size),
            "o": (self.heads * value_size, self.n_out or queries),
        }
        specs = {}
        for part in "qk" if self.gives_weights else shapes:
            specs[f"W{part}"] = Param(shapes[part])
            if self.bias:
                specs[f"b{part}"] = Param(shapes[part][1:], 0, regularize=False)
        return specs

    def forward(self, params: Params, *inputs: Tensor, ctx: Context) -> Tensor:
        def project(x: Tensor, part: str) -> Tensor:
            z = x @ params[f"W{part}"]
            return z + params[f"b{part}"] if self.bias else z

        def by_head(x: Tensor, part: str) -> Tensor:
            heads = self.heads if part == "q" else self.key_heads or self.heads
            shape: Any = (x.shape[0], x.shape[1], heads, params[f"W{part}"].shape[1] // heads)
            z = ops.base.permute(ops.base.reshape(project(x, part), shape=shape), axes=(0, 2, 1, 3))
            repeats = self.heads // heads
            return z if repeats == 1 else ops.base.repeat(z, repeats=repeats, axis=1)

        queries, values, keys = inputs[:3]
        k, q = by_head(keys, "k"), by_head(queries, "q")
        if self._is_one_op(inputs, ctx):
            allowed = [mask.astype(bool) for mask in _allowed(inputs[3:], ctx)]
            mask = reduce(and_, allowed) if allowed else None
            found = ops.nn.dot_product_attention(
                q, k, by_head(values, "v"), mask, causal=self.causal, channels_last=True
            )
        else:
            scores = q * self.key_size**-0.5 @ ops.base.permute(k, axes=(0, 1, 3, 2))
            weights = self._weights(scores, inputs[3:], ctx)
            if self.gives_weights:
                return weights
            found = weights @ by_head(values, "v")
        found = ops.base.permute(found, axes=(0, 2, 1, 3))
        shape = (queries.shape[0], queries.shape[1], params["Wo"].shape[0])
        return project(ops.base.reshape(found, shape=shape), "o")

    def _is_one_op(self, inputs: tuple[Tensor, ...], ctx: Context) -> bool:
        """Whether nothing needs the weights themselves. A graph keeps them, for the exports."""
        drops = ctx.training and self.dropout is not None
        blind = self.uniform_when_blind and bool(_allowed(inputs[3:], ctx))
        if self.gives_weights or drops or blind or any(map(is_symbolic, inputs)):
            return False
        # The op lets no example serve for all, and lines up the last steps, not the first.
        lines_up = not self.causal or inputs[0].shape[1] == inputs[2].shape[1]
        return lines_up and len({x.shape[0] for x in inputs}) == 1

    def _leading(self) -> tuple[int, ...]:
        return (self.heads,)

    def _width(self, queries: InputType, values: InputType, keys: InputType) -> int:
        return self.n_out or known_channels(queries)


@layer("scored_attention")
@dataclass(frozen=True)
class ScoredAttention(Attending):
    """Attention without projections. For a query `q` and a key `k`, `score` is one of these.

    - "dot": `scale * sum(q * k)`
    - "concat": `weight * sum(tanh(scale * (q + k)))`
    - "additive": `sum(scale * tanh(q + k))`, with a scale for each feature

    The scale is learned if `scaled`, and is otherwise 1.
    """

    score: Annotated[str, one_of("a way to score", ("dot", "concat", "additive"))] = "dot"
    _: KW_ONLY
    scaled: bool = False

    def param_specs(self, *inputs: InputType) -> dict[str, Param]:
        size = known_channels(inputs[0]) if self.score == "additive" else 1
        specs = {"scale": Param((size,), 1)} if self.scaled else {}
        return specs | {"weight": Param((1,), 1)} if self.score == "concat" else specs

    def forward(self, params: Params, *inputs: Tensor, ctx: Context) -> Tensor:
        (queries, values, keys), scale = inputs[:3], params.get("scale", 1.0)
        if self.score == "dot":
            scores = queries @ ops.base.permute(keys, axes=(0, 2, 1)) * scale
        elif self.score == "concat":
            pairs = ops.nn.tanh((queries[:, :, None] + keys[:, None]) * scale)
            scores = ops.base.sum(pairs, axis=-1) * params["weight"]
        else:
            scores = ops.base.sum(ops.nn.tanh(queries[:, :, None] + keys[:, None]) * scale, axis=-1)
        weights = self._weights(scores[:, None], inputs[3:], ctx)[:, 0]
        return weights if self.gives_weights else weights @ values

    def _width(self, queries: InputType, values: InputType, keys: InputType) -> int:
        if known_channels(queries) != known_channels(keys):
            raise ShapeError("Queries and keys need the same features. Match them with a Dense.")
        return known_channels(values)
