"""Computing a network's outputs, with little work on the host for a small batch."""

import dataclasses
from typing import Any

import numpy as np

from samediff import kernels
from samediff.arrays import Array
from samediff.nn import padding
from samediff.nn.architecture import Architecture
from samediff.nn.checks import Checked, Checker
from samediff.nn.forward import Batch, outputs
from samediff.train.trainer import Trainer

_MOST_REMEMBERED = 256


class Runner:
    """It remembers which arrays went into the network as they came, and checks less next time."""

    def __init__(self, architecture: Architecture, checker: Checker, trainer: Trainer) -> None:
        self._architecture, self._checker, self._trainer = architecture, checker, trainer
        widened = trainer.objective.widened
        self._outputs = kernels.Prediction(
            lambda values, batch: outputs(architecture, widened(values), batch),
            by_example=padding.keeps_examples_apart(architecture.nodes),
        )
        self.lengthen = padding.Lengthener(architecture)
        self._no_masks = (None,) * len(architecture.inputs)
        self._ready: set[tuple[Any, ...]] = set()

    def run(self, checked: Checked) -> list[Array]:
        """Compute the outputs, in groups of examples whose shapes are few and not too large."""
        kinds = [checked.nodes[name].output_type for name in self._architecture.outputs]
        unlabelled = dataclasses.replace(checked, batch=Batch(*checked.batch[:2]))
        examples, parts = len(checked.batch.features[0]), []
        for rows, wanted in padding.row_groups(checked.nodes, examples):
            batch = unlabelled.take(rows, copy=False)
            longer = self.lengthen(batch)
            kind = _signature(longer.features), _signature(longer.features_masks)
            found = [
                np.asarray(y)[:wanted] for y in self._trainer.call(self._outputs, longer, kind)
            ]
            parts.append(found if longer is batch else padding.shortened(found, kinds))
            is_whole = isinstance(rows, slice) and len(batch.features[0]) == examples
            if is_whole and longer is batch and len(self._ready) < _MOST_REMEMBERED:
                self._ready.add(kind)
        dtype = self._architecture.dtype
        return [np.concatenate(y).astype(dtype, copy=False) for y in zip(*parts, strict=True)]

    def shortcut(self, features: tuple[Any, ...], mask: Any) -> list[Array] | None:
        """The outputs, if such features and such a mask have needed no change before; else None."""
        if mask is not None and type(mask) is not np.ndarray:
            return None
        masks = self._no_masks if mask is None else (mask,)
        if (kind := (_signature(features), _signature(masks))) not in self._ready:
            return None
        if mask is not None:
            self._checker.check_masks(features, masks)
        self._checker.check_ids(features, masks)
        found = self._trainer.call(self._outputs, Batch(features, masks), kind)
        return [np.array(y, self._architecture.dtype) for y in found]


def _signature(arrays: tuple[Any, ...]) -> tuple[Any, ...]:
    """Anything else than a plain array gives None."""
    return tuple([(x.shape, x.dtype) if type(x) is np.ndarray else None for x in arrays])
