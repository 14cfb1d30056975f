"""Which form of data each of DL4J's layers needs, and the preprocessors that change it.

samediff infers its reshapes. DL4J states them, so the writer adds the preprocessors that each layer
needs, and the reader checks that a file's come to what samediff infers.
"""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import CHANNELS_LAST, IMAGES, SEQUENCES, VOLUMES, Form
from samediff.formats.dl4j.layers import ROWS
from samediff.formats.dl4j.settings import NN, Json, class_of
from samediff.formats.dl4j.translate import innermost
from samediff.nn.architecture import Architecture, Node
from samediff.nn.inputs import InputType, extents, is_channels_last
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.recurrent import Recurrent
from samediff.nn.layers.spatial import Sliding, Spatial
from samediff.nn.layers.wrappers import Wrapper, unwrapped

_BY_AXES = {1: SEQUENCES, 2: IMAGES, 3: VOLUMES}
_POOLED_AXES = {
    Form.NCW: [2],
    Form.NCHW: [2, 3],
    Form.NHWC: [1, 2],
    Form.NCDHW: [2, 3, 4],
    Form.NDHWC: [1, 2, 3],
}
_MERGE_AXES = {Form.NWC: 2, Form.NHWC: 3, Form.NDHWC: 4}


def flattens(layer: nn.Layer | None) -> bool:
    """Whether samediff flattens images and volumes for the layer."""
    image = nn.ImageInput(1, 1, 1)
    return isinstance(layer, Builtin) and isinstance(layer.accept(image), nn.VectorInput)


def _takes(layer: nn.Layer) -> str:
    return ROWS[type(layer)].sequences


def form_of(kind: InputType) -> Form:
    """The form in which users see a type."""
    if isinstance(kind, nn.VectorInput):
        return Form.VECTORS
    return _BY_AXES[len(extents(kind))][is_channels_last(kind)]


def _misplaces_softmax(layer: nn.Layer, form: Form) -> bool:
    """Whether DL4J, given `form`, would take the layer's softmax over another axis."""
    if getattr(layer, "activation", None) != "softmax":
        return False
    by_step = _takes(layer) == "steps" and not isinstance(layer, nn.EmbeddingSequence)
    return form in IMAGES + VOLUMES or (form == Form.NCW and not by_step)


def stays_channels_first(architecture: Architecture) -> bool:
    """Whether recurrent layers must share the form of the 1-D convolutions and pools.

    A `MultiLayerNetwork` transposes between neighbours of two formats, even after a preprocessor.
    """
    layers = architecture.layers.values()
    return architecture.chain and any(isinstance(x, Sliding) and x._axes == 1 for x in layers)


def needed_form(node: Node, given: Form, first: bool) -> Form:
    """The form in which DL4J computes what samediff does for a layer; `given` if that serves.

    `first` is what `stays_channels_first` says of its network.
    """
    layer, own = unwrapped(node.layer), form_of(node.taken[0])
    form = _form_for_sequences(layer, own, given, first) if own in SEQUENCES else own
    if _misplaces_softmax(layer, form):
        raise UnsupportedError(
            f"softmax on {node.taken[0]._noun}, which DL4J does not take over the channels"
        )
    if own == Form.NDHWC and isinstance(layer, Spatial) and not ROWS[type(layer)].format_key:
        raise UnsupportedError("channels-last volumes, which DL4J's layer takes for channels-first")
    return form


def _form_for_sequences(layer: nn.Layer, own: Form, given: Form, first: bool) -> Form:
    if first and isinstance(layer, Recurrent | nn.EmbeddingSequence):
        return Form.NCW
    if _takes(layer) == "steps" or isinstance(layer, nn.PReLU):
        return own
    # These take the last axis for time whatever the format, or else throw in training.
    if _takes(layer) == "channels_first" or isinstance(layer, nn.GlobalPool | Spatial):
        return Form.NCW
    # On three axes, DL4J's batch norm takes examples for channels.
    softmax = getattr(layer, "activation", None) == "softmax"
    if softmax or _takes(layer) == "rows" or isinstance(layer, nn.BatchNorm):
        return Form.STEPS
    return given


def result_form(layer: nn.Layer, taken: Form) -> Form:
    """The form of a layer's output."""
    row = ROWS[type(layer)]
    return row.gives(
        layer, result_form(layer.layer, taken) if isinstance(layer, Wrapper) else taken
    )


def form_fields(layer: nn.Layer, form: Form) -> Json:
    """The Java fields that tell a layer, or the one that it wraps, the form of its input."""
    if isinstance(layer, nn.GlobalPool):
        return {"poolingDimensions": _POOLED_AXES[form]}
    if isinstance(layer, nn.Merge):
        return {"mergeAxis": _MERGE_AXES.get(form, 1)}
    key = ROWS[type(unwrapped(layer))].format_key
    if key is None or form in (Form.VECTORS, Form.STEPS):
        return {}
    # DL4J pools sequences as images of one column.
    return {key: IMAGES[form in CHANNELS_LAST] if key == "cnn2dDataFormat" else form}


def stated_form(layer: nn.Layer, java: Json) -> Form | None:
    """The form that a Java layer needs; None if it takes several."""
    layer, java = unwrapped(layer), innermost(java)
    if isinstance(layer, nn.GlobalPool):
        axes = java.get("poolingDimensions")
        return next((form for form, pooled in _POOLED_AXES.items() if pooled == axes), None)
    if flattens(layer) or isinstance(layer, nn.Embedding):
        return Form.VECTORS
    if not isinstance(layer, Spatial) and _takes(layer) in ("any", "rows"):
        return None
    key = ROWS[type(layer)].format_key
    last = key is not None and bool(java.get(key)) and Form(java[key]) in CHANNELS_LAST
    return _BY_AXES[layer._axes if isinstance(layer, Spatial) else 1][last]


def agrees(layer: nn.Layer, java: Json, form: Form) -> bool:
    """Whether a Java layer that gets `form` computes what our layer does."""
    stated = stated_form(layer, java)
    if isinstance(layer, nn.GlobalPool):
        by_default = not java.get("poolingDimensions") and form in (Form.NCW, Form.NCHW, Form.NCDHW)
        return by_default or form == stated
    if isinstance(layer, nn.Merge):
        return int(java.get("mergeAxis", 1)) == _MERGE_AXES.get(form, 1)
    if isinstance(layer, nn.BatchNorm):
        return form in (Form.VECTORS, Form.STEPS, java.get("cnn2DFormat") or Form.NCHW)
    if _misplaces_softmax(layer, form):
        return False
    if _takes(layer) == "rows" and flattens(layer):
        return form in (Form.VECTORS, Form.STEPS)
    return stated in (None, form)


def _preprocessor(stem: str, **fields: object) -> Json:
    return {"@class": f"{NN}.conf.preprocessor.{stem}PreProcessor", **fields}


def _sizes(image: InputType) -> Json:
    assert isinstance(image, nn.ImageInput | nn.VolumeInput)
    sizes = {"numChannels": image.channels, "inputHeight": image.height, "inputWidth": image.width}
    return sizes | ({"inputDepth": image.depth} if isinstance(image, nn.VolumeInput) else {})


def image_sizes(preprocessor: Json) -> tuple[int, ...]:
    """The channels and extents that a preprocessor states, if it does."""
    depth = ["inputDepth"] if "3D" in class_of(preprocessor) else []
    keys = ("numChannels", *depth, "inputHeight", "inputWidth")
    sizes = tuple(preprocessor.get(key, 0) for key in keys)
    return sizes if all(sizes) else ()


def from_flat_images(kind: InputType) -> Json | None:
    """The preprocessor by which DL4J, like samediff, takes an input of images flattened or not."""
    known = form_of(kind) == Form.NCHW and all(kind.shape)
    return _preprocessor("FeedForwardToCnn", **_sizes(kind)) if known else None


def converter(given: Form, needed: Form, kind: InputType) -> Json | None:
    """The preprocessor that turns data of type `kind` from one form into another."""
    if given == needed:
        return None
    if given in VOLUMES:
        return _preprocessor("Cnn3DToFeedForward", **_sizes(kind), isNCDHW=given == Form.NCDHW)
    if given in IMAGES:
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
    # Jackson has written this flag under both names.
    volumes = VOLUMES[not preprocessor.get("ncdhw", preprocessor.get("isNCDHW", False))]
    known = {
        "Cnn3DToFeedForward": {volumes: Form.VECTORS} | rows,
        "CnnToFeedForward": {Form(preprocessor.get("format") or Form.NCHW): Form.VECTORS} | rows,
        "FeedForwardToCnn": {Form.NCHW: Form.NCHW},
        "RnnToFeedForward": {sequences: Form.STEPS} | rows,
        "FeedForwardToRnn": {Form.STEPS: sequences},
    }
    if (stem := class_of(preprocessor).removesuffix("PreProcessor")) not in known:
        raise UnsupportedError(class_of(preprocessor))
    return known[stem]
