"""Making a new network of a trained one."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from samediff.config import is_whole
from samediff.data.preprocessing import Encoder
from samediff.errors import ConfigError, choices
from samediff.nn.architecture import Architecture
from samediff.nn.chain import chained
from samediff.nn.inputs import channels
from samediff.nn.layers.base import Layer
from samediff.nn.layers.custom import LayerWithLoss
from samediff.nn.layers.dropout import Dropout, Noise
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.order import ancestors
from samediff.nn.settings import OWN_SETTINGS, check_names, nested, refuse_updaters, with_own
from samediff.nn.snapshot import Snapshot, first_values, fresh_slots
from samediff.train.step import seed_or_random


@dataclass(frozen=True)
class Edits:
    """The arguments of `ComputationGraph.transfer`, as they came."""

    freeze: Any
    remove: Any
    replace: Any
    resize: Any
    add: Any
    rewire: Any
    inputs: Any
    outputs: Any


def transferred(
    old: Snapshot, edits: Edits, seed: int | None, settings: dict[str, Any]
) -> Snapshot:
    """The edited network, with a fresh updater and counters."""
    check_names(settings, "transfer", "dropout", *(field.name for field in fields(Edits)))
    draft = _Draft(old.architecture)
    draft.tune(settings)
    draft.edit(edits)
    new, origins = draft.architecture()
    if new.defaults.solver:
        refuse_updaters(settings, *(vars(unwrapped(draft.layers[name])) for name in draft.new))

    rng = np.random.default_rng([seed := old.seed if seed is None else seed_or_random(seed), 2])
    values: dict[str, Any] = {}
    for name, node in new.nodes.items():
        before = old.architecture.nodes[origins[name]] if name in origins else None
        if before and _shapes(before.params) == _shapes(node.params):
            values |= {node.key(param): old.values[before.key(param)] for param in node.params}
            continue
        values |= {key: x.astype(new.dtype) for key, x in first_values(node, rng).items()}
        if node.frozen and node.params:
            warnings.warn(
                f"{node.title} is frozen, but its parameters are new and random. "
                "To train it, freeze only up to the layer before.",
                stacklevel=3,
            )

    for name, layer in draft.layers.items():
        brought = name in draft.new and not isinstance(
            old.architecture.layers.get(name), LayerWithLoss
        )
        if brought and isinstance(layer, LayerWithLoss) and name not in draft.outputs:
            warnings.warn(
                f"The new {type(layer).__name__} {name!r} is not an output, so its loss does not "
                "count, and any later layer gets its activated values. Use nn.Dense there, or make "
                "it the output and `remove` what follows it.",
                stacklevel=3,
            )

    same_inputs = new.inputs == old.architecture.inputs
    same_outputs = (
        tuple(draft.outputs) == old.architecture.outputs
        and not draft.new & {*draft.outputs}
        and _widths(new) == _widths(old.architecture)
    )
    normalizer = old.normalizer
    if not same_inputs or (not same_outputs and normalizer and normalizer._scales_labels):
        normalizer = None
    preprocessing = old.preprocessing if same_inputs else None
    if isinstance(preprocessing, Encoder) and not same_outputs:
        preprocessing = preprocessing._unlabelled()
    return Snapshot(
        new,
        values,
        fresh_slots(new, values),
        seed,
        normalizer=normalizer,
        class_names=old.class_names if same_outputs else None,
        feature_names=old.feature_names if same_inputs else None,
        label_name=old.label_name if same_outputs else None,
        preprocessing=preprocessing,
    )


def _widths(architecture: Architecture) -> list[int | None]:
    return [channels(architecture.nodes[name].output_type) for name in architecture.outputs]


def _shapes(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: param.shape for name, param in params.items()}


class _Draft:
    """An architecture under change. A chain's layers keep their old names until the end."""

    def __init__(self, old: Architecture) -> None:
        self.old, self.defaults = old, old.defaults
        self.inputs, self.outputs = dict(old.inputs), [*old.outputs]
        self.layers = {name: old.layers[name] for name in old.order}
        self.sources = dict(old.sources)
        self.changed: set[str] = set()
        """The inputs and layers that are new, or are no longer what they were."""
        self.new: set[str] = set()
        self.renamed: dict[str, str] = {}

    def tune(self, settings: dict[str, Any]) -> None:
        own: dict[str, Any] = {name: None for name in settings if name in OWN_SETTINGS}
        self.defaults = replace(
            self.defaults, **{k: x for k, x in settings.items() if k != "dropout"}
        )
        if "dropout" in settings:
            off = settings["dropout"] in (None, 0, Dropout(rate=0))
            if not off and not isinstance(settings["dropout"], Noise):
                raise ConfigError(
                    "`dropout` of transfer must be None, 0 or a layer, but got "
                    f"{settings['dropout']!r}. Pass, for example, nn.Dropout(rate=0.5)."
                )
            own["dropout"] = None if off else settings["dropout"]
        for name, layer in self.layers.items():
            self.layers[name] = with_own(layer, **own)
            if "dropout" in own and isinstance(layer, Noise):
                dropout = own["dropout"] or Dropout(rate=0)
                self.layers[name] = replace(dropout, name=layer.name, frozen=layer.frozen)

    def edit(self, edits: Edits) -> None:
        if self.old.chain and (edits.rewire or edits.outputs is not None):
            raise ConfigError(
                "`rewire` and `outputs` are for a ComputationGraph. A MultiLayerNetwork's layers "
                "follow one another: use `remove` and `add`."
            )
        if self.old.chain and (other := _by_name(edits.inputs, "inputs").keys() - self.inputs):
            raise ConfigError(
                f"`inputs` names {other.pop()!r}, but a MultiLayerNetwork's one input is called "
                f"{next(iter(self.inputs))!r}. Use that name."
            )
        # All names mean the old network's layers, but for those that only `add` brings.
        frozen = [self._find(name, "freeze", later=edits.add) for name in _listed(edits.freeze)]
        gone = {self._find(name, "remove") for name in _listed(edits.remove)}
        for key, layer in _by_name(edits.replace, "replace").items():
            self._put(self._find(key, "replace"), layer)
        for key, size in _by_name(edits.resize, "resize").items():
            self._resize(self._find(key, "resize"), size)
        if both := sorted(gone & self.new):
            raise ConfigError(
                f"`remove` takes away {both[0]!r}, which is also replaced or resized. To put a new "
                "layer in its place, use `replace` alone."
            )
        self._remove(gone)
        self._add(edits.add)
        for key, sources in _by_name(edits.rewire, "rewire").items():
            self.sources[name := self._find(key, "rewire")] = _listed(sources)
            self.changed.add(name)
        for name, kind in _by_name(edits.inputs, "inputs").items():
            self.inputs[name] = kind
            self.changed.add(name)
        if edits.outputs is not None:
            self.outputs = [*_listed(edits.outputs)]
        if edits.freeze is not None:
            self._freeze(frozen)

    def _find(self, key: Any, argument: str, later: Any = None) -> str:
        """The layer with this name; in a chain, also with this index or label."""
        names = [*self.layers]
        if self.old.chain:
            numbered = [name for name in names if name.isdigit()]
            if is_whole(key, -len(numbered)) and key < len(numbered):
                return numbered[int(key)]
            labelled = (name for name in names if self.layers[name].name == key)
            key = next(labelled, key) if isinstance(key, str) and key not in names else key
        if isinstance(key, str) and (key in names or (isinstance(later, Mapping) and key in later)):
            return key
        raise ConfigError(f"`{argument}` names {key!r}, which is no layer. {choices(key, names)}")

    def _put(self, name: str, layer: Any) -> None:
        if not isinstance(layer, Layer):
            raise ConfigError(
                f"Layer {name!r} must be a layer, such as nn.Dense(10), but got {layer!r}."
            )
        self.layers[name] = layer
        self.new.add(name)
        self.changed.add(name)

    def _resize(self, name: str, size: Any) -> None:
        if not hasattr(inner := unwrapped(self.layers[name]), "n_out"):
            raise ConfigError(
                f"Layer {name!r} ({type(inner).__name__}) has no `n_out` to resize. Use `replace`."
            )
        self._put(name, with_own(self.layers[name], n_out=size))

    def _remove(self, gone: set[str]) -> None:
        for name in gone:
            del self.layers[name], self.sources[name]
        for name, sources in self.sources.items():
            if gone & {*sources}:
                self.sources[name] = tuple(source for source in sources if source not in gone)
                self.changed.add(name)

    def _add(self, added: Any) -> None:
        if self.old.chain:
            if isinstance(added, Mapping):
                raise ConfigError("`add` of a MultiLayerNetwork takes a list of layers, not names.")
            for number, layer in enumerate(_listed(added)):
                self._put(f"added {number}", layer)
            first = next(iter(self.inputs))
            named, links = chained(first, self.layers.values())
            old_names = dict(zip([first, *named], [first, *self.layers], strict=True))
            self.renamed = {old: new for new, old in old_names.items()}
            self.sources = {old_names[k]: tuple(old_names[x] for x in links[k]) for k in named}
            self.outputs = [*self.layers][-1:]
            return
        for name, entry in _by_name(added, "add").items():
            if name in self.layers:
                raise ConfigError(
                    f"`add` names {name!r}, which is taken. Use `replace`, or another name."
                )
            layer, *sources = _listed(entry) or (None,)
            self._put(name, layer)
            self.sources[name] = tuple(sources)
        self.outputs = [name for name in self.outputs if name in self.layers]

    def _freeze(self, last: list[str]) -> None:
        if gone := [name for name in last if name not in self.layers]:
            raise ConfigError(
                f"`freeze` names {gone[0]!r}, which `remove` takes away. Name another."
            )
        frozen = ancestors(self.sources, last)
        for name, layer in self.layers.items():
            if name in frozen:
                self.layers[name] = replace(layer, frozen=True)
            elif name not in self.new and any(x.frozen for x in nested(layer)):
                self.layers[name] = replace(with_own(layer, frozen=False), frozen=False)

    def architecture(self) -> tuple[Architecture, dict[str, str]]:
        """The result, and the old name of each of its layers that may keep its parameters."""
        if loose := [name for name in self.layers if not self.sources[name]]:
            raise ConfigError(
                f"Layer {loose[0]!r} has nothing left to read. Connect it with "
                f'rewire={{{loose[0]!r}: "source"}}, or remove it too.'
            )
        if not self.outputs:
            fix = "Keep or `add` a layer" if self.old.chain else "Name the new ones in `outputs`"
            raise ConfigError(f"`remove` takes away every output. {fix}.")
        read = {source for sources in self.sources.values() for source in sources}

        def now(name: str) -> str:
            return self.renamed.get(name, name)

        reshaped = set(self.changed)
        for name in self.old.order:
            if reshaped & {*self.sources.get(name, ())}:
                reshaped.add(name)
        new = Architecture(
            inputs={k: kind for k, kind in self.inputs.items() if k in read or k in self.changed},
            layers={now(name): layer for name, layer in self.layers.items()},
            sources={now(name): tuple(map(now, self.sources[name])) for name in self.layers},
            outputs=tuple(map(now, self.outputs)),
            defaults=self.defaults,
            dtype=self.old.dtype,
            chain=self.old.chain,
            order=()
            if self.changed or len(self.layers) != len(self.old.layers)
            else self.old.order,
            expected={
                now(name): sizes
                for name, sizes in self.old.expected.items()
                if name in self.layers and name not in reshaped
            },
        )
        return new, {now(name): name for name in self.layers if name not in self.new}


def _listed(value: Any) -> tuple[Any, ...]:
    return (
        tuple(value)
        if isinstance(value, list | tuple | set | range)
        else (value,) * (value is not None)
    )


def _by_name(value: Any, argument: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ConfigError(f"`{argument}` must be a dictionary by name, but got {value!r}.")
    return value or {}
