"""Checking data against a network, on the host and before anything compiles."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from samediff import kernels
from samediff.arrays import Array
from samediff.data.dataset import DataSet, each
from samediff.errors import ConfigError, DataError, ShapeError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.forward import Batch, output_masks
from samediff.nn.ids import find_ids, id_network
from samediff.nn.inputs import (
    ImageInput,
    InputType,
    SequenceInput,
    fits,
    flat_size,
    is_channels_last,
    with_shape,
)
from samediff.nn.labels import INDEX, check_labels, check_mask, needs_labels
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.custom import LayerWithLoss
from samediff.nn.layers.embedding import Lookup
from samediff.nn.layers.global_pool import GlobalPool
from samediff.nn.layers.output import RnnLossLayer
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.rows import check_scored


@dataclass(slots=True)
class Checked:
    """Data that fits a network, still in the caller's arrays."""

    batch: Batch
    nodes: Mapping[str, Node]
    """The layers, with the sizes that this data gives them."""
    dtype: str

    def take(self, rows: Array | slice, *, copy: bool = True) -> Batch:
        """Some examples, in the types that the network computes in.

        Only who waits for the results can do without a `copy`.
        """
        features, features_masks, labels, labels_masks = self.batch[:4]
        dtype, copy = self.dtype, copy and isinstance(rows, slice)
        return Batch(
            tuple([_take(x, rows, dtype, copy) for x in features]),
            tuple([_take(x, rows, dtype, copy) for x in features_masks]),
            tuple([_take(x, rows, INDEX if x.dtype == INDEX else dtype, copy) for x in labels]),
            tuple([_take(x, rows, dtype, copy) for x in labels_masks]),
        )


def _take(x: Array | None, rows: Array | slice, dtype: Any, copy: bool) -> Array | None:
    if x is None:
        return None
    some = x[rows]
    if copy and some.dtype == dtype and kernels.is_large(some):  # Else JAX would need another.
        return kernels.aligned_copy(some)
    return some.astype(dtype, "C", subok=False, copy=copy)


class Checker:
    """Checks data for one architecture, and remembers the shapes that passed."""

    def __init__(self, architecture: Architecture) -> None:
        self._architecture = architecture
        self._infer = lru_cache(maxsize=256)(self._infer_anew)
        self._follow = lru_cache(maxsize=256)(
            lambda kinds: architecture.infer(dict(zip(architecture.inputs, kinds, strict=True)))
        )
        layers = ((node, unwrapped(node.layer)) for node in architecture.nodes.values())
        self._lookups = [(node, layer) for node, layer in layers if isinstance(layer, Lookup)]
        self._id_networks = {n.name: id_network(architecture, n) for n, _ in self._lookups}

    def features(self, data: DataSet) -> Checked:
        """Check the features and their masks."""
        inputs = self._architecture.inputs
        features = _one_each(data.features, "features", "input", inputs)
        types, nodes = self._infer(tuple([x.shape[1:] for x in features]))
        features = [
            x.reshape(len(x), *shape) for x, (_, shape) in zip(features, types, strict=True)
        ]
        masks: list[Any] = [None] * len(inputs)
        if data.features_mask is not None:
            masks = _one_each(data.features_mask, "features masks", "input", inputs)
            masks = self.check_masks(features, masks)
        self.check_ids(features, masks)
        return Checked(Batch(tuple(features), tuple(masks)), nodes, self._architecture.arithmetic)

    def check_masks(self, features: Sequence[Array], masks: Sequence[Array | None]) -> list[Any]:
        """The masks, checked, of features whose shapes have passed."""
        types, _ = self._infer(tuple([x.shape[1:] for x in features]))
        kinds = (kind for kind, _ in types)
        checked = list(map(_features_mask, self._architecture.inputs, kinds, masks))
        self._show_masks_to_layers(checked)
        return checked

    def check_ids(self, features: Sequence[Array], masks: Sequence[Array | None]) -> None:
        """Check the ids of each embedding, in features whose shapes have passed."""
        for node, lookup in self._lookups:
            pairs = zip(features, masks, strict=True)
            given = dict(zip(self._architecture.inputs, pairs, strict=True))
            lookup._check_ids(*find_ids(node, self._id_networks[node.name], given), node.title)

    def labelled(self, data: DataSet) -> Checked:
        """Check the features, the labels and their masks."""
        checked, outputs = self.features(data), self._architecture.outputs
        nodes = [checked.nodes[name] for name in outputs]
        for node in nodes:
            if not isinstance(node.layer, LayerWithLoss):
                raise ConfigError(
                    f"{node.title} is an output of the network but has no loss, so labels cannot "
                    "be scored. End it with nn.Output, nn.RnnOutput or an nn.LayerWithLoss."
                )
            check_scored(node.rows, node.title)
        if data.labels is None and any(map(needs_labels, nodes)):
            raise DataError("The DataSet has no labels. Write DataSet(features, labels).")
        if not len(data):
            raise DataError("The data has no examples. Pass at least one.")
        unread = [checked.batch.features[0]] * len(outputs)
        labels = _one_each(
            unread if data.labels is None else data.labels, "labels", "output", outputs
        )
        masks: list[Any] = [None] * len(outputs)
        if data.labels_mask is not None:
            masks = _one_each(data.labels_mask, "labels masks", "output", outputs)
        if data.features_mask is not None:
            for node, mask in zip(nodes, masks, strict=True):
                _warn_of_scored_padding(node, checked.batch.features_masks, mask)
        good_labels, good_masks = zip(*map(check_labels, nodes, labels, masks), strict=True)
        checked.batch = Batch(*checked.batch[:2], good_labels, good_masks)
        return checked

    def nodes_for(self, batch: Batch) -> Mapping[str, Node]:
        """The layers, with the sizes that a part of some checked data gives them."""
        pairs = zip(self._architecture.inputs.items(), batch.features, strict=True)
        return self._follow(tuple(with_shape(kind, x.shape[1:]) for (_, kind), x in pairs))

    def _infer_anew(
        self, shapes: tuple[tuple[int, ...], ...]
    ) -> tuple[list[tuple[InputType, tuple[Any, ...]]], Mapping[str, Node]]:
        inputs = self._architecture.inputs
        ids = {node.sources[0] for node, _ in self._lookups}
        types = {
            name: _input_type(name, kind, _with_id_axis(kind, shape) if name in ids else shape)
            for (name, kind), shape in zip(inputs.items(), shapes, strict=True)
        }
        return [(kind, kind.shape) for kind in types.values()], self._architecture.infer(types)

    def _show_masks_to_layers(self, masks: list[Array | None]) -> None:
        found = output_masks(self._architecture, tuple(m if m is None else m * 1 for m in masks))
        for node in self._architecture.nodes.values():
            if (mask := found[node.sources[0]]) is not None and isinstance(node.layer, Builtin):
                node.layer._check_mask(mask, node.title)
            if mask is not None and isinstance(node.given[0], ImageInput):
                _check_keeps_images(node)


def _warn_of_scored_padding(node: Node, features_masks: tuple[Any, ...], labels_mask: Any) -> None:
    if labels_mask is not None or not isinstance(node.output_type, SequenceInput):
        return
    if isinstance(node.layer, RnnLossLayer):  # It goes by the features mask.
        return
    if any(mask is not None and not mask.all() for mask in features_masks):
        warnings.warn(
            f"{node.title} got a features mask but no labels mask, so, as in DL4J, the padded "
            "steps count in the loss. Pass labels_mask too.",
            stacklevel=1,
        )


def _one_each(part: Any, what: str, owner: str, names: Any) -> list[Any]:
    arrays = each(part)
    if len(arrays) != len(names):
        raise ShapeError(
            f"Expected an array of {what} for each {owner} ({', '.join(map(repr, names))}), but "
            f"got {len(arrays)}. A list has an array for each {owner}; np.stack makes one array "
            "of a list of examples."
        )
    return arrays


def _with_id_axis(kind: InputType, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Ids may come without their axis of size 1."""
    if len(shape) != len(kind.shape) - 1:
        return shape
    return (*shape, 1) if is_channels_last(kind) else (1, *shape)


def _input_type(name: str, kind: InputType, shape: tuple[int, ...]) -> InputType:
    """The type of input `name` with every size known, given the shape of one example."""
    if fits(shape, kind):
        return with_shape(kind, shape)
    if isinstance(kind, ImageInput) and shape == (flat_size(kind),):
        return kind
    last = is_channels_last(kind)
    other_layout = (*shape[1:], *shape[:1]) if last else (*shape[-1:], *shape[:-1])
    with_one_channel = (*shape, 1) if last else (1, *shape)
    if fits(other_layout, kind):
        move = "1, -1" if last else "-1, 1"
        fix = f"Use np.moveaxis(x, {move}), or declare the input with channels_last={not last}."
    elif fits(with_one_channel, kind):
        fix = f"Add the axis of size 1 with x[{'..., None' if last else ':, None'}]."
    elif len(shape) == len(kind.shape) - 1:
        fix = "If this is one example, add the batch axis with x[None]."
    else:
        fix = "Reshape the data, or declare an input type that matches it."
    came = ", ".join(["batch", *map(str, shape)])
    raise ShapeError(f"Input {name!r} expected {kind}, but got ({came}). {fix}")


def _check_keeps_images(node: Node) -> None:
    if not isinstance(node.output_type, ImageInput) and not isinstance(node.layer, GlobalPool):
        raise DataError(
            f"{node.title} got images with a mask, which only a GlobalPool can use. Put one "
            "before it, or leave the mask out."
        )


def _image_mask(name: str, kind: ImageInput, mask: Array) -> Array:
    """The mask as `(batch, height, width)`, where a size of 1 stands for all."""
    channel = 3 if kind.channels_last else 1
    flat = mask.squeeze(channel) if mask.ndim == 4 and mask.shape[channel] == 1 else mask
    sizes = zip(flat.shape[1:], (kind.height, kind.width), strict=False)
    if flat.ndim != 3 or any(size not in (1, wanted) for size, wanted in sizes):
        raise ShapeError(
            f"Input {name!r} expected a mask of shape (batch, {kind.height}, {kind.width}), but "
            f"got {mask.shape}. Give it an entry for each pixel, or the size 1 for a whole axis."
        )
    return check_mask(flat, flat.shape, f"Input {name!r}")


def _features_mask(name: str, kind: InputType, mask: Array | None) -> Array | None:
    if mask is None:
        return None
    if isinstance(kind, ImageInput):
        return _image_mask(name, kind, mask)
    if not isinstance(kind, SequenceInput):
        raise ShapeError(
            f"A features mask marks time steps or pixels, but input {name!r} takes {kind}. "
            "To leave examples out of the loss, use labels_mask."
        )
    return check_mask(mask, (len(mask), kind.steps), f"Input {name!r}")
