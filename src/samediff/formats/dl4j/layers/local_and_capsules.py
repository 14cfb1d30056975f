"""Locally connected and capsule layers as DL4J's classes.

DL4J builds these on `SameDiffLayer`, which spells its settings unlike the other layers.
"""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import Form
from samediff.formats.dl4j.layers.row import (
    BIAS,
    N_OUT,
    NAME,
    REGULARIZED,
    Row,
    Rows,
    channel_sizes,
    vectors,
)
from samediff.formats.dl4j.settings import Codec, Json, field
from samediff.formats.dl4j.shapes import window
from samediff.initializers import INITS
from samediff.nn.architecture import Node
from samediff.nn.inputs import channels, extents
from samediff.nn.layers.local import LocallyConnected

_ACTIVATIONS = (
    *("cube", "elu", "gelu", "hardtanh", "identity", "relu"),
    *("sigmoid", "softmax", "softplus", "softsign", "tanh"),
)
_INITS = (
    *("identity", "lecun_normal", "lecun_uniform", "normal", "ones", "relu", "relu_uniform"),
    *("sigmoid_uniform", "uniform", "xavier", "xavier_fan_in", "xavier_legacy", "xavier_uniform"),
    "zero",
)


def _renamed(codecs: tuple[Codec, ...], **names: str) -> tuple[Codec, ...]:
    """The codecs, for a class that has other names for some of their Java fields."""
    usual = {own: name for name, own in names.items()}

    def adapt(codec: Codec) -> Codec:
        return Codec(
            lambda java: codec.read({usual.get(k, k): v for k, v in java.items()}),
            lambda fields: {names.get(k, k): v for k, v in codec.write(fields).items()},
        )

    return tuple(map(adapt, codecs))


def _bare(codec: Codec) -> Codec:
    """The codec of a 1-D window, for a class that holds each size as a number and not a list."""
    keys = ("kernel", "stride", "padding", "dilation")
    return Codec(
        lambda java: codec.read(java | {key: [java[key]] for key in keys}),
        lambda fields: {k: v[0] if k in keys else v for k, v in codec.write(fields).items()},
    )


def _read_activation(constant: str) -> str:
    # In these layers, DL4J's leaky ReLU has the slope 0.
    if (name := "relu" if constant == "LEAKYRELU" else constant.lower()) not in _ACTIVATIONS:
        raise UnsupportedError(f"activation={constant}, on which DL4J throws")
    return name


def _write_activation(activation: object) -> str:
    if activation not in _ACTIVATIONS:
        raise UnsupportedError(f"activation={activation!r}, which DL4J's layer lacks")
    return str(activation).upper()


def _refuse_noise(fields: Json) -> Json:
    if found := [name for name in ("dropout", "weight_noise") if fields.get(name)]:
        raise UnsupportedError(f"{' and '.join(found)}, which DL4J's layer does not apply")
    return {}


_TRAINED = (
    *_renamed(REGULARIZED, iupdater="updater"),
    Codec(lambda _: {}, _refuse_noise),
    # The weights are in the file, so an initializer that either side lacks is no obstacle.
    field(
        "weight_init",
        "weightInit",
        lambda constant: name if (name := str(constant).lower()) in INITS else None,
        lambda init: init.upper() if init in _INITS else "XAVIER",
        absent=None,
    ),
    BIAS,
)


def _check_dilation(dilation: int | list[int] | tuple[int, ...]) -> None:
    if (dilation if isinstance(dilation, int) else max(dilation)) > 1:
        raise UnsupportedError(f"dilation={dilation}, which DL4J's layer leaves out of its windows")


def _read_plain_window(java: Json) -> Json:
    _check_dilation(java["dilation"])
    if java["cm"] == "Causal":
        raise UnsupportedError("cm=Causal, on which DL4J throws")
    return {}


def _check_local(layer: LocallyConnected, node: Node, form: Form) -> None:
    _check_dilation(layer.dilation)
    by_row = isinstance(layer, nn.LocallyConnected2D) and not layer.by_column
    if by_row and 1 not in extents(node.output_type):
        raise UnsupportedError("by_column=False, which DL4J's layer lacks")


def _local_sizes(layer: LocallyConnected, node: Node) -> Json:
    given = [size or 0 for size in extents(node.taken[0])]
    before, after = zip(*layer._window().margins(*given), strict=True)
    sizes: Json = {"inputSize": given, "outputSize": extents(node.output_type), "padding": before}
    if layer._axes == 1:
        sizes = {key: size for key, (size,) in sizes.items()} | {"paddingR": after[0]}
    else:
        sizes["paddingBr"] = after
    return channel_sizes(layer, node) | sizes | {"featureDim": node.params["W"].shape[1]}


def _without_padding(codec: Codec) -> Codec:
    """DL4J pads by the stored cells in every mode, and only `_local_sizes` knows them."""
    return Codec(
        codec.read, lambda fields: {k: v for k, v in codec.write(fields).items() if k != "padding"}
    )


def _local_input(layer: LocallyConnected, java: Json) -> tuple[int | None, ...]:
    size = java["inputSize"]
    return java["nin"], *([size] if layer._axes == 1 else size)


def _local(axes: int, format_key: str | None) -> Row:
    geometry = _renamed(window(axes), kernelSize="kernel", convolutionMode="cm")
    return Row(
        f"LocallyConnected{axes}D",
        (
            *(*_TRAINED, N_OUT),
            field("activation", "activation", _read_activation, _write_activation),
            *map(_without_padding, map(_bare, geometry) if axes == 1 else geometry),
            Codec(_read_plain_window, lambda _: {}),
        ),
        format_key,
        sizes=_local_sizes,
        expects=_local_input,
        check=_check_local,
    )


def _check_primary(layer: nn.PrimaryCapsules, node: Node, form: Form) -> None:
    if form != Form.NCHW:
        raise UnsupportedError("channels-last images, which DL4J's layer takes for channels-first")
    if channels(node.output_type) is None:
        raise UnsupportedError("a free number of capsules; state the images' size, or `capsules`")


def _primary_sizes(layer: nn.PrimaryCapsules, node: Node) -> Json:
    return {"inputChannels": channels(node.taken[0]), "capsules": channels(node.output_type)}


def _read_primary(java: Json) -> Json:
    leak = java["leak"] if java["useRelu"] else 0
    return {"capsules": java["capsules"], "relu": java["useRelu"], "leak": leak}


def _capsule_sizes(layer: nn.Capsule, node: Node) -> Json:
    _, count, _, size, _ = node.params["weight"].shape
    return {"inputCapsules": count, "inputCapsuleDimensions": size}


_DIMENSIONS = field("dimensions", "capsuleDimensions")

ROWS: Rows = {
    nn.LocallyConnected1D: _local(1, None),
    nn.LocallyConnected2D: _local(2, "format"),
    nn.PrimaryCapsules: Row(
        "PrimaryCapsules",
        (
            *(*_TRAINED, *window(2), _DIMENSIONS, field("channels", "channels")),
            Codec(_read_primary, lambda ours: {"useRelu": ours["relu"], "leak": ours["leak"]}),
        ),
        gives=lambda layer, taken: Form.NCW,
        sizes=_primary_sizes,
        expects=lambda layer, java: (java["inputChannels"],),
        check=_check_primary,
    ),
    nn.Capsule: Row(
        "CapsuleLayer",
        (*_TRAINED, _DIMENSIONS, field("capsules", "capsules"), field("routings", "routings")),
        sequences="channels_first",
        sizes=_capsule_sizes,
        expects=lambda layer, java: (java["inputCapsules"], java["inputCapsuleDimensions"]),
    ),
    nn.CapsuleStrength: Row(
        "CapsuleStrengthLayer", (NAME,), sequences="channels_first", gives=vectors
    ),
}
