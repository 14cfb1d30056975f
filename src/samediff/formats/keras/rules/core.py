"""Dense layers, embeddings, masks, noise and reshapes."""

from string import ascii_letters

from samediff import nn, ops
from samediff.errors import UnsupportedError
from samediff.formats.keras.assembly import Call, Flow, Rule
from samediff.formats.keras.rules.activations import activate, activated, keras_name
from samediff.formats.keras.rules.training import trained
from samediff.nn.inputs import flat_size
from samediff.nn.layers.by_axes import Einsum
from samediff.ops.table import Tensor

_AUGMENTATIONS = (
    *("RandomFlip", "RandomRotation", "RandomZoom", "RandomTranslation", "RandomContrast"),
    *("RandomBrightness", "RandomShear", "RandomHue", "RandomSaturation", "RandomGrayscale"),
    *("RandomSharpness", "RandomColorJitter", "RandomErasing", "RandomGaussianBlur"),
    *("RandomInvert", "RandomPerspective", "RandomPosterization", "RandomElasticTransform"),
    *("RandomColorDegeneration", "RandAugment", "AugMix", "CutMix", "MixUp"),
)


def _dense(call: Call) -> Flow:
    """On images and volumes, it is a convolution with a kernel of one cell."""
    x, units, bias = call.laid_out(call.x), call["units"], call.get("use_bias", True)
    kernel, b = call.weights(True, bias)
    settings = trained(call, {"kernel": ("W",)}, same_axes=x.rank < 3) | {"bias": bias}

    def add(activation: str) -> Flow:
        if x.rank < 3:
            return call.add(nn.Dense(units, activation=activation, **settings), x, W=kernel, b=b)
        layer = (nn.Conv2D, nn.Conv3D)[x.rank - 3](units, 1, activation=activation, **settings)
        return call.add(layer, x, W=kernel.T[..., *[None] * (x.rank - 1)], b=b)

    return activated(call, add, fuses_softmax=x.rank < 3).masked_by(x.mask)


def _einsum_dense(call: Call) -> Flow:
    x, equation = call.laid_out(call.x), call["equation"].replace(" ", "")
    kernel, b = call.weights(True, call.get("bias_axes"))
    stated = len(equation.partition(",")[0].replace("...", ""))
    spare = [letter for letter in ascii_letters if letter not in equation]
    equation = equation.replace("...", "".join(spare[: x.rank + 1 - stated]))
    settings = trained(call, {"kernel": ("W",)})
    layer = Einsum(equation, kernel.shape, bias_shape=None if b is None else b.shape, **settings)
    return activate(call, call.add(layer, x, W=kernel, b=b), keras_name(call))


def _embedding(call: Call) -> Flow:
    x, node = call.x, call.x.node
    shape = x.shape[:-1] if node.holds_ids else x.shape
    if node.layer is None and not node.is_read and x.rank == 1:
        node.kind, node.holds_ids = nn.SequenceInput(1, *shape, channels_last=True), True
    ids = x if node.holds_ids else call.reshaped(x, (flat_size(node.kind), 1))
    settings = trained(call, {"kernel" if call.origin.version < (2,) else "embeddings": ("W",)})
    layer = nn.EmbeddingSequence(call["input_dim"], call["output_dim"], **settings)
    y = call.reshaped(call.add(layer, ids, W=call.weights(True)[0]), (*shape, layer.n_out))
    if not call.get("mask_zero"):
        return y
    call.node_name = f"{call.spec.name}.mask_zero"  # A zip's refusal will name it.
    return y.masked_by(call.reshaped(call.compute(_differs, ids, value=0), (*shape, 1)))


def _differs(x: Tensor, *, value: float) -> Tensor:
    return ops.base.cast(ops.base.any(x != value, axis=-1, keepdims=True), dtype=x.dtype.name)


def _masking(call: Call) -> Flow:
    x, value = call.laid_out(call.x), call.get("mask_value", 0.0)
    mask = call.compute(_differs, x, value=value)
    return (call.add(nn.ElementWise("product"), x, mask) if value else x).masked_by(mask)


def _noise(call: Call) -> Flow:
    x, kind = call.x, call.spec.kind
    amount = call["stddev" if kind == "GaussianNoise" else "rate"]
    if kind.startswith("Spatial"):
        x, kind = call.laid_out(x, call.channels_last), "SpatialDropout"
    if not amount or call.kwargs.pop("training", None) is False:
        return x
    if call.get("noise_shape"):
        call.note("it draws for each value, whatever its noise_shape")
    layer = nn.GaussianNoise(amount) if kind == "GaussianNoise" else getattr(nn, kind)(rate=amount)
    if kind == "SpatialDropout" and call.channels_last:  # DL4J's is for channels-first alone.
        first = call.add(nn.Permute((x.rank, *range(1, x.rank)), channels_last=False), x)
        back = nn.Permute((*range(2, x.rank + 1), 1), channels_last=True)
        return call.add(back, call.add(layer, first)).masked_by(x.mask)
    return call.add(layer, x).masked_by(x.mask)


def _augmentation(call: Call) -> Flow:
    call.seen |= {*call.spec.config}
    call.note("it is left out, so training does not change the images")
    return call.x


def _flatten(call: Call) -> Flow:
    x = call.x
    if not call.channels_last and x.rank > 1:  # Since Keras 2.1.6, which added the setting.
        axes = (*range(2, x.rank + 1), 1)
        x = call.add(nn.Permute(axes, channels_last=True), call.laid_out(x, False))
    return call.reshaped(x, [None]).masked_by(None)


def _reshape(call: Call) -> Flow:
    shape = [None if size == -1 else size for size in call["target_shape"]]
    last = getattr(call.x.node.kind, "channels_last", None)
    if last is None:
        last = not call.net.has_channels_first
    return call.reshaped(call.x, shape, last).masked_by(None)


def _repeat_vector(call: Call) -> Flow:
    if call.x.rank != 1:
        raise UnsupportedError(f"examples of the shape {call.x.shape}, which are no vectors")
    return call.add(nn.RepeatVector(call["n"], channels_last=True), call.x)


_NOISES = ("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise")

RULES: dict[str, Rule] = {
    "Dense": _dense,
    "EinsumDense": _einsum_dense,
    "Embedding": _embedding,
    "Masking": _masking,
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Permute": lambda call: call.add(nn.Permute(call["dims"]), call.x),
    "RepeatVector": _repeat_vector,
    "Identity": lambda call: call.inputs,
    "ActivityRegularization": lambda call: call.x,
    **dict.fromkeys([*_NOISES, *(f"SpatialDropout{n}D" for n in (1, 2, 3))], _noise),
    **dict.fromkeys(_AUGMENTATIONS, _augmentation),
}
