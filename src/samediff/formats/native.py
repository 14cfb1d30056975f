"""The native file: `model.json`, with the parameters and the updater state as safetensors."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from samediff.arrays import Array
from samediff.config import from_json, to_json
from samediff.errors import FormatError
from samediff.formats import metadata
from samediff.formats.archive import MAX_TEXT_BYTES, Archive, Entries, json_bytes
from samediff.nn.architecture import Architecture
from samediff.nn.flat import state_layout
from samediff.nn.params import Param
from samediff.nn.snapshot import Snapshot

VERSION = 1
MODEL = "model.json"
_PARAMS = "params.safetensors"
_UPDATER = "updater.safetensors"


def entries(snapshot: Snapshot) -> Entries:
    """The content of the file."""
    model = {
        "format": "samediff",
        "version": VERSION,
        "network": _network_to_json(snapshot.architecture),
        "iteration": snapshot.iteration,
        "epoch": snapshot.epoch,
        "seed": snapshot.seed,
        "normalizer": metadata.normalizer_to_json(snapshot.normalizer),
        **metadata.names_to_json(snapshot),
    }
    slots, layout = snapshot.slots, state_layout(snapshot.architecture)
    return {
        MODEL: json_bytes(model),
        _PARAMS: _pack(snapshot.values),
        _UPDATER: _pack({f"{key}/{slot}": slots[key][slot] for key, slot in layout}),
    }


def read(archive: Archive) -> Snapshot:
    """Read the file, checking every array against the layers."""
    with archive.reading(MODEL):
        model = archive.json(MODEL)
        if model.get("format") != "samediff":
            raise FormatError("expected a samediff model, but it is some other program's")
        metadata.check_version(model, VERSION)
        architecture = _network_from_json(model["network"])
        params = architecture.params
        described = Snapshot(
            architecture,
            values={},
            slots={},
            seed=model["seed"],
            iteration=model["iteration"],
            epoch=model["epoch"],
            normalizer=metadata.normalizer_from_json(model["normalizer"]),
            **metadata.names_from_json(model, architecture),
        )
    values = _unpack(archive, _PARAMS, params, architecture.dtype)

    layout = list(state_layout(architecture))
    wanted = {f"{key}/{slot}": params[key] for key, slot in layout}
    state = _unpack(archive, _UPDATER, wanted, architecture.dtype)
    slots: dict[str, dict[str, Array]] = {key: {} for key in architecture.rules}
    for key, slot in layout:
        slots[key][slot] = state[f"{key}/{slot}"]
    return dataclasses.replace(described, values=values, slots=slots)


def _network_to_json(architecture: Architecture) -> Any:
    """Names are users' text, so they are values here and never keys."""
    layers = [
        {
            "name": name,
            "layer": node.layer,
            "reads": node.sources,
            "expects": architecture.expected.get(name),
        }
        for name, node in architecture.nodes.items()
    ]
    network = {
        "chain": architecture.chain,
        "dtype": architecture.dtype,
        "defaults": architecture.defaults,
        "inputs": [{"name": name, "type": kind} for name, kind in architecture.inputs.items()],
        "layers": layers,
        "outputs": architecture.outputs,
    }
    return to_json(network)


def _network_from_json(data: Any) -> Architecture:
    network = from_json(data)
    layers = {entry["name"]: entry for entry in network["layers"]}
    return Architecture(
        inputs={entry["name"]: entry["type"] for entry in network["inputs"]},
        layers={name: entry["layer"] for name, entry in layers.items()},
        sources={name: entry["reads"] for name, entry in layers.items()},
        outputs=network["outputs"],
        defaults=network["defaults"],
        dtype=network["dtype"],
        chain=network["chain"],
        order=tuple(layers),
        expected={name: entry["expects"] for name, entry in layers.items() if entry["expects"]},
    )


def _pack(arrays: Mapping[str, Array]) -> bytes:
    return safetensors.save({name: np.asarray(x, order="C") for name, x in arrays.items()})


def _unpack(
    archive: Archive, entry: str, wanted: Mapping[str, Param], dtype: str
) -> Mapping[str, Array]:
    with archive.reading(entry):
        size = sum(param.size for param in wanted.values()) * np.dtype(dtype).itemsize
        arrays = safetensors.load(archive.read(entry, size + MAX_TEXT_BYTES))
        for name in dict.fromkeys([*wanted, *arrays]):
            expected = f"{dtype} {wanted[name].shape}" if name in wanted else "absent"
            found = f"{arrays[name].dtype} {arrays[name].shape}" if name in arrays else "absent"
            if found != expected:
                raise FormatError(f"expected {name!r} to be {expected}, but it is {found}")
        return arrays
