"""Checking the labels of one output layer, and bringing them to one of two forms."""

import numpy as np

from samediff.arrays import Array
from samediff.errors import DataError, ShapeError
from samediff.nn.architecture import Node
from samediff.nn.inputs import SequenceInput, channels, is_channels_last
from samediff.nn.layers.custom import LayerWithLoss

INDEX = np.dtype(np.int32)


def check_labels(node: Node, labels: Array, mask: Array | None) -> tuple[Array, Array | None]:
    """Return labels shaped like the output, or class indices of type `INDEX`; and their mask.

    A mask has an entry for each example or each step. Labels where it is 0 may hold anything.
    """
    layer, kind, n_out = node.layer, node.output_type, channels(node.output_type)
    assert isinstance(layer, LayerWithLoss)
    places = (len(labels), kind.steps) if isinstance(kind, SequenceInput) else (len(labels),)
    axis = -1 if is_channels_last(kind) else 1
    if mask is not None:
        mask = check_mask(mask, places, node.title)

    given = labels.shape
    if given == places:
        labels = labels[..., None] if axis == -1 else labels[:, None]
    per_place = labels.shape[:-1] if axis == -1 else (len(labels), *labels.shape[2:])
    width = labels.shape[axis] if labels.ndim > 1 and per_place == places else None

    if width == n_out or labels.shape[1:] == kind.shape:
        if layer.classifies:
            _check_range(node, np.moveaxis(labels, 1, -1) if axis == 1 else labels, mask, None)
        return labels.astype(np.int64) if labels.dtype == INDEX else labels, mask
    if width == 1 and layer.classifies:
        indices = labels.squeeze(axis)
        _check_range(node, indices, mask, n_out)
        return (indices if mask is None else np.where(mask, indices, 0)).astype(INDEX), mask

    indices_too = f", or class indices of shape {places}" if layer.classifies else ""
    raise ShapeError(
        f"{node.title} expected labels of shape {(len(labels), *kind.shape)}{indices_too}, but got "
        f"{given}. Give the labels and the layer the same number of outputs and steps."
    )


def check_mask(mask: Array, shape: tuple[int | None, ...], owner: str) -> Array:
    """Return `mask` with an entry, 0 or 1, for each example or each step."""
    if len(shape) == 1 and mask.shape[1:] == (1,):
        mask = mask[:, 0]
    if mask.shape != shape:
        raise ShapeError(
            f"{owner} expected a mask of shape {shape}, but got {mask.shape}. "
            f"Give it one entry for each {'example' if len(shape) == 1 else 'step'}."
        )
    # DL4J also scales the activations by a mask, so other values would not be plain weights.
    if (bad := (mask != 0) & (mask != 1)).any():
        raise DataError(
            f"{owner} expected a mask of 0 and 1, but example {np.argwhere(bad)[0, 0]} has "
            f"{mask[bad][0]}. Use 1 for what counts and 0 for the rest."
        )
    return mask


def _check_range(node: Node, labels: Array, mask: Array | None, classes: int | None) -> None:
    """Check class indices or, without `classes`, probabilities with the classes last."""
    top = 1 if classes is None else classes - 1
    good = (labels >= 0) & (labels <= top)
    if classes is not None and labels.dtype.kind == "f":
        good &= labels == np.floor(labels)
    if mask is not None:
        good[mask == 0] = True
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
