"""What a case covers, and what all cases together must cover."""

from dataclasses import fields, is_dataclass

from samediff import nn, train
from samediff.formats.dl4j import activations, losses
from samediff.nn.inputs import is_channels_last
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.output import Scored
from samediff.nn.layers.reshaping import Reshaping
from samediff.nn.settings import nested
from samediff.ops.nn.named import parse
from tests.parity.batches import loss_name
from tests.parity.layers import LAYERS
from tests.parity.networks import PARTS

NOT_IN_A_ZIP = ("GRU", "LayerNorm", "LearnedSelfAttention", "MultiHeadAttention")
NOT_IN_A_ZIP += ("AdaBelief", "RampSchedule")
_PENALTIES = [prefix + name for prefix in ("", "bias_") for name in ("l1", "l2", "weight_decay")]
_SECTIONS = {
    train.Updater: "Updaters",
    train.Schedule: "Schedules",
    train.GradientNormalization: "Gradient normalization",
    train.Constraint: "Constraints",
    nn.DropConnect: "Other settings",
    nn.WeightNoise: "Other settings",
}
_MASKS = (
    *("Features mask", "Features mask with gaps", "Labels mask of examples"),
    *("Labels mask of steps", "Labels mask of pixels or voxels", "Labels mask of single outputs"),
)
_NETWORKS = ("`MultiLayerNetwork`", "`ComputationGraph`", "float32", "float64")
_LAYOUTS = [
    f"{kind}, channels {end}"
    for kind in ("Sequences", "Images", "Volumes")
    for end in ("first", "last")
]


def _of_class(cls):
    name = f"`{cls.__name__}`"
    if issubclass(cls, Reshaping):
        return "Preprocessors", name
    if issubclass(cls, Builtin):
        is_vertex = cls.__name__ in {*PARTS, "Unstack"} - {*LAYERS}
        return "Vertices" if is_vertex else "Layers", name
    return next(((title, name) for base, title in _SECTIONS.items() if issubclass(cls, base)), None)


def wanted():
    """Each feature as its section and its name, in the order of the table."""
    public = [getattr(module, name) for module in (nn, train) for name in module.__all__]
    classes = [x for x in public if is_dataclass(x) and x not in [*_SECTIONS][:4]]
    found = [_of_class(x) for x in classes if x.__name__ not in NOT_IN_A_ZIP]
    sections = {
        "Networks": _NETWORKS,
        "Layouts and masks": (*_LAYOUTS, *_MASKS),
        "Activations": [f"`{x}`" for x in (*activations._CLASSES, "precise_gelu")],
        "Losses": [f"`{x}`" for x in (*losses._STEMS, "fmeasure", "mixture")],
        "Regularization": [f"`{x}`" for x in _PENALTIES],
        "Other settings": ("`frozen`", "`bias_updater`", "`dropout`", '`reduction="sum"`'),
    }
    listed = [(title, name) for title, names in sections.items() for name in names]
    return [*listed[:4], *sorted(filter(None, found), key=lambda x: x[0] != "Layers"), *listed[4:]]


def _inside(setting):
    """The setting, and all that it holds."""
    if is_dataclass(setting):
        yield setting
        for field in fields(setting):
            yield from _inside(getattr(setting, field.name))
    elif isinstance(setting, tuple):
        for item in setting:
            yield from _inside(item)


def _of_node(node):
    for layer in nested(node.layer):
        yield _of_class(type(layer))
        if getattr(layer, "activation", None):
            yield "Activations", f"`{parse(layer.activation)[0]}`"
        if isinstance(layer, Scored):
            yield "Losses", f"`{loss_name(layer)}`"
        for name in ("frozen", "dropout"):
            if getattr(layer, name, None):
                yield "Other settings", f"`{name}`"
    if node.params and not node.frozen:
        yield from (_of_class(type(setting)) for setting in _inside(node.settings))
        for name in _PENALTIES:
            if getattr(value := getattr(node.settings, name), "coefficient", value):
                yield "Regularization", f"`{name}`"
        if node.settings.bias_updater:
            yield "Other settings", "`bias_updater`"


def _masks(data):
    for mask in (x for x in data.features_mask or () if x is not None):
        yield _MASKS[bool((mask[:, 1:] > mask[:, :-1]).any())]
    for mask, labels in zip(data.labels_mask or (), data.labels, strict=False):
        if mask is None:
            continue
        if mask.size == len(mask):
            yield _MASKS[2]
        else:
            yield _MASKS[5 if mask.shape == labels.shape else 3 if labels.ndim == 3 else 4]


def covered(case):
    net = case.net
    found = {("Networks", f"`{type(net).__name__}`"), ("Networks", net.dtype)}
    found |= {feature for node in case.architecture.nodes.values() for feature in _of_node(node)}
    kinds = (kind for kind in net.inputs.values() if len(kind.shape) > 1)
    layouts = (_LAYOUTS[2 * (len(kind.shape) - 2) + is_channels_last(kind)] for kind in kinds)
    found |= {("Layouts and masks", name) for name in (*layouts, *_masks(case.data))}
    if net.reduction == "sum":
        found.add(("Other settings", '`reduction="sum"`'))
    return found - {None}
