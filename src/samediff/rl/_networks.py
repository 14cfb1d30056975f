"""The networks that give a value for each action."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from samediff import nn, train
from samediff.config import FLAG, Accepts, is_whole
from samediff.errors import ConfigError
from samediff.nn.inputs import flat_size

_WIDTHS = Accepts(
    "a list with the width of at least one layer",
    lambda v: isinstance(v, list | tuple) and len(v) > 0 and all(is_whole(n, 1) for n in v),
)


def usual_network(
    features: int,
    actions: int,
    seed: int,
    *,
    hidden: Sequence[int] = (256, 256),
    dueling: bool = False,
    updater: Any = None,
) -> nn.ComputationGraph:
    """Dense layers with ReLU, all of which a DL4J zip can hold."""
    widths = _WIDTHS.check(hidden, "`hidden` of DQN")
    *shared, last = (nn.Dense(width, activation="relu") for width in widths)
    settings: dict[str, Any] = {
        "updater": updater or train.Adam(1e-3),
        "gradient_normalization": train.ClipNorm(10),
        "weight_init": "uniform",
        "seed": seed,
    }
    if not FLAG.check(dueling, "`dueling` of DQN"):
        layers = [*shared, last, nn.Output(actions, activation="identity", loss="mse")]
        return nn.MultiLayerNetwork(nn.VectorInput(features), layers, **settings)
    names = ["input", *(f"hidden{n}" for n in range(len(shared)))]
    graph = nn.ComputationGraph(
        {"input": nn.VectorInput(features)},
        {
            **{names[n + 1]: (layer, names[n]) for n, layer in enumerate(shared)},
            "value_hidden": (last, names[-1]),
            "value": (nn.Dense(1), "value_hidden"),
            "advantage_hidden": (last, names[-1]),
            "advantage": (nn.Dense(actions), "advantage_hidden"),
            "streams": (nn.Merge(), "value", "advantage"),
            "combined": (nn.Dense(actions, bias=False, frozen=True), "streams"),
            "q": (nn.LossLayer(activation="identity", loss="mse"), "combined"),
        },
        ["q"],
        **settings,
    )
    # DL4J has no vertex for value + advantage - mean(advantage), but that is one fixed product.
    graph.param_table["combined_W"] = np.vstack([np.ones(actions), np.eye(actions) - 1 / actions])
    return graph


def observation_shape(network: Any, shape: tuple[int, ...], actions: int) -> tuple[int, ...]:
    """The shape in which `network` takes observations, if it suits the environment."""
    if not isinstance(network, nn.ComputationGraph):
        raise ConfigError(f"`network` of DQN must be a network, but got {network!r:.80}.")
    architecture, size = network._architecture, int(np.prod(shape))
    kinds = [*network.inputs.values()]
    results = [architecture.nodes[name].output_type for name in network.outputs]
    is_flat = isinstance(kinds[0], nn.VectorInput) or len(shape) == 1
    fits = kinds[0].shape == shape or (is_flat and flat_size(kinds[0]) == size)
    if len(kinds) > 1 or not fits or results != [nn.VectorInput(actions)]:
        raise ConfigError(
            f"The environment has observations of the shape {shape} and {actions} actions, but the "
            f"network goes from {', '.join(map(str, kinds))} to {', '.join(map(str, results))}. "
            "Give it one such input, and one output with a value for each action."
        )
    if getattr(network.layers[network.outputs[0]], "classifies", False):
        raise ConfigError(
            "The network gives probabilities, but a DQN needs values. End it with "
            f'nn.Output({actions}, activation="identity", loss="mse").'
        )
    if (loss := getattr(network.layers[network.outputs[0]], "loss", None)) not in (None, "mse"):
        raise ConfigError(
            f"A DQN has a loss of its own, and cannot use the network's {loss!r}. Give the output "
            'loss="mse", and choose between that and Huber\'s with `error_clamp`.'
        )
    for setting in ("normalizer", "preprocessing", "solver", "tbptt", "maximize"):
        if getattr(network, setting):
            raise ConfigError(
                f"A DQN cannot use the network's `{setting}`. Leave it out; to scale observations, "
                "start the network with nn.Scale, or wrap the environment."
            )
    return tuple(n or 0 for n in kinds[0].shape)
