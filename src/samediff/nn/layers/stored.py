"""A custom layer as a file holds it: its ops, which run where its class is absent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np

from samediff.errors import UnsupportedError
from samediff.graph.builder import Graph
from samediff.graph.document import Document, rebuild
from samediff.graph.replay import replay
from samediff.nn.inputs import InputType, to_inner, with_shape
from samediff.nn.layers.base import Context, OwnSettings, Params
from samediff.nn.layers.custom import LayerWithLoss, probed_shape
from samediff.nn.params import Param
from samediff.ops.table import Tensor


def variant(training: bool, masks: Sequence[Tensor]) -> str:
    """The name scope of one way to run a layer: for training or not, and with which masks.

    >>> variant(True, [None, "a mask"])
    'training-01'
    """
    present = "".join("0" if mask is None else "1" for mask in masks)
    return f"{'training' if training else 'inference'}-{present}"


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredLayer(OwnSettings):
    """A custom layer that was loaded without its class.

    Its graph has the placeholders "input/N", "mask/N", "param/NAME", "key" and "labels". In the
    scope of each `variant` it has "output", and as needed "state/NAME", "losses" and "mask".
    "scored/NAME" is the state that `losses` leaves.
    """

    class_name: str
    settings: Any = field(repr=False)
    """The JSON of the layer's own class, if it has any, which is saved again."""
    params: Mapping[str, Param] = field(repr=False)
    output: InputType = field(repr=False)
    document: Document = field(repr=False)

    @cached_property
    def _graph(self) -> Graph:
        return rebuild(self.document).graph

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_graph"}

    def output_type(self, *inputs: InputType) -> InputType:
        if None not in self.output.shape or any(None in kind.shape for kind in inputs):
            return self.output
        unmasked = f"{variant(False, [None] * len(inputs))}/output" in self._graph.values

        def forward(*xs: Tensor) -> Tensor:
            arrays = {name: jnp.zeros(param.computed_shape) for name, param in self.params.items()}
            masks = [
                None if unmasked or x.ndim != 3 else to_inner(x, kind)[..., 0]
                for x, kind in zip(xs, inputs, strict=True)
            ]
            return self.forward(arrays, *xs, ctx=Context(tuple(masks), {}, None, {}))

        return with_shape(self.output, probed_shape(forward, inputs))

    def param_specs(self, *inputs: InputType) -> dict[str, Param]:
        return dict(self.params)

    def forward(self, params: Params, *inputs: Tensor, ctx: Context) -> Tensor:
        scope = variant(ctx.training, ctx.masks)
        changed = [name for name in ctx.state if f"{scope}/state/{name}" in self._graph.values]
        names = ["output", *(f"state/{name}" for name in changed)]
        y, *state = self._replay(names, params, inputs, ctx)
        ctx.update(**dict(zip(changed, state, strict=True)))
        return y

    def output_mask(self, *masks: Tensor) -> Tensor:
        if (name := f"{variant(False, masks)}/mask") not in self._graph.values:
            return None
        first = next((mask for mask in masks if mask is not None), None)
        floats = first.dtype if first is not None and first.dtype.kind == "f" else np.dtype("f4")
        return replay(self._graph, _numbered("mask", masks), [name], floats.name)[0]

    def _replay(
        self, names: list[str], params: Params, inputs: Sequence[Tensor], ctx: Context, **more: Any
    ) -> list[Tensor]:
        scope = variant(ctx.training, ctx.masks)
        if f"{scope}/{names[0]}" not in self._graph.values:
            masked = "with" if any(mask is not None for mask in ctx.masks) else "without"
            raise UnsupportedError(
                f"The file has no ops for {self.class_name} in {scope.partition('-')[0]} {masked} "
                "masks: it failed when it was traced that way. Define its class before `load`."
            )
        given = _numbered("input", inputs) | _numbered("mask", ctx.masks) | more
        given |= {f"param/{name}": array for name, array in {**params, **ctx.state}.items()}
        given |= {"key": ctx._key} if ctx.training else {}
        return replay(self._graph, given, [f"{scope}/{n}" for n in names], inputs[0].dtype.name)


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredOutput(StoredLayer, LayerWithLoss):
    """A custom output layer that was loaded without its class."""

    gives_probabilities: bool

    @property
    def classifies(self) -> bool:
        return self.gives_probabilities

    def losses(self, params: Params, x: Tensor, labels: Tensor, *, ctx: Context) -> Tensor:
        scope = variant(ctx.training, ctx.masks)
        changed = [name for name in ctx.state if f"{scope}/scored/{name}" in self._graph.values]
        names = ["losses", *(f"scored/{name}" for name in changed)]
        losses, *state = self._replay(names, params, [x], ctx, labels=labels)
        ctx.update(**dict(zip(changed, state, strict=True)))
        return losses


def _numbered(kind: str, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    return {f"{kind}/{number}": x for number, x in enumerate(tensors) if x is not None}
