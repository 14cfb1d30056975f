"""The native file: `model.json`, which describes a network or a graph, and safetensors."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from samediff.arrays import Array
from samediff.config import from_json, to_json
from samediff.errors import FormatError
from samediff.formats import (
    custom_layers,
    mapped_layers,
    metadata,
    normalizers,
    preprocessing,
    tensors,
)
from samediff.formats.archive import MAX_TEXT_BYTES, Archive, Entries, json_bytes
from samediff.graph import SameDiff
from samediff.graph.document import Document
from samediff.graph.intake import DTYPES
from samediff.nn.architecture import Architecture
from samediff.nn.flat import Slots, state_layout
from samediff.nn.layers.base import Builtin
from samediff.nn.params import Param
from samediff.nn.snapshot import Snapshot, blank_slots

VERSION = 1
MODEL = "model.json"
_ARRAYS = "arrays.safetensors"
_PARAMS = "params.safetensors"
_UPDATER = "updater.safetensors"
_UNDERWAY = "underway.safetensors"
_ATTACHMENT = "attachments/{}"
_MAX_UNDERWAY_BYTES = 1 << 36


def entries(saved: Snapshot | Document) -> Entries:
    """The content of the file."""
    head = {"format": "samediff", "version": VERSION}
    if isinstance(saved, Document):
        # One line for each value or node would be several times the size.
        model = json_bytes(head | {"graph": saved.data}, indent=None)
        return {MODEL: model, _ARRAYS: tensors.pack(saved.arrays)}
    network, extra = _network_to_json(saved.architecture)
    described = {
        "network": network,
        "iteration": saved.iteration,
        "epoch": saved.epoch,
        "seed": saved.seed,
        "normalizer": normalizers.to_json(saved.normalizer),
        "preprocessing": preprocessing.to_json(saved.preprocessing),
        **metadata.names_to_json(saved),
    }
    if saved.attachments:  # Their names are users' text, which need not suit a path.
        described["attachments"] = [*saved.attachments]
    attached = enumerate(saved.attachments.values())
    if saved.slots:
        layout = state_layout(saved.architecture)
        extra[_UPDATER] = tensors.pack({f"{k}/{slot}": saved.slots[k][slot] for k, slot in layout})
    else:  # Said outright, so that a file that has lost the entry is known to be damaged.
        described["updater_state"] = False
    return {
        MODEL: json_bytes(head | described),
        _PARAMS: tensors.pack(saved.values),
        **({_UNDERWAY: tensors.pack(saved.underway)} if saved.underway else {}),
        **extra,
        **{_ATTACHMENT.format(number): content for number, content in attached},
    }


def read(archive: Archive) -> Snapshot | SameDiff:
    """Read the file, checking every array against the layers."""
    with archive.reading(MODEL):
        model = archive.json(MODEL)
        if model.get("format") != "samediff":
            raise FormatError("expected a samediff model, but it is some other program's")
        metadata.check_version(model, VERSION)
        if "graph" in model:
            return SameDiff._from(tensors.read_document(archive, _ARRAYS, model["graph"]))
        architecture = _network_from_json(archive, model["network"])
        names = [*map(str, model.get("attachments", ()))]
        attached = archive.read_all([*map(_ATTACHMENT.format, range(len(names)))])
        described = Snapshot(
            architecture,
            values={},
            slots={},
            seed=model["seed"],
            iteration=model["iteration"],
            epoch=model["epoch"],
            normalizer=normalizers.from_json(model["normalizer"]),
            preprocessing=preprocessing.from_json(model.get("preprocessing"), architecture),
            attachments=dict(zip(names, attached.values(), strict=True)),
            **metadata.names_from_json(model, architecture),
        )
    values = _unpack(archive, _PARAMS, architecture.params, architecture.dtype)
    if model.get("updater_state") is False:
        slots = blank_slots(architecture, values)
    else:
        slots = _slots(archive, architecture)
    return dataclasses.replace(described, values=values, slots=slots, underway=_underway(archive))


def _slots(archive: Archive, architecture: Architecture) -> Slots:
    layout = list(state_layout(architecture))
    wanted = {f"{key}/{slot}": architecture.params[key] for key, slot in layout}
    state = _unpack(archive, _UPDATER, wanted, architecture.dtype)
    slots: dict[str, dict[str, Array]] = {key: {} for key in architecture.rules}
    for key, slot in layout:
        slots[key][slot] = state[f"{key}/{slot}"]
    return slots


def _underway(archive: Archive) -> Mapping[str, Array]:
    if _UNDERWAY not in archive.names:
        return {}
    with archive.reading(_UNDERWAY):
        arrays = safetensors.load(archive.read(_UNDERWAY, _MAX_UNDERWAY_BYTES))
        for name, x in arrays.items():
            counts = {"epoch_start": x.shape == (2,), "exact_lengths": x.ndim == 2}
            if not counts.get(name, True) or x.dtype.kind != ("i" if name in counts else "f"):
                raise FormatError(f"its {name!r} is {x.dtype} {x.shape}")
        return arrays


def _network_to_json(architecture: Architecture) -> tuple[Any, dict[str, bytes]]:
    """Names are users' text, so they are values here and never keys. Custom layers add entries."""
    layers, extra = [], dict[str, bytes]()
    for number, (name, node) in enumerate(architecture.nodes.items()):
        if isinstance(node.layer, Builtin):
            keys = {"layer": to_json(node.layer)}
        else:
            inner, around = mapped_layers.split(node)
            keys, more = custom_layers.write(inner, number, architecture.arithmetic)
            keys, extra = keys | around, extra | more
        links = {"reads": node.sources, "expects": architecture.expected.get(name)}
        layers.append({"name": name, **keys, **to_json(links)})
    network = {
        "chain": architecture.chain,
        "dtype": architecture.dtype,
        "defaults": architecture.defaults,
        "inputs": [{"name": name, "type": kind} for name, kind in architecture.inputs.items()],
        "outputs": architecture.outputs,
    }
    return to_json(network) | {"layers": layers}, extra


def _network_from_json(archive: Archive, data: Any) -> Architecture:
    # All that has no ops to fall back on is built at once, so that one error lists what is missing.
    entries = [e | {"layer": None, "traced": None} if "traced" in e else e for e in data["layers"]]
    network = from_json(data | {"layers": entries})
    for number, entry in enumerate(data["layers"]):
        if "traced" in entry:
            network["layers"][number]["layer"] = custom_layers.read(archive, entry, number)
    layers = {entry["name"]: entry for entry in network["layers"]}
    return Architecture(
        inputs={entry["name"]: entry["type"] for entry in network["inputs"]},
        layers={name: mapped_layers.join(entry) for name, entry in layers.items()},
        sources={name: entry["reads"] for name, entry in layers.items()},
        outputs=network["outputs"],
        defaults=network["defaults"],
        dtype=network["dtype"],
        chain=network["chain"],
        order=tuple(layers),
        expected={name: entry["expects"] for name, entry in layers.items() if entry["expects"]},
    )


def _unpack(
    archive: Archive, entry: str, wanted: Mapping[str, Param], dtype: str
) -> Mapping[str, Array]:
    with archive.reading(entry):
        size = sum(param.size for param in wanted.values()) * np.dtype(dtype).itemsize
        arrays = safetensors.load(archive.read(entry, size + MAX_TEXT_BYTES))
        arrays = {name: tensors.unpacked(x, DTYPES[dtype]) for name, x in arrays.items()}
        for name in dict.fromkeys([*wanted, *arrays]):
            expected = f"{dtype} {wanted[name].shape}" if name in wanted else "absent"
            found = f"{arrays[name].dtype} {arrays[name].shape}" if name in arrays else "absent"
            if found != expected:
                raise FormatError(f"expected {name!r} to be {expected}, but it is {found}")
        return arrays
