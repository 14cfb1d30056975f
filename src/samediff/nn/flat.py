"""DL4J's flat vectors of parameters and of updater state, to and from arrays by name."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from samediff.arrays import Array, as_array
from samediff.errors import ShapeError
from samediff.nn.architecture import Architecture
from samediff.nn.params import Param
from samediff.train.updaters import Updater

Values = Mapping[str, Array]
Slots = Mapping[str, Values]


def slot_names(updater: Updater) -> list[str]:
    """The arrays that `updater` keeps for each parameter."""
    return list(updater.init(np.zeros(0)))


def state_layout(architecture: Architecture) -> Iterator[tuple[str, str]]:
    """The parameter and slot of each piece of the updater state, in DL4J's order.

    Neighbouring parameters with equal updaters form a block, even across layers, and a block
    stores one whole slot after another. A parameter that is not trained ends a block, and those
    for pretraining join only each other, within their layer.
    """
    kinds = {
        key: (rule.updater, node.name if rule.idle else None)
        for node in architecture.nodes.values()
        for key in map(node.key, node.params)
        if (rule := architecture.rules.get(key))
    }
    for (updater, _), group in groupby(architecture.listed, lambda k: kinds.get(k, (None, None))):
        block = list(group)
        for slot in slot_names(updater) if updater else ():
            yield from ((key, slot) for key in block)


def params_size(architecture: Architecture) -> int:
    """The length of the vector of parameters."""
    return sum(param.size for param in architecture.listed.values())


def state_size(architecture: Architecture) -> int:
    """The length of the vector of updater state."""
    return sum(architecture.params[key].size for key, _ in state_layout(architecture))


def flatten_params(architecture: Architecture, values: Values) -> Array:
    """Join the parameters, or their gradients."""
    return _join(architecture, [(values[key], p) for key, p in architecture.listed.items()])


def flatten_state(architecture: Architecture, slots: Slots) -> Array:
    """Join the updater state."""
    params = architecture.params
    return _join(
        architecture, [(slots[k][slot], params[k]) for k, slot in state_layout(architecture)]
    )


def split_params(architecture: Architecture, flat: Any) -> Values:
    """Undo `flatten_params`."""
    params = architecture.listed
    return dict(zip(params, _split(flat, list(params.values()), "parameters"), strict=True))


def split_state(architecture: Architecture, flat: Any) -> Slots:
    """Undo `flatten_state`."""
    layout = list(state_layout(architecture))
    pieces = _split(flat, [architecture.params[key] for key, _ in layout], "updater state")
    slots: dict[str, dict[str, Array]] = {key: {} for key in architecture.rules}
    for (key, slot), piece in zip(layout, pieces, strict=True):
        slots[key][slot] = piece
    return slots


def _join(architecture: Architecture, pieces: list[tuple[Array, Param]]) -> Array:
    rows = [array.ravel(param.order) for array, param in pieces]
    return np.concatenate(rows) if rows else np.zeros(0, architecture.dtype)


def _split(flat: Any, params: list[Param], what: str) -> list[Array]:
    vector, total = as_array(flat, f"the {what}"), sum(param.size for param in params)
    if vector.shape not in ((total,), (1, total)):
        raise ShapeError(
            f"Expected the {what} as a vector of {total} values, but got the shape {vector.shape}. "
            "Take it from a network with the same layers and updaters."
        )
    ends = np.cumsum([param.size for param in params], dtype=np.int64)
    pieces = zip(np.split(vector.reshape(-1), ends), params, strict=False)
    return [piece.reshape(param.shape, order=param.order) for piece, param in pieces]
