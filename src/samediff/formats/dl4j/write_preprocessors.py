"""The preprocessors for our reshaping layers, and for the reshapes that samediff infers."""

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import IMAGES, SEQUENCES, VOLUMES, Form, form_of, to_other_layout
from samediff.formats.dl4j.preprocessors import parts, preprocessor, stem_of
from samediff.formats.dl4j.settings import Json
from samediff.nn.architecture import Architecture, Node
from samediff.nn.inputs import InputType, all_sizes
from samediff.nn.rows import ONE_EACH, Rows

_Sizes = tuple[int | None, ...]
_BY_BATCH_SIZE = ("FeedForwardToRnn", "RnnToFeedForward", "RnnToCnn", "KerasFlattenRnn", "Reshape")


def from_flat_images(kind: InputType) -> Json | None:
    """The preprocessor by which DL4J, like samediff, takes an input of images flattened or not."""
    known = form_of(kind) == Form.NCHW and all(kind.shape)
    return _unflattening(kind) if known else None


def converters(given: Form, needed: Form, kind: InputType, rows: Rows) -> list[Json]:
    """The preprocessors that turn data of type `kind` from one form into another."""
    if given == needed:
        return []
    if needed == Form.VECTORS:
        own = form_of(kind)
        return [*converters(given, own, kind, rows), _flattening(own, kind, rows)]
    if given in IMAGES + VOLUMES or (rows != ONE_EACH and Form.STEPS not in (given, needed)):
        return _permuting(to_other_layout(given))
    _check_rows(rows)
    to_steps = [preprocessor("RnnToFeedForward", rnnDataFormat=given)]
    back = [preprocessor("FeedForwardToRnn", rnnDataFormat=needed)]
    return (to_steps if given in SEQUENCES else []) + (back if needed in SEQUENCES else [])


def preprocessors_for(architecture: Architecture, node: Node) -> list[Json]:
    """What does the work of a reshaping layer, from and to the forms in which users see it."""
    layer, x, y = node.layer, node.given[0], node.output_type
    if isinstance(layer, nn.Permute):
        return _permuting(layer.axes) or [preprocessor("Permute", permutationIndices=layer.axes)]
    if isinstance(layer, nn.SplitFrames):
        _check_rows(node.rows._replace(frames=False))
        if isinstance(y, nn.ImageInput):  # With the channels last it serves as a plain reshape.
            return [preprocessor("RnnToCnn", **_named(y.shape), rnnDataFormat=form_of(x))]
        to_steps = converters(form_of(x), Form.STEPS, x, ONE_EACH)
        return to_steps if isinstance(y, nn.VectorInput) else [*to_steps, _unflattening(y)]
    if isinstance(layer, nn.JoinFrames):
        _check_masking(architecture, node)
        flat = converters(form_of(x), Form.VECTORS, x, node.rows)
        return flat + converters(Form.STEPS, form_of(y), y, node.rows)
    if isinstance(layer, nn.Reshape) and (layer.across_examples or layer.order != "c"):
        raise UnsupportedError("a reshape that only the vertex of a ComputationGraph can do")
    if isinstance(y, nn.VectorInput):
        return [_flattening(form_of(x), x, node.rows)]
    if isinstance(x, nn.VectorInput) and not isinstance(y, nn.SequenceInput) and all(y.shape):
        return [_unflattening(y)]
    if isinstance(x, nn.VectorInput) and isinstance(y, nn.SequenceInput) and y.steps == 1:
        return converters(Form.STEPS, form_of(y), y, node.rows)
    _check_rows(node.rows)
    shapes = {"inputShape": _known(x), "targetShape": _known(y)}
    return [preprocessor("Reshape", **shapes, hasMiniBatchDimension=False)]


def check_batch_known(chain: Architecture, java: Json | None) -> None:
    """With `miniBatch(false)`, a `MultiLayerNetwork` tells its preprocessors of one example."""
    if chain.defaults.reduction == "sum" and any(stem_of(x) in _BY_BATCH_SIZE for x in parts(java)):
        raise UnsupportedError(
            'a reshape before it, for which DL4J with reduction="sum" takes the batch for one '
            "example; build a ComputationGraph"
        )


def _named(sizes: _Sizes) -> Json:
    """A size of 0 is one that DL4J takes from the first batch."""
    keys = ["numChannels", "inputDepth", "inputHeight", "inputWidth"]
    if len(sizes) == 3:
        keys.remove("inputDepth")
    return dict(zip(keys, sizes if all(sizes) else [0] * len(sizes), strict=True))


def _known(kind: InputType) -> _Sizes:
    if not all(kind.shape):
        raise UnsupportedError(f"a reshape of {kind}; state every size in the input type")
    return kind.shape


def _flattening(form: Form, kind: InputType, rows: Rows) -> Json:
    if form in VOLUMES:
        _known(kind)
        sizes = _named(all_sizes(kind))
        return preprocessor("Cnn3DToFeedForward", **sizes, isNCDHW=form == Form.NCDHW)
    if form in IMAGES:
        return preprocessor("CnnToFeedForward", **_named(all_sizes(kind)), format=form)
    if form == Form.VECTORS:
        return preprocessor("Permute", permutationIndices=[1])
    _check_rows(rows)
    first, second = _known(kind)
    return preprocessor("KerasFlattenRnn", depth=first, tsLength=second)


def _unflattening(kind: InputType) -> Json:
    if isinstance(kind, nn.VolumeInput):
        first = not kind.channels_last
        return preprocessor("FeedForwardToCnn3D", **_named(all_sizes(kind)), isNCDHW=first)
    return preprocessor("FeedForwardToCnn", **_named(kind.shape))


def _permuting(axes: tuple[int, ...]) -> list[Json]:
    """Swaps of two axes each, since DL4J's backward pass repeats a permutation to undo it."""
    swaps, now = [], sorted(axes)
    for place, axis in enumerate(axes):
        if (other := now.index(axis)) != place:
            swap = sorted(axes)
            for order in (swap, now):
                order[place], order[other] = order[other], order[place]
            swaps.append(preprocessor("Permute", permutationIndices=swap))
    return swaps


def _check_rows(rows: Rows) -> None:
    if rows != ONE_EACH:
        raise UnsupportedError(
            f"a reshape of rows that are {rows}, where DL4J's preprocessor counts on one for each "
            "example"
        )


def _check_masking(architecture: Architecture, node: Node) -> None:
    """`JoinFrames` zeroes masked vectors, which in DL4J each dense layer before it does."""
    layers = []
    while isinstance(node.given[0], nn.VectorInput) and node.sources[0] in architecture.nodes:
        node = architecture.nodes[node.sources[0]]
        layers.append(node.layer)
    if not layers or isinstance(layers[-1], nn.GlobalPool):
        return
    if not isinstance(layers[0], nn.Dense) or any(isinstance(x, nn.BatchNorm) for x in layers):
        raise UnsupportedError(
            "frames that DL4J masks at another place; join them right after the images"
        )
