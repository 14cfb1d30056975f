"""Sequences in pieces, for truncated backpropagation through time and for stepping."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from samediff.arrays import Array
from samediff.errors import DataError, ShapeError, UnsupportedError
from samediff.nn.architecture import Architecture, Node
from samediff.nn.forward import Batch, output_masks
from samediff.nn.inputs import InputType, SequenceInput
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.global_pool import GlobalPool
from samediff.nn.layers.wrappers import LastTimeStep
from samediff.ops.table import Tensor

Memory = dict[str, dict[str, Tensor]]
"""By layer and name, what one step hands to the next."""


def fresh_memory(architecture: Architecture, examples: int, purpose: str) -> Memory:
    """The zeros from which sequences start."""
    memory = {}
    for name, node in architecture.nodes.items():
        try:
            widths = node.layer._memory(node.taken[0]) if isinstance(node.layer, Builtin) else {}
        except UnsupportedError as error:
            raise UnsupportedError(
                f"{node.title} cannot take a sequence in pieces, as {purpose} needs: {error}. "
                "Give the network whole sequences."
            ) from None
        if widths:
            dtype = architecture.arithmetic
            memory[name] = {key: np.zeros((examples, n), dtype) for key, n in widths.items()}
    return memory


def time_axis(x: Array, kind: SequenceInput) -> int:
    """The axis of steps in features, labels or a mask. Class indices have no other."""
    return 1 if x.ndim == 2 or kind.channels_last else 2


def along_time(
    change: Callable[[Array, int, SequenceInput], Array],
    arrays: tuple[Tensor, ...],
    kinds: list[InputType],
) -> tuple[Tensor, ...]:
    """Apply `change(array, axis, type)` to the arrays that belong to sequences."""
    return tuple(
        change(x, time_axis(x, kind), kind)
        if x is not None and isinstance(kind, SequenceInput)
        else x
        for x, kind in zip(arrays, kinds, strict=False)
    )


def has_sequences(architecture: Architecture) -> bool:
    """Whether any input takes sequences."""
    return any(isinstance(kind, SequenceInput) for kind in architecture.inputs.values())


def steps_of(architecture: Architecture, batch: Batch) -> dict[str, int]:
    """The length of each input that takes sequences."""
    pairs = zip(architecture.inputs.items(), batch.features, strict=True)
    return {
        k: x.shape[time_axis(x, kind)] for (k, kind), x in pairs if isinstance(kind, SequenceInput)
    }


def cut(architecture: Architecture, batch: Batch, length: int) -> Iterator[Batch]:
    """The pieces of a batch. What is no sequence goes with each piece, as in DL4J."""
    inputs = [*architecture.inputs.values()]
    outputs = [architecture.nodes[name].output_type for name in architecture.outputs]
    lengths = {*steps_of(architecture, batch).values()}
    for labels, kind in zip(batch.labels, outputs, strict=True):
        if isinstance(kind, SequenceInput):
            lengths.add(labels.shape[time_axis(labels, kind)])
    if len(lengths) != 1:
        raise ShapeError(
            f"`tbptt` cuts features and labels at the same steps, but their sequences have the "
            f"lengths {sorted(lengths)}. Give them one length, or set net.tbptt = None."
        )
    for start in range(0, lengths.pop(), length):

        def piece(x: Array, axis: int, _: InputType, start: int = start) -> Array:
            return np.ascontiguousarray(x[(*[slice(None)] * axis, slice(start, start + length))])

        yield Batch(
            along_time(piece, batch.features, inputs),
            along_time(piece, batch.features_masks, inputs),
            along_time(piece, batch.labels, outputs),
            along_time(piece, batch.labels_masks, outputs),
            continues=np.asarray(start > 0),
        )


def check_none_empty(architecture: Architecture, piece: Batch) -> None:
    """Raise if a layer would have to make a vector of a sequence with no step in this piece."""
    if all(mask is None or mask.any(axis=1).all() for mask in piece.features_masks):
        return
    masks = output_masks(architecture, piece.features_masks)
    for node in architecture.nodes.values():
        mask = masks[node.sources[0]]
        if mask is None or not _pools(node):
            continue
        if len(empty := np.flatnonzero(~np.asarray(mask).any(axis=1))):
            raise DataError(
                f"{node.title} makes a vector of each piece that `tbptt` cuts, but example "
                f"{empty[0]} of a batch is masked throughout one. Batch sequences that end in the "
                "same piece, or set net.tbptt = None."
            )


def _pools(node: Node) -> bool:
    """Whether the layer needs a real step in each sequence, to make one result of them."""
    pools = isinstance(node.layer, GlobalPool | LastTimeStep)
    return pools and isinstance(node.given[0], SequenceInput)


def check_lengths_kept(nodes: Mapping[str, Node], outputs: tuple[str, ...], steps: int) -> None:
    """Raise unless each output of sequences has a step for each of a piece's."""
    for node in (nodes[name] for name in outputs):
        if isinstance(kind := node.output_type, SequenceInput) and kind.steps != steps:
            raise ShapeError(
                f"{node.title} gives {kind.steps} steps for a piece of {steps}, so `tbptt` cannot "
                'cut its labels. Keep the length with padding="causal", or set net.tbptt = None.'
            )
