"""Finding an embedding's ids on the host, where they can be checked."""

from collections.abc import Mapping
from dataclasses import replace

import jax
import numpy as np

from samediff.arrays import Array
from samediff.errors import ConfigError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.forward import Batch, output_masks, outputs
from samediff.nn.layers.dropout import Noise


def id_network(architecture: Architecture, node: Node) -> Architecture | None:
    """The layers that make the ids of the embedding `node`; None if it reads an input."""
    needed, layers = {*node.sources}, {}
    for name, earlier in reversed([*architecture.nodes.items()]):
        if name not in needed:
            continue
        layer = earlier.layer
        if earlier.params or getattr(layer, "dropout", None) or isinstance(layer, Noise):
            raise ConfigError(
                f"{node.title} gets its ids through {earlier.title}, whose results change in "
                "training, so they could not be checked. Let it read an input, or layers "
                "without parameters and dropout."
            )
        needed |= {*earlier.sources}
        layers[name] = layer
    if not layers:
        return None
    return replace(
        architecture,
        inputs={name: kind for name, kind in architecture.inputs.items() if name in needed},
        layers=layers,
        sources={name: architecture.sources[name] for name in layers},
        outputs=node.sources,
        order=tuple(reversed(layers)),
    )


def find_ids(
    node: Node, network: Architecture | None, given: Mapping[str, tuple[Array, Array | None]]
) -> tuple[Array, Array | None]:
    """The ids and their mask, given the features and mask of each input."""
    if network is None:
        return given[node.sources[0]]
    features = tuple(given[name][0].astype(network.arithmetic) for name in network.inputs)
    masks = tuple(given[name][1] for name in network.inputs)
    masks = tuple(mask if mask is None else mask.astype(network.arithmetic) for mask in masks)
    with jax.enable_x64(network.dtype == "float64"):
        (ids,) = outputs(network, {}, Batch(features, masks))
        mask = output_masks(network, masks)[node.sources[0]]
    return np.asarray(ids), mask if mask is None else np.asarray(mask)
