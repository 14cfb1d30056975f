"""Which form of data each of DL4J's layers needs.

samediff infers most reshapes. DL4J states them all, so the writer adds the preprocessors that each
layer needs, and the reader makes layers of those that samediff would not infer.
"""

from typing import TypeGuard

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j import vertex_axes
from samediff.formats.dl4j.form import CHANNELS_LAST, IMAGES, SEQUENCES, VOLUMES, Form, form_of
from samediff.formats.dl4j.layers import ROWS
from samediff.formats.dl4j.settings import Json
from samediff.nn.architecture import Architecture, Node
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.mapped import MappedLayer
from samediff.nn.layers.recurrent import Recurrent
from samediff.nn.layers.spatial import Sliding, Spatial
from samediff.nn.layers.wrappers import Wrapper

_BY_AXES = {1: SEQUENCES, 2: IMAGES, 3: VOLUMES}
_POOLED_AXES = {
    Form.NCW: [2],
    Form.NWC: [1],
    Form.NCHW: [2, 3],
    Form.NHWC: [1, 2],
    Form.NCDHW: [2, 3, 4],
    Form.NDHWC: [1, 2, 3],
}
_TRANSPOSED = (
    (
        *(nn.Conv1D, nn.MaxPool1D, nn.AvgPool1D, nn.PNormPool1D),
        *(nn.SimpleRnn, nn.LSTM, nn.EmbeddingSequence),
    ),
    (
        *(nn.SeparableConv2D, nn.DepthwiseConv2D, nn.Deconv2D, nn.Upsampling2D),
        *(nn.ZeroPadding2D, nn.Cropping2D, nn.SpaceToBatch, nn.SpaceToDepth),
    ),
)


def flattens(layer: nn.Layer | None) -> bool:
    """Whether samediff flattens images and volumes for the layer."""
    image = nn.ImageInput(1, 1, 1)
    return isinstance(layer, Builtin) and isinstance(layer._accept(image), nn.VectorInput)


def _takes(layer: nn.Layer) -> str:
    return ROWS[type(layer)].sequences


def _defers(layer: nn.Layer) -> TypeGuard[Wrapper]:
    """Whether it is a wrapper that leaves the form of its input to the layer inside."""
    return isinstance(layer, Wrapper) and not ROWS[type(layer)].format_key


def _formed(layer: nn.Layer) -> nn.Layer:
    return _formed(layer.layer) if _defers(layer) else layer


def _misplaces_softmax(layer: nn.Layer, form: Form) -> bool:
    """Whether DL4J, given `form`, would take the layer's softmax over another axis."""
    if getattr(layer, "activation", None) != "softmax":
        return False
    if isinstance(layer, nn.CnnLossLayer | nn.Cnn3DLossLayer):
        return False
    by_step = _takes(layer) == "steps" and not isinstance(layer, nn.EmbeddingSequence)
    by_step |= isinstance(layer, nn.RecurrentAttention)
    return form in IMAGES + VOLUMES or (form == Form.NCW and not by_step)


def stays_channels_first(architecture: Architecture) -> bool:
    """Whether recurrent layers must share the form of the 1-D convolutions and pools.

    A `MultiLayerNetwork` has no vertex to put between two layers that `clash`.
    """
    layers = architecture.layers.values()
    return architecture.chain and any(isinstance(x, Sliding) and x._axes == 1 for x in layers)


def clash(before: nn.Layer, gave: Form, layer: nn.Layer, form: Form) -> bool:
    """Whether DL4J's `output` adds a transpose of its own if it runs `layer` right after `before`.

    It does so even after a preprocessor, and throws if the one does not feed the other.
    """
    alike = any(isinstance(before, kinds) and isinstance(layer, kinds) for kinds in _TRANSPOSED)
    return alike and (gave in CHANNELS_LAST) != (form in CHANNELS_LAST)


def check_neighbours(before: nn.Layer, gave: Form, layer: nn.Layer, form: Form) -> None:
    """Raise if the two layers `clash`."""
    if clash(before, gave, layer, form):
        raise UnsupportedError(
            f"{form} right after a layer on {gave}, which DL4J transposes once more, and only in "
            "inference; build a ComputationGraph with a vertex between them"
        )


def needed_form(node: Node, given: Form, first: bool) -> Form:
    """The form in which DL4J computes what samediff does for a layer; `given` if that serves.

    `first` is what `stays_channels_first` says of its network.
    """
    layer, own = _formed(node.layer), form_of(node.taken[0])
    if by_axis := vertex_axes.needed_form(layer, own):
        return by_axis
    form = _form_for_sequences(layer, own, given, first) if own in SEQUENCES else own
    if _misplaces_softmax(layer, form):
        raise UnsupportedError(
            f"softmax on {node.taken[0]._noun}, which DL4J does not take over the channels"
        )
    if own == Form.NDHWC and isinstance(layer, Spatial) and not ROWS[type(layer)].format_key:
        raise UnsupportedError("channels-last volumes, which DL4J's layer takes for channels-first")
    return form


def _form_for_sequences(layer: nn.Layer, own: Form, given: Form, first: bool) -> Form:
    if isinstance(layer, MappedLayer):
        return Form.STEPS if layer.steps else own
    if first and isinstance(layer, Recurrent | nn.EmbeddingSequence):
        return Form.NCW
    if _takes(layer) == "steps" or isinstance(layer, nn.PReLU):
        return own
    # These take the last axis for time whatever the format, or else throw in training.
    if _takes(layer) == "channels_first" or isinstance(layer, nn.GlobalPool | Spatial):
        return Form.NCW
    if isinstance(layer, nn.SpatialDropout):
        return Form.NCW
    # On three axes, DL4J's batch norm takes examples for channels.
    softmax = getattr(layer, "activation", None) == "softmax"
    if softmax or _takes(layer) == "rows" or isinstance(layer, nn.BatchNorm):
        return Form.STEPS
    return given


def result_form(layer: nn.Layer, taken: Form) -> Form:
    """The form of a layer's output."""
    row = ROWS[type(layer)]
    return row.gives(layer, result_form(layer.layer, taken) if _defers(layer) else taken)


def form_fields(layer: nn.Layer, form: Form) -> Json:
    """The Java fields that tell a layer, or the one that it wraps, the form of its input."""
    if isinstance(layer, nn.GlobalPool):
        return {"poolingDimensions": _POOLED_AXES[form]}
    if isinstance(layer, nn.Merge):
        return {"mergeAxis": vertex_axes.number(layer.axis, form)}
    key = ROWS[type(_formed(layer))].format_key
    if key is None or form in (Form.VECTORS, Form.STEPS):
        return {}
    # DL4J pools sequences as images of one column.
    return {key: IMAGES[form in CHANNELS_LAST] if key == "cnn2dDataFormat" else form}


def stated_form(layer: nn.Layer, java: Json) -> Form | None:
    """The form that a Java layer needs; None if it takes several."""
    if _defers(layer):
        return stated_form(layer.layer, java[ROWS[type(layer)].wrapped[0]])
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
        return True  # It has taken on the axes that the Java layer pools.
    if form == Form.STEPS and isinstance(layer, vertex_axes.ON_EXAMPLES):
        return False
    if isinstance(layer, nn.BatchNorm):
        return form in (Form.VECTORS, Form.STEPS, java.get("cnn2DFormat") or Form.NCHW)
    if _misplaces_softmax(layer, form):
        return False
    if _takes(layer) == "rows" and flattens(layer):
        return form in (Form.VECTORS, Form.STEPS)
    return stated in (None, form)
