"""Finding a network's autoencoders, and running the layers before one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import ConfigError, DataError, choices
from samediff.nn.architecture import Architecture, Node
from samediff.nn.forward import FULL_PRECISION, Batch, Pass
from samediff.nn.layers.autoencoders import Pretrainable
from samediff.nn.layers.base import Params, known_channels
from samediff.nn.losses import kept
from samediff.ops.table import Tensor


def autoencoders(architecture: Architecture, layer: Any) -> list[Node]:
    """The layer of this name or number; for None, all that are autoencoders, in their order."""
    nodes = architecture.nodes
    found = {name: node for name, node in nodes.items() if isinstance(node.layer, Pretrainable)}
    if not found:
        raise ConfigError(
            "The network has no layer that learns without labels. Give it an nn.AutoEncoder or an "
            "nn.VariationalAutoencoder, outside any wrapper."
        )
    if layer is None:
        return [*found.values()]
    labelled = {node.layer.name: node for node in nodes.values()} | dict(nodes)
    if (node := labelled.get(str(layer))) is None:
        raise ConfigError(f"There is no layer {layer!r}. {choices(str(layer), found)}")
    if node.name not in found:
        raise ConfigError(f"{node.title} is no autoencoder. {choices(node.name, found)}")
    return [node]


def layer_of(node: Node) -> Pretrainable:
    """The layer of one of `autoencoders`."""
    assert isinstance(node.layer, Pretrainable)
    return node.layer


def earlier(architecture: Architecture, node: Node) -> set[str]:
    """The inputs and layers that `node` reads, even through others."""
    names = set(node.sources)
    for name in reversed(architecture.order):
        if name in names:
            names.update(architecture.sources[name])
    return names


class PassTo(Pass):
    """A pass that stops before one layer. Only that layer trains, if there is a key.

    Attributes:
        x: The layer's input, with a row for each example or step. Masked rows are 0.
        mask: None, or a column with an entry for each row.
        places: The shape of the axes that the rows come from.
    """

    def __init__(
        self, architecture: Architecture, node: Node, values: Params, batch: Batch, key: Tensor
    ) -> None:
        self._earlier = earlier(architecture, node)
        super().__init__(architecture, values, batch, None)
        self.key = key
        self.params, (x,), self.ctx = self._arguments(node, {})
        self.places = x.shape[:-1]
        self.mask = None if self.ctx.mask is None else self.ctx.mask.reshape(-1, 1)
        self.x = kept(x.reshape(-1, x.shape[-1]), self.mask)

    def forward(self, node: Node) -> tuple[Tensor, dict[str, Tensor]]:
        return super().forward(node) if node.name in self._earlier else (None, {})


def extremes(architecture: Architecture, node: Node, values: Params, batch: Batch) -> Tensor:
    """The least and the greatest value of each feature that the layer gets."""
    with FULL_PRECISION():
        x = PassTo(architecture, node, values, batch, None).x
    return x.min(axis=0), x.max(axis=0)


def check_bounds(node: Node, measure: Callable[[], tuple[Array, Array]]) -> None:
    """Raise if the `extremes` that `measure` gives are impossible for the layer's distribution."""
    distribution = layer_of(node)._distribution
    lows, highs = np.array(distribution._bounds(known_channels(node.taken[0]))).T
    if np.isinf(lows).all():
        return
    least, greatest = map(np.asarray, measure())
    if (bad := (least < lows) | (greatest > highs)).any():
        at = bad.argmax()
        raise DataError(
            f"{node.title} expected feature {at} of its input to lie from {lows[at]:g} to "
            f"{highs[at]:g}, but it runs from {least[at]:g} to {greatest[at]:g}. Scale the data to "
            'that range, or reconstruct it by the loss "mse" or by nn.GaussianReconstruction().'
        )
