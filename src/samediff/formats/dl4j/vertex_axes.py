"""DL4J's vertices number the axes of the array that they get. Ours name them."""

from dataclasses import replace

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import BY_RANK, SEQUENCES, Form, rank_of
from samediff.formats.dl4j.settings import Json, class_of

_NAMES = {
    Form.VECTORS: ("features",),
    Form.STEPS: ("features",),
    Form.NCW: ("features", "steps"),
    Form.NWC: ("steps", "features"),
    Form.NCHW: ("features", "height", "width"),
    Form.NHWC: ("height", "width", "features"),
    Form.NCDHW: ("features", "depth", "height", "width"),
    Form.NDHWC: ("depth", "height", "width", "features"),
}

ON_EXAMPLES = (nn.Stack, nn.Unstack, nn.L2Distance, nn.Reshape)
"""The vertices that do something else to rows of time steps than to sequences."""


def number(axis: str, form: Form) -> int:
    """DL4J's number for an axis. The batch has 0."""
    return 1 + _NAMES[form].index("features" if axis == "channels" else axis)


def needed_form(layer: nn.Layer, own: Form) -> Form | None:
    """The form in which DL4J's vertex works on the right axes, if that matters."""
    if isinstance(layer, nn.Subset):
        for form in BY_RANK[rank_of(own)]:
            if number(layer.axis, form) == 1:
                return form
        raise UnsupportedError(
            f"axis={layer.axis!r}, while DL4J cuts only the axis after the batch"
        )
    if isinstance(layer, nn.L2Normalize) and layer.axis and own != Form.VECTORS:
        if own not in SEQUENCES or layer.axis == "steps":
            raise UnsupportedError(f"axis={layer.axis!r}, on which DL4J's vertex throws")
        return Form.STEPS
    along_steps = isinstance(layer, nn.Merge) and layer.axis == "steps"
    return own if along_steps or isinstance(layer, (*ON_EXAMPLES, nn.L2Normalize)) else None


def with_axis(layer: nn.Layer, java: Json, form: Form) -> nn.Layer:
    """The layer that does to `form` what the Java vertex does."""
    names = _NAMES[form]
    misfit = UnsupportedError(f"{class_of(java)} with these settings on {form}")
    if isinstance(layer, nn.Subset):
        return replace(layer, axis=names[0])
    if isinstance(layer, nn.Merge):
        if abs(axis := int(java.get("mergeAxis", 1))) > len(names):
            raise misfit
        return replace(layer, axis=names[axis - (axis > 0)]) if axis else nn.Stack()
    if isinstance(layer, nn.L2Normalize):
        stated = {axis % (len(names) + 1) for axis in java.get("dimension") or ()}
        if stated and stated != {*range(1, len(names) + 1)}:
            raise misfit
        return replace(layer, axis="features" if form == Form.STEPS else None)
    return layer
