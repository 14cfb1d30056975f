"""Global pooling as DL4J's class, which numbers the axes that ours names."""

from dataclasses import replace
from operator import not_

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import CHANNELS_LAST, IMAGES, SEQUENCES, VOLUMES, Form
from samediff.formats.dl4j.layers.row import NAME, Row, Rows
from samediff.formats.dl4j.settings import Json, enum, field
from samediff.formats.dl4j.shapes import POWER
from samediff.nn.architecture import Node
from samediff.nn.inputs import is_channels_last
from samediff.nn.layers.global_pool import INNER_AXES

_FORMS = {2: SEQUENCES, 3: IMAGES, 4: VOLUMES}
_RANKS = {form: rank for rank, forms in _FORMS.items() for form in forms}


def _numbers(form: Form) -> dict[str, int]:
    """DL4J's number for each axis of an example."""
    *space, channels = INNER_AXES[_RANKS[form]]
    names = (*space, channels) if form in CHANNELS_LAST else (channels, *space)
    return {name: number for number, name in enumerate(names, 1)}


def _dimensions(layer: nn.GlobalPool, node: Node) -> Json:
    rank = len(node.taken[0].shape)
    # It is given sequences channels first, since DL4J's masked pooling takes no others.
    numbers = _numbers(_FORMS[rank][rank > 2 and is_channels_last(node.taken[0])])
    return {"poolingDimensions": sorted(numbers[name] for name in layer._pooled(rank))}


def _gives(layer: nn.GlobalPool, taken: Form) -> Form:
    if layer.keepdims:
        return taken
    rank = _RANKS[taken]
    pooled = layer._pooled(rank)
    last = taken in CHANNELS_LAST or INNER_AXES[rank][-1] in pooled
    return _FORMS[rank - len(pooled)][last] if rank - len(pooled) > 1 else Form.VECTORS


def _check_kept_axes(layer: nn.GlobalPool, form: Form) -> None:
    """DL4J can keep the pooled axes only if they are all but the first of an example."""
    numbers, rank = _numbers(form), _RANKS[form]
    if layer.keepdims and {numbers[name] for name in layer._pooled(rank)} != {*range(2, rank + 1)}:
        raise UnsupportedError(
            f"keepdims=True for {layer._pooled(rank)} of {form}, on which DL4J throws"
        )


def on_form(layer: nn.GlobalPool, java: Json, form: Form) -> nn.GlobalPool:
    """The layer with the axes that the Java layer pools when it gets `form`."""
    numbers = _numbers(form) if form in _RANKS else {}
    stated = java.get("poolingDimensions") or [*range(2, len(numbers) + 1)]
    over = tuple(name for name, number in numbers.items() if number in stated)
    if not over or len(over) != len(stated):
        raise UnsupportedError(f"GlobalPoolingLayer with poolingDimensions={stated} on {form}")
    named = replace(layer, over=over)
    _check_kept_axes(named, form)
    return layer if named._pools_space(len(numbers)) else named


ROWS: Rows = {
    nn.GlobalPool: Row(
        "GlobalPoolingLayer",
        (
            NAME,
            enum("mode", "poolingType", {k: k.lower() for k in ("MAX", "AVG", "SUM", "PNORM")}),
            POWER,
            field("keepdims", "collapseDimensions", not_, not_, absent=True),
        ),
        gives=_gives,
        sizes=_dimensions,
        check=lambda layer, node, form: _check_kept_axes(layer, form),
    ),
}
