"""Turning a custom layer into its ops, so that a file can hold it."""

import itertools
import warnings
from collections.abc import Sequence
from typing import Any

from samediff import ops
from samediff.config import to_json
from samediff.errors import UnsupportedError
from samediff.graph import SameDiff, SDVariable
from samediff.nn.architecture import Node
from samediff.nn.inputs import InputType, SequenceInput
from samediff.nn.layers.base import Context
from samediff.nn.layers.custom import LayerWithLoss
from samediff.nn.layers.stored import StoredLayer, StoredOutput, variant
from samediff.nn.settings import OWN_SETTINGS
from samediff.ops.table import Tensor

_MOST_MASKS = 4


def stored(node: Node, dtype: str) -> StoredLayer | None:
    """The layer as its ops. If it cannot be traced, warn; then only its class can run it."""
    if isinstance(layer := node.layer, StoredLayer):
        return layer
    try:
        settings, unsaved = to_json(layer), ""
    except UnsupportedError as error:
        settings, unsaved = None, f" {error}"
    tracer = _Tracer(node, dtype)
    failures = [*filter(None, map(tracer.trace, (False, True)))]
    if failures:
        problem = untraceable(node, "be stored as ops", failures[0])
        if settings is None:
            raise UnsupportedError(problem + unsaved) from failures[0]
        warnings.warn(f"{problem} Until then, loading the file needs its class.", stacklevel=1)
        return None
    fields: dict[str, Any] = {
        "name": layer.name,
        "class_name": type(layer).__name__,
        "settings": settings,
        "params": node.params,
        "output": node.output_type,
        "document": tracer.sd.__getstate__(),
        **{name: getattr(layer, name, None) for name in OWN_SETTINGS},
    }
    if isinstance(layer, LayerWithLoss):
        return StoredOutput(**fields, gives_probabilities=bool(layer.classifies))
    return StoredLayer(**fields)


def untraceable(node: Node, purpose: str, error: Exception) -> str:
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    return f"{node.title} cannot {purpose} ({cause}). Write it in samediff.ops and operators alone."


def placeholder(sd: SameDiff, name: str, kind: InputType) -> SDVariable:
    return sd.placeholder(name, (None, *kind.shape))


def mask_placeholder(sd: SameDiff, name: str, kind: InputType) -> SDVariable:
    """A mask of examples may be a vector or, as in DL4J, a column."""
    return sd.placeholder(name, (None, kind.steps) if isinstance(kind, SequenceInput) else None)


class _Tracer:
    """Builds the graph that `StoredLayer` describes."""

    def __init__(self, node: Node, dtype: str) -> None:
        self.node, self.sd = node, SameDiff(seed=0, dtype=dtype)
        sd = self.sd
        sd._graph.like_arrays = True
        self.inputs = [placeholder(sd, f"input/{n}", kind) for n, kind in enumerate(node.taken)]
        self.masks = [
            mask_placeholder(sd, f"mask/{n}", kind) if isinstance(kind, SequenceInput) else None
            for n, kind in enumerate(node.taken)
        ]
        params = node.params
        arrays = {
            name: sd.placeholder(f"param/{name}", p.computed_shape) for name, p in params.items()
        }
        self.params = {name: x for name, x in arrays.items() if params[name].trainable}
        self.state = {name: x for name, x in arrays.items() if not params[name].trainable}
        self.key = sd.placeholder("key", (2,), "uint32")
        self.labels = placeholder(sd, "labels", node.output_type)

    def trace(self, training: bool) -> Exception | None:
        """Add each variant. A layer may refuse some masks, so return an error only if all fail."""
        options = [(None,) if mask is None else (None, mask) for mask in self.masks]
        variants = list(itertools.islice(itertools.product(*options), 2**_MOST_MASKS + 1))
        if len(variants) > 2**_MOST_MASKS:
            variants = [variants[0], tuple(self.masks)]
        errors = []
        for masks in variants:
            try:
                with self.sd._graph.all_or_nothing():
                    self._variant(training, masks)
            except Exception as error:  # It is the user's code, run on what it may not expect.
                errors.append(error)
        return errors[0] if len(errors) == len(variants) else None

    def _variant(self, training: bool, masks: Sequence[Tensor]) -> None:
        layer, changes = self.node.layer, dict[str, Tensor]()

        def context() -> Context:
            return Context(tuple(masks), self.state, self.key if training else None, changes)

        with self.sd.name_scope(variant(training, masks)):
            results = {"output": layer.forward(self.params, *self.inputs, ctx=context())}
            results |= {f"state/{name}": value for name, value in changes.items()}
            if isinstance(layer, LayerWithLoss):
                x = self.inputs[0]
                changes.clear()
                results["losses"] = layer.losses(self.params, x, self.labels, ctx=context())
                results |= {f"scored/{name}": value for name, value in changes.items()}
            if not training and isinstance(self.node.output_type, SequenceInput):
                results["mask"] = layer.output_mask(*masks)
            for name, result in results.items():
                if isinstance(result, SDVariable):
                    ops.base.identity(result).rename(name)
                elif result is not None:
                    self.sd.constant(name, result)
