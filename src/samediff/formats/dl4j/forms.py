"""The forms that data takes between DL4J's layers, and the preprocessors that change them.

samediff infers its reshapes. DL4J states them, so the writer adds the preprocessors that each layer
needs, and the reader checks that a file's come to what samediff infers.
"""

from enum import StrEnum

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.layers import ROWS
from samediff.formats.dl4j.settings import NN, Json, class_of
from samediff.nn.architecture import Node
from samediff.nn.inputs import InputType, is_channels_last


class Form(StrEnum):
    """The first four are spelled as DL4J's data formats."""

    NCHW = "NCHW"
    NHWC = "NHWC"
    NCW = "NCW"
    NWC = "NWC"
    VECTORS = "vectors"
    STEPS = "rows of time steps"


_IMAGES = (Form.NCHW, Form.NHWC)
_SEQUENCES = (Form.NCW, Form.NWC)
_POOLED_AXES = {Form.NCHW: [2, 3], Form.NHWC: [1, 2], Form.NCW: [2]}
_MERGE_AXES = {Form.NHWC: 3, Form.NWC: 2}


def form_of(kind: InputType) -> Form:
    """The form in which users see a type."""
    if isinstance(kind, nn.VectorInput):
        return Form.VECTORS
    return (_IMAGES if isinstance(kind, nn.ImageInput) else _SEQUENCES)[is_channels_last(kind)]


def needed_form(node: Node, given: Form) -> Form:
    """The form in which DL4J computes what samediff does for a layer; `given` if that serves."""
    layer, own = node.layer, form_of(node.taken[0])
    softmax = getattr(layer, "activation", None) == "softmax"
    if softmax and own in _IMAGES:
        raise UnsupportedError("softmax on images, which DL4J does not take over the channels")
    if own not in _SEQUENCES or isinstance(layer, nn.LSTM | nn.RnnOutput):
        return own
    if isinstance(layer, nn.GlobalPool):
        return Form.NCW  # It takes the last axis for time, whatever the format.
    # On three axes, DL4J's batch norm takes examples for channels and its dropout fails on masks.
    if softmax or isinstance(layer, nn.Dense | nn.BatchNorm | nn.Dropout):
        return Form.STEPS
    return given


def result_form(layer: nn.Layer, taken: Form) -> Form:
    """The form of a layer's output."""
    return Form.VECTORS if isinstance(layer, nn.GlobalPool) else taken


def form_fields(layer: nn.Layer, form: Form) -> Json:
    """The Java fields that tell a layer the form of its input."""
    if isinstance(layer, nn.GlobalPool):
        return {"poolingDimensions": _POOLED_AXES[form]}
    if isinstance(layer, nn.Merge):
        return {"mergeAxis": _MERGE_AXES.get(form, 1)}
    key = ROWS[type(layer)].format_key
    return {key: form} if key and form in _IMAGES + _SEQUENCES else {}


def stated_form(layer: nn.Layer, java: Json) -> Form | None:
    """The form that a Java layer needs; None if it takes several."""
    if isinstance(layer, nn.GlobalPool):
        axes = java.get("poolingDimensions")
        return next((form for form, pooled in _POOLED_AXES.items() if pooled == axes), None)
    key = ROWS[type(layer)].format_key
    if key is None or isinstance(layer, nn.BatchNorm):
        return Form.VECTORS if isinstance(layer, nn.Dense | nn.Output) else None
    return Form(java.get(key) or (Form.NCW if key == "rnnDataFormat" else Form.NCHW))


def agrees(layer: nn.Layer, java: Json, form: Form) -> bool:
    """Whether a Java layer that gets `form` computes what our layer does."""
    stated = stated_form(layer, java)
    if isinstance(layer, nn.GlobalPool):
        by_default = not java.get("poolingDimensions") and form in (Form.NCW, Form.NCHW)
        return by_default or form == stated
    if isinstance(layer, nn.Merge):
        return int(java.get("mergeAxis", 1)) == _MERGE_AXES.get(form, 1)
    if isinstance(layer, nn.BatchNorm):
        return form in (Form.VECTORS, Form.STEPS, java.get("cnn2DFormat") or Form.NCHW)
    if getattr(layer, "activation", None) == "softmax" and form in (*_IMAGES, Form.NCW):
        return form == Form.NCW == stated
    if isinstance(layer, nn.Dense):
        return form in (Form.VECTORS, Form.STEPS)
    return stated in (None, form)


def _preprocessor(stem: str, **fields: object) -> Json:
    return {"@class": f"{NN}.conf.preprocessor.{stem}PreProcessor", **fields}


def _sizes(image: InputType) -> Json:
    assert isinstance(image, nn.ImageInput)
    return {"numChannels": image.channels, "inputHeight": image.height, "inputWidth": image.width}


def image_sizes(preprocessor: Json) -> tuple[int, ...]:
    """The channels, height and width that a preprocessor states, if it does."""
    sizes = tuple(preprocessor.get(key, 0) for key in ("numChannels", "inputHeight", "inputWidth"))
    return sizes if all(sizes) else ()


def from_flat_images(kind: InputType) -> Json | None:
    """The preprocessor by which DL4J, like samediff, takes an input of images flattened or not."""
    known = form_of(kind) == Form.NCHW and all(kind.shape)
    return _preprocessor("FeedForwardToCnn", **_sizes(kind)) if known else None


def converter(given: Form, needed: Form, kind: InputType) -> Json | None:
    """The preprocessor that turns data of type `kind` from one form into another."""
    if given == needed:
        return None
    if given in _IMAGES:
        return _preprocessor("CnnToFeedForward", **_sizes(kind), format=given)
    if needed == Form.STEPS:
        return _preprocessor("RnnToFeedForward", rnnDataFormat=given)
    if given == Form.STEPS:
        return _preprocessor("FeedForwardToRnn", rnnDataFormat=needed)
    both = [converter(given, Form.STEPS, kind), converter(Form.STEPS, needed, kind)]
    return _preprocessor("ComposableInput", inputPreProcessors=both)


def parts(preprocessor: Json | None) -> list[Json]:
    """The simple preprocessors that one is composed of."""
    if preprocessor is None:
        return []
    if class_of(preprocessor) != "ComposableInputPreProcessor":
        return [preprocessor]
    return [part for inner in preprocessor["inputPreProcessors"] for part in parts(inner)]


def transitions(preprocessor: Json) -> dict[Form, Form]:
    """What a preprocessor makes of each form that samediff can follow it from, the usual first."""
    sequences = Form(preprocessor.get("rnnDataFormat") or Form.NCW)
    rows = {Form.VECTORS: Form.VECTORS, Form.STEPS: Form.STEPS}
    known = {
        "CnnToFeedForward": {Form(preprocessor.get("format") or Form.NCHW): Form.VECTORS} | rows,
        "FeedForwardToCnn": {Form.NCHW: Form.NCHW},
        "RnnToFeedForward": {sequences: Form.STEPS} | rows,
        "FeedForwardToRnn": {Form.STEPS: sequences},
    }
    if (stem := class_of(preprocessor).removesuffix("PreProcessor")) not in known:
        raise UnsupportedError(class_of(preprocessor))
    return known[stem]
