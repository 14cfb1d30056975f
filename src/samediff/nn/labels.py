"""Checking the labels of one output layer, and bringing them to one of two forms."""

from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import DataError, ShapeError
from samediff.nn.architecture import Node
from samediff.nn.inputs import InputType, SequenceInput, channels, extents, is_channels_last
from samediff.nn.layers.custom import LayerWithLoss
from samediff.nn.layers.output import Head, Scored
from samediff.nn.layers.yolo import Yolo2Output, check_boxes

INDEX = np.dtype(np.int32)

_UNITS = {1: "example", 2: "step", 3: "pixel", 4: "voxel"}


def labels_type(node: Node) -> InputType:
    """The type of an output layer's labels, which is mostly that of its output."""
    layer, output = node.layer, node.output_type
    return layer._labels_type(output) if isinstance(layer, Head) else output


def needs_labels(node: Node) -> bool:
    """Whether the layer's loss reads its labels."""
    return not isinstance(node.layer, Head) or node.layer._is_supervised


def check_labels(node: Node, labels: Array, mask: Array | None) -> tuple[Array, Array | None]:
    """Return labels of `labels_type`, or class indices of type `INDEX`; and their mask.

    The mask has an entry for each example, or for each step, pixel or voxel, or else the shape of
    the output. Labels where it is 0 may hold anything.
    """
    layer, kind, n_out = node.layer, labels_type(node), channels(node.output_type)
    assert isinstance(layer, LayerWithLoss)
    places = (len(labels), *extents(kind))
    axis = -1 if is_channels_last(kind) else 1
    if mask is not None:
        mask = _check_labels_mask(node, mask, len(labels), axis)
    if not needs_labels(node):
        return np.zeros((len(labels), 1)), mask

    given = labels.shape
    if given == places:
        labels = np.expand_dims(labels, axis)
    last = np.moveaxis(labels, axis, -1) if labels.ndim > 1 else labels
    width = last.shape[-1] if last.shape[:-1] == places else None
    shown = np.moveaxis(mask, axis, -1) if mask is not None and mask.ndim > len(places) else mask
    if width == 1 != n_out and layer.classifies:
        # Under a mask of single outputs, an index counts if any of them does.
        indices = _shown(last[..., 0], None if shown is None else _any_output(shown, len(places)))
        _check_range(node, indices, n_out)
        return indices.astype(INDEX), mask
    if width == channels(kind):
        _check_values(node, last, shown)
        return labels.astype(np.int64) if labels.dtype == INDEX else labels, mask

    indices_too = f", or class indices of shape {places}" if layer.classifies else ""
    fix = "Give the labels and the layer the same number of outputs and steps."
    if kind != node.output_type:
        fix = f"Unlike its outputs, its labels have a width of {channels(kind)}."
    raise ShapeError(
        f"{node.title} expected labels of shape {(len(labels), *kind.shape)}{indices_too}, but got "
        f"{given}. {fix}"
    )


def check_mask(mask: Array, shape: tuple[int | None, ...], owner: str) -> Array:
    """Return `mask` with an entry, 0 or 1, for each example or each step."""
    if len(shape) == 1 and mask.shape[1:] == (1,):
        mask = mask[:, 0]
    if mask.shape != shape:
        raise ShapeError(
            f"{owner} expected a mask of shape {shape}, but got {mask.shape}. "
            f"Give it one entry for each {_UNITS[len(shape)]}."
        )
    _check_flags(mask, owner)
    return mask


def _check_flags(mask: Array, owner: str) -> None:
    # DL4J also scales the activations by a mask, so other values would not be plain weights.
    if (bad := (mask != 0) & (mask != 1)).any():
        raise DataError(
            f"{owner} expected a mask of 0 and 1, but example {np.argwhere(bad)[0, 0]} has "
            f"{mask[bad][0]}. Use 1 for what counts and 0 for the rest."
        )


def _check_labels_mask(node: Node, mask: Array, examples: int, axis: int) -> Array:
    """A mask with the axes of the output may have size 1 on any but the first."""
    kind = node.output_type
    finest = node.layer._finest_mask() if isinstance(node.layer, Head) else "example"
    of_examples = finest == "example" or mask.shape in ((examples,), (examples, 1))
    by_place = isinstance(kind, SequenceInput) or not of_examples
    places: Any = (examples, *extents(kind)) if by_place else (examples,)
    whole: Any = (examples, *kind.shape)
    sizes = zip(mask.shape[1:], kind.shape, strict=False)
    if mask.ndim == len(whole) and len(mask) == examples and all(n in (1, m) for n, m in sizes):
        if mask.shape[axis] > 1:
            if finest != "output":
                raise ShapeError(
                    f"{node.title} cannot leave single outputs out of its loss, but got a mask of "
                    f"shape {mask.shape}. Give it one of shape {places}."
                )
            _check_flags(mask, node.title)
            return np.broadcast_to(mask, whole)
        if by_place:
            mask = np.broadcast_to(mask.squeeze(axis), places)
    return check_mask(mask, places, node.title)


def _any_output(mask: Array, place_axes: int) -> Array:
    return np.asarray(mask.any(axis=-1)) if mask.ndim > place_axes else mask


def _shown(labels: Array, mask: Array | None) -> Array:
    """The labels with 0 where they are masked. The mask has their first axes."""
    if mask is None:
        return labels
    return np.where(mask[(..., *[None] * (labels.ndim - mask.ndim))], labels, 0)


def _check_values(node: Node, labels: Array, mask: Array | None) -> None:
    layer = node.layer
    signed = isinstance(layer, Scored) and layer._loss._has_signed_labels()
    if isinstance(layer, LayerWithLoss) and layer.classifies and not signed:
        _check_range(node, _shown(labels, mask), None)
    if isinstance(layer, Yolo2Output):
        check_boxes(_shown(labels, mask), node.title)


def _check_range(node: Node, labels: Array, classes: int | None) -> None:
    """Check class indices or, without `classes`, probabilities."""
    top = 1 if classes is None else classes - 1
    good = (labels >= 0) & (labels <= top)
    if classes is not None and labels.dtype.kind == "f":
        good &= labels == np.floor(labels)
    if good.all():
        return
    place = tuple(np.argwhere(~good)[0])
    if classes is None:
        expected, fix = "labels from 0 to 1", 'Pass one-hot labels; for regression, use loss="mse".'
    else:
        expected = f"class indices from 0 to {top}"
        fix = "Number the classes from 0, and give the layer an output for each."
    raise DataError(
        f"{node.title} expected {expected}, but example {place[0]} has {labels[place]:g}. {fix}"
    )
