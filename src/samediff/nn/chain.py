"""The names and the links of the layers of a `MultiLayerNetwork`."""

import re
from collections.abc import Iterable

from samediff.errors import ConfigError
from samediff.nn.layers.base import Layer
from samediff.nn.layers.reshaping import JoinFrames, Reshaping, SplitFrames


def name_before(owner: str, count: int) -> str:
    """The name of a reshaping layer that leads to `owner`, after `count` others that do."""
    return f"{owner}-pre{count + 1 if count else ''}"


def is_name_before(name: str) -> bool:
    """Whether `name_before` could have made `name`."""
    return re.search(r"-pre\d*'*$", name) is not None


def chained(
    first: str, layers: Iterable[Layer]
) -> tuple[dict[str, Layer], dict[str, tuple[str, ...]]]:
    """The layers by name, and their sources, from the input `first` on.

    Like DL4J's preprocessors, reshaping layers take no index: "2-pre" comes before "2".
    """
    named: dict[str, Layer] = {}
    sources: dict[str, tuple[str, ...]] = {}
    previous, split, index, waiting = first, None, 0, 0
    for layer in layers:
        if isinstance(layer, Reshaping):
            name, waiting = name_before(str(index), waiting), waiting + 1
        else:
            name, index, waiting = str(index), index + 1, 0
        named[name], sources[name] = layer, (previous,)
        if isinstance(layer, SplitFrames):
            split = previous
        elif isinstance(layer, JoinFrames):
            if split is None:
                raise ConfigError(
                    f"Layer {name!r} (JoinFrames) has no frames to join. Put SplitFrames before it."
                )
            sources[name] = (previous, split)
        previous = name
    return named, sources
