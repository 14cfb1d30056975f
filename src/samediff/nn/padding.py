"""Filling batches up to a few sizes, so that few shapes are compiled."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TypeGuard

import numpy as np

from samediff.arrays import Array
from samediff.errors import ConfigError, ShapeError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.forward import Batch
from samediff.nn.inputs import InputType, SequenceInput, flat_size, with_shape
from samediff.nn.layers.base import Builtin, Layer
from samediff.nn.layers.output import RnnLossLayer
from samediff.nn.layers.wrappers import Wrapper
from samediff.nn.pieces import along_time, steps_of, time_axis
from samediff.ops.table import Tensor

_EXACT_LENGTHS = 2
_SHORTEST = 16
_ACTIVATIONS_AT_A_TIME = 1 << 22
_CHEAP_ACTIVATIONS = 1 << 15


def bucket(steps: int) -> int:
    """The length that a sequence is padded to.

    >>> sorted({bucket(steps) for steps in range(1, 600)})
    [16, 32, 64, 128, 192, 256, 384, 512, 768]
    """
    power = max(_SHORTEST, _power_above(steps))
    return power * 3 // 4 if power > 128 and steps <= power * 3 // 4 else power


def _power_above(count: int) -> int:
    return 1 << (count - 1).bit_length()


class Lengthener:
    """Appends masked steps to sequences, if every layer says that this changes no result.

    The first lengths that it meets stay `exact`, so that data of a fixed length pays nothing.
    """

    def __init__(self, architecture: Architecture, exact: Iterable[Iterable[int]] = ()) -> None:
        self._architecture = architecture
        self.exact = [tuple(map(int, lengths)) for lengths in exact]
        sequences = [x for x in architecture.inputs.values() if isinstance(x, SequenceInput)]
        self.applies = (
            bool(sequences)
            and all(kind.steps is None for kind in sequences)
            and all(map(_allows_filler, architecture.nodes.values()))
        )
        self._outputs = lru_cache(maxsize=1024)(self._outputs_anew)

    def __call__(self, batch: Batch, steps: int | None = None) -> Batch:
        """The batch with its sequences padded to `steps`, or by default as is usual."""
        if not self.applies:
            return batch
        real = steps_of(self._architecture, batch)
        if steps is None and self._is_exact(tuple(real.values())):
            return batch
        inputs: list[InputType] = [
            replace(kind, steps=steps or bucket(real[name]))
            if isinstance(kind, SequenceInput)
            else kind
            for name, kind in self._types(batch).items()
        ]
        if (outputs := self._outputs(tuple(inputs))) is None:
            return batch
        dtype = self._architecture.arithmetic
        features, features_masks = _padded(batch.features, batch.features_masks, inputs, dtype)
        labels, labels_masks = _padded(batch.labels, batch.labels_masks, outputs, dtype)
        # With no mask of its own, an RnnLossLayer goes by that of its input, which has the filler.
        heads = [self._architecture.layers[name] for name in self._architecture.outputs]
        labels_masks = tuple(
            None if given is None and isinstance(head, RnnLossLayer) else mask
            for head, given, mask in zip(heads, batch.labels_masks, labels_masks, strict=False)
        )
        return Batch(features, features_masks, labels, labels_masks, *batch[4:])

    def _is_exact(self, lengths: tuple[int, ...]) -> bool:
        if lengths not in self.exact and len(self.exact) < _EXACT_LENGTHS:
            self.exact.append(lengths)
        return lengths in self.exact

    def _types(self, batch: Batch) -> dict[str, InputType]:
        pairs = zip(self._architecture.inputs.items(), batch.features, strict=True)
        return {name: with_shape(kind, x.shape[1:]) for (name, kind), x in pairs}

    def _outputs_anew(self, inputs: tuple[InputType, ...]) -> list[InputType] | None:
        architecture = self._architecture
        try:
            nodes = architecture.infer(dict(zip(architecture.inputs, inputs, strict=True)))
        except (ShapeError, ConfigError):  # Such as a merge with a sequence of a fixed length
            return None
        return [nodes[name].output_type for name in architecture.outputs]


def _allows_filler(node: Node) -> bool:
    if not any(isinstance(kind, SequenceInput) for kind in node.given):
        return _is_ours(node.layer)
    return _is_ours(node.layer) and node.layer._is_causal()


def _is_ours(layer: Layer) -> TypeGuard[Builtin]:
    """What a built-in layer says of itself need not hold for a subclass of the user's."""
    is_ours = isinstance(layer, Builtin) and type(layer).__module__.startswith("samediff.")
    return is_ours and (not isinstance(layer, Wrapper) or _is_ours(layer.layer))


def _padded(
    arrays: tuple[Tensor, ...], masks: tuple[Tensor, ...], kinds: list[InputType], dtype: str
) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
    def pad(x: Array, axis: int, kind: SequenceInput) -> Array:
        longer = np.zeros((*x.shape[:axis], kind.steps or 0, *x.shape[axis + 1 :]), x.dtype)
        longer[tuple(map(slice, x.shape))] = x
        return longer

    def mask_of(x: Array, mask: Array | None, kind: InputType) -> Array | None:
        if mask is not None or not isinstance(kind, SequenceInput):
            return mask
        return np.ones((len(x), x.shape[time_axis(x, kind)]), dtype)

    masks = tuple(map(mask_of, arrays, masks, kinds))
    return along_time(pad, arrays, kinds), along_time(pad, masks, kinds)


def shortened(outputs: Iterable[Array], kinds: list[InputType]) -> tuple[Array, ...]:
    """Cut outputs back to these types."""

    def cut(y: Array, axis: int, kind: SequenceInput) -> Array:
        return y[(*[slice(None)] * axis, slice(kind.steps))]

    return along_time(cut, tuple(outputs), kinds)


def keeps_examples_apart(nodes: Mapping[str, Node]) -> bool:
    """Whether each example's prediction is sure not to depend on the others."""
    layers = [node.layer for node in nodes.values()]
    return all(_is_ours(x) and not x._mixes_examples() for x in layers)


def row_groups(
    nodes: Mapping[str, Node], examples: int
) -> Iterator[tuple[Array | slice, int | None]]:
    """Which examples to predict at a time, and how many of each group's results are wanted.

    A group has a power of two of rows, so the last may repeat its last example. Layers that may
    mix examples get them all at once, as they came.
    """
    if not examples or not keeps_examples_apart(nodes):
        yield slice(None), None
        return
    largest = max(flat_size(node.output_type) or 1 for node in nodes.values())
    most = _power_above(max(1, _ACTIVATIONS_AT_A_TIME // largest) + 1) // 2
    start = 0
    while left := examples - start:
        size = min(_power_above(left), most)
        if (size - left) * largest > _CHEAP_ACTIVATIONS and 8 * (size - left) > left:
            size //= 2
        if size > left:
            yield np.minimum(np.arange(start, start + size), examples - 1), left
            return
        yield slice(start, start := start + size), size
