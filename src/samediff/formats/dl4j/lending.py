"""Three of DL4J's vertices name an input of the network, which lends them its mask or its steps."""

from contextlib import suppress

import numpy as np

from samediff import nn
from samediff.errors import SameDiffError, UnsupportedError
from samediff.formats.dl4j.form import Form, form_of
from samediff.formats.dl4j.settings import Json
from samediff.nn.architecture import Architecture, Node
from samediff.nn.forward import output_masks
from samediff.nn.layers.time_series import ByMask

_TRIAL_STEPS = 60


def fields(architecture: Architecture, node: Node) -> Json:
    """The Java field that names the input. Other layers have none."""
    layer, inputs = node.layer, architecture.inputs
    if isinstance(layer, nn.DuplicateToTimeSeries):
        if form_of(inputs[name := _origin(architecture, node.sources[1])]) != Form.NCW:
            raise UnsupportedError("a channels-last input, whose features DL4J takes for its steps")
        return {"inputName": name}
    if not isinstance(layer, ByMask):
        return {}
    if layer.masked:
        return {"maskArrayInputName": _origin(architecture, node.sources[-1])}
    if isinstance(layer, nn.ReverseTimeSeries):
        return {"maskArrayInputName": None}
    for name, kind in inputs.items():
        if not isinstance(kind, nn.SequenceInput):
            return {"maskArrayInputName": name}
    raise UnsupportedError(
        "masked=False, while DL4J's vertex must name an input, and heeds its mask"
    )


def _origin(architecture: Architecture, source: str) -> str:
    """The input whose mask `source` has, found by sending random masks through the layers."""
    if source in architecture.inputs:
        return source
    rng = np.random.default_rng(0)
    masks = {
        name: rng.integers(2, size=(64, kind.steps or _TRIAL_STEPS)).astype("float32")
        for name, kind in architecture.inputs.items()
        if isinstance(kind, nn.SequenceInput)
    }
    with suppress(SameDiffError, ValueError):  # The trial's steps may not suit the layers.
        found = output_masks(architecture, tuple(map(masks.get, architecture.inputs)))[source]
        for name, mask in masks.items():
            if np.array_equal(mask, found):
                return name
    raise UnsupportedError(
        f"the mask of {source!r}, while DL4J's vertex reads that of an input; give it an input as "
        "its second source"
    )
