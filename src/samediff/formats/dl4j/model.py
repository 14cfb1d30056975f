"""The entries of a model zip."""

import dataclasses
import warnings
from typing import Any

from samediff import nn
from samediff.arrays import Array
from samediff.config import from_json, to_json
from samediff.errors import FormatError
from samediff.formats import metadata
from samediff.formats.archive import MAX_TEXT_BYTES, Archive, Entries, json_bytes
from samediff.formats.dl4j import normalizer
from samediff.formats.dl4j.binary import Reader, row_bytes
from samediff.formats.dl4j.read_config import read_config, read_seed
from samediff.formats.dl4j.write_config import write_config
from samediff.nn import flat
from samediff.nn.snapshot import Snapshot, fresh_slots
from samediff.nn.working_state import first_values

CONFIGURATION = "configuration.json"
_PARAMS = "coefficients.bin"
_NO_PARAMS = "noParams.marker"
_UPDATER = "updaterState.bin"
_NORMALIZER = "normalizer.bin"
_EXTRAS = "samediff.json"
"""What DL4J has no place for: input types and names. DL4J passes over this entry."""
_EXTRAS_VERSION = 1

_ARRAY_HEADER_BYTES = 1024


def entries(snapshot: Snapshot) -> Entries:
    """The content of the zip."""
    architecture = snapshot.architecture
    content = {CONFIGURATION: json_bytes(write_config(snapshot))}
    params = flat.flatten_params(architecture, snapshot.values)
    content |= {_PARAMS: row_bytes(params)} if len(params) else {_PARAMS: b"", _NO_PARAMS: b""}
    if len(state := flat.flatten_state(architecture, snapshot.slots)):  # DL4J throws on none.
        content[_UPDATER] = row_bytes(state)

    extras = {
        "version": _EXTRAS_VERSION,
        "inputs": [{"name": k, "type": to_json(kind)} for k, kind in architecture.inputs.items()],
        "normalizer": None,
        **metadata.names_to_json(snapshot),
    }
    vectors = all(isinstance(kind, nn.VectorInput) for kind in architecture.inputs.values())
    if getattr(snapshot.normalizer, "channels_last", False) and not vectors:
        extras["normalizer"] = metadata.normalizer_to_json(snapshot.normalizer)
        warnings.warn(
            f"DL4J's normalizers take only channels-first data, so the zip has no {_NORMALIZER}. "
            f"samediff will find the statistics in {_EXTRAS}; in Java, apply them yourself.",
            stacklevel=4,
        )
    elif snapshot.normalizer is not None:
        content[_NORMALIZER] = normalizer.to_bytes(snapshot.normalizer, architecture.dtype)
    return content | {_EXTRAS: json_bytes(extras)}


def read(archive: Archive) -> Snapshot:
    """Read the zip, checking every array against the configuration."""
    extras: dict[str, Any] = {}
    with archive.reading(_EXTRAS):
        if _EXTRAS in archive.names:
            metadata.check_version(extras := archive.json(_EXTRAS), _EXTRAS_VERSION)
        inputs = {entry["name"]: from_json(entry["type"]) for entry in extras.get("inputs", ())}

    with archive.reading(CONFIGURATION):
        config = archive.json(CONFIGURATION)
        architecture = read_config(config, inputs)
        counters = config.get("iterationCount", 0), config.get("epochCount", 0)
        snapshot = Snapshot(architecture, {}, {}, read_seed(config), *counters)

    values: flat.Values = {}
    if size := flat.params_size(architecture):
        params = _vector(archive, _PARAMS, size)
        # As in DL4J, the stored type overrides the configuration's. Half precision is widened.
        dtype = "float64" if params.itemsize == 8 else "float32"
        architecture = dataclasses.replace(architecture, dtype=dtype)
        values = flat.split_params(architecture, params.astype(dtype))
        values = {**values, **first_values(architecture.params, dtype)}
    slots = fresh_slots(architecture, values)
    if _UPDATER in archive.names and (size := flat.state_size(architecture)):
        state = _vector(archive, _UPDATER, size)
        slots = flat.split_state(architecture, state.astype(architecture.dtype))

    around: dict[str, Any] = {}
    if extras:
        with archive.reading(_EXTRAS):
            around = metadata.names_from_json(extras, architecture)
            around["normalizer"] = metadata.normalizer_from_json(extras["normalizer"])
    if _NORMALIZER in archive.names:
        with archive.reading(_NORMALIZER):
            around["normalizer"] = normalizer.from_bytes(archive.read(_NORMALIZER, MAX_TEXT_BYTES))
    _warn_of_unused(archive)
    return dataclasses.replace(
        snapshot, architecture=architecture, values=values, slots=slots, **around
    )


def _vector(archive: Archive, name: str, size: int) -> Array:
    with archive.reading(name):
        array = Reader(archive.read(name, 8 * size + _ARRAY_HEADER_BYTES)).array()
        if array.size != size or array.dtype.kind != "f":
            raise FormatError(
                f"{CONFIGURATION} calls for {size:,} floating-point values, but it has "
                f"{array.size:,} of type {array.dtype.name}"
            )
        return array.reshape(-1)


def _warn_of_unused(archive: Archive) -> None:
    used = (CONFIGURATION, _PARAMS, _NO_PARAMS, _UPDATER, _NORMALIZER, _EXTRAS)
    if unused := [name for name in archive.names if name not in used]:
        warnings.warn(
            f"{archive.path} has entries that samediff does not use, and will not save again: "
            f"{unused}. Keep the original file if you need them.",
            stacklevel=5,
        )
