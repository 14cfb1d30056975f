"""The entries of a model zip, which may also lie loose in a folder."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from samediff import nn
from samediff.arrays import Array
from samediff.config import from_json, to_json
from samediff.data import Normalizer
from samediff.errors import FormatError, UnsupportedError
from samediff.files import PathLike, as_path
from samediff.formats import metadata, normalizers, preprocessing
from samediff.formats.archive import MAX_TEXT_BYTES, Archive, Entries, LooseFiles, json_bytes
from samediff.formats.dl4j import java_objects, legacy, normalizer, user_classes
from samediff.formats.dl4j.binary import JAVA_TYPES, Reader, row_bytes
from samediff.formats.dl4j.read_config import read_config, read_seed, with_stored_state
from samediff.formats.dl4j.write_config import write_config
from samediff.nn import flat
from samediff.nn.architecture import HALVES, Architecture
from samediff.nn.snapshot import Snapshot, blank_slots, untrained
from samediff.nn.working_state import first_values

CONFIGURATION = "configuration.json"
PARAMS = "coefficients.bin"
UPDATER = "updaterState.bin"
NORMALIZER = "normalizer.bin"
CLASS_NAMES_KEY = "samediff.classNames"
CLASS_NAMES = f"objects/{CLASS_NAMES_KEY}"
"""A copy of the class names, where `ModelSerializer.getObjectFromFile` finds it."""
_NO_PARAMS = "noParams.marker"
_EXTRAS = "samediff.json"
"""What DL4J has no place for: input types, names and preprocessing. DL4J passes over this entry."""
_EXTRAS_VERSION = 1
_OWN = (CONFIGURATION, PARAMS, _NO_PARAMS, UPDATER, _EXTRAS, CLASS_NAMES)

MAX_FRESH_PARAMS = 2**31 - 1  # The longest vector that DL4J allows.
_ARRAY_HEADER_BYTES = 1024


def entries(snapshot: Snapshot) -> Entries:
    """The content of the zip."""
    architecture = snapshot.architecture
    content = {CONFIGURATION: json_bytes(write_config(snapshot))}
    params = flat.flatten_params(architecture, snapshot.values)
    content |= {PARAMS: row_bytes(params)} if len(params) else {PARAMS: b"", _NO_PARAMS: b""}
    if snapshot.slots and flat.state_size(architecture):  # DL4J throws on an empty vector.
        content[UPDATER] = row_bytes(flat.flatten_state(architecture, snapshot.slots))
    content |= {name: kept for name, kept in snapshot.attachments.items() if name not in _OWN}
    if snapshot.class_names is not None:
        content[CLASS_NAMES] = java_objects.strings_bytes([*map(str, snapshot.class_names)])

    extras = {
        "version": _EXTRAS_VERSION,
        "inputs": [{"name": k, "type": to_json(kind)} for k, kind in architecture.inputs.items()],
        "normalizer": None,
        "preprocessing": preprocessing.to_json(snapshot.preprocessing),
        **metadata.names_to_json(snapshot),
    }
    if snapshot.normalizer is not None:
        content.pop(NORMALIZER, None)
        if obstacle := _normalizer_obstacle(snapshot.normalizer, architecture):
            extras["normalizer"] = normalizers.to_json(snapshot.normalizer)
            warnings.warn(
                f"{obstacle}, so the zip has no {NORMALIZER}. samediff will find the statistics "
                f"in {_EXTRAS}; in Java, apply them yourself.",
                stacklevel=5,
            )
        else:
            content[NORMALIZER] = normalizer.to_bytes(snapshot.normalizer, architecture.arithmetic)
    return content | {_EXTRAS: json_bytes(extras)}


def loose(configuration: PathLike) -> Archive:
    """A configuration, with the parameters, updater state and normalizer that lie beside it."""
    folder = as_path(configuration).expanduser().parent
    beside: dict[str, Path] = {name: folder / name for name in (PARAMS, UPDATER, NORMALIZER)}
    found = {name: path for name, path in beside.items() if path.is_file()}
    return LooseFiles(
        configuration, {CONFIGURATION: configuration, **(found if PARAMS in found else {})}
    )


def read(archive: Archive, classes: user_classes.Classes | None = None) -> Snapshot:
    """Read the entries, checking every array against the configuration."""
    extras: dict[str, Any] = {}
    with archive.reading(_EXTRAS):
        if _EXTRAS in archive.names:
            metadata.check_version(extras := archive.json(_EXTRAS), _EXTRAS_VERSION)
        inputs = {entry["name"]: from_json(entry["type"]) for entry in extras.get("inputs", ())}

    with archive.reading(CONFIGURATION):
        upgraded = legacy.upgrade(archive.json(CONFIGURATION))
        config = upgraded.config
        architecture = read_config(user_classes.resolve(config, classes or {}), inputs)
        counters = config.get("iterationCount", 0), config.get("epochCount", 0)
        snapshot = Snapshot(architecture, {}, {}, read_seed(config), *counters)
        if isinstance(archive, LooseFiles) and PARAMS not in archive.names:
            snapshot = _with_fresh_params(snapshot, config.get("dataType"))
    if not snapshot.values:
        snapshot = _with_stored_params(snapshot, archive)

    around: dict[str, Any] = {"slots": _slots(archive, snapshot, upgraded)}
    if extras:
        with archive.reading(_EXTRAS):
            around |= metadata.names_from_json(extras, architecture)
            around["normalizer"] = normalizers.from_json(extras["normalizer"])
            stored = extras.get("preprocessing")
            around["preprocessing"] = preprocessing.from_json(stored, architecture)
    unused = [name for name in archive.names if name not in _OWN and not name.endswith("/")]
    if NORMALIZER in unused and (found := _normalizer(archive)) is not None:
        around["normalizer"] = found
        unused = [name for name in unused if name != NORMALIZER]
    around["attachments"] = archive.read_all(unused)
    _warn_of_oddities(archive, snapshot, upgraded)
    return legacy.with_todays_filters(dataclasses.replace(snapshot, **around), config)


def _normalizer_obstacle(scaling: Normalizer, architecture: Architecture) -> str | None:
    outputs = (architecture.nodes[name].output_type for name in architecture.outputs)
    kinds = [*architecture.inputs.values(), *(outputs if scaling._scales_labels else ())]
    only_vectors = all(isinstance(kind, nn.VectorInput) for kind in kinds)
    return normalizer.obstacle(scaling, only_vectors=only_vectors)


def _with_fresh_params(snapshot: Snapshot, java_type: str | None) -> Snapshot:
    named = (name for name in (*HALVES, "float64") if JAVA_TYPES[name] == java_type)
    architecture = dataclasses.replace(snapshot.architecture, dtype=next(named, "float32"))
    if (size := flat.params_size(architecture)) > MAX_FRESH_PARAMS:
        raise FormatError(f"expected at most {MAX_FRESH_PARAMS:,} parameters, but it has {size:,}")
    values = untrained(architecture, snapshot.seed).values
    return dataclasses.replace(snapshot, architecture=architecture, values=values)


def _with_stored_params(snapshot: Snapshot, archive: Archive) -> Snapshot:
    if not (size := flat.params_size(snapshot.architecture)):
        return snapshot
    params = _vector(archive, PARAMS, size)
    # As in DL4J, the stored type overrides the configuration's.
    architecture = dataclasses.replace(snapshot.architecture, dtype=params.dtype.name)
    values = flat.split_params(architecture, params)
    values = {**values, **first_values(architecture.params, architecture.dtype)}
    return dataclasses.replace(snapshot, architecture=architecture, values=values)


def _slots(archive: Archive, snapshot: Snapshot, upgraded: legacy.Upgraded) -> flat.Slots:
    architecture = snapshot.architecture
    stored = with_stored_state(upgraded.config, architecture)
    if UPDATER in archive.names and (size := flat.state_size(stored)):
        state = _vector(archive, UPDATER, size).astype(architecture.dtype, copy=False)
        slots: flat.Slots | None = flat.split_state(stored, state)
        if upgraded.is_old:
            slots = legacy.split_old_state(stored, state, before_blocks=upgraded.before_blocks)
        if slots is not None:
            return {key: slots[key] for key in architecture.rules}
        _warn(archive, f"its {UPDATER} is in no known layout, so the updaters start afresh.")
    return blank_slots(architecture, snapshot.values)


def _vector(archive: Archive, name: str, size: int) -> Array:
    with archive.reading(name), archive.stream(name, 8 * size + _ARRAY_HEADER_BYTES) as entry:
        array = (reader := Reader(*entry)).array()
        if array.size != size or array.dtype.kind in "iub":
            raise FormatError(
                f"{CONFIGURATION} calls for {size:,} floating-point values, but it has "
                f"{array.size:,} of type {array.dtype.name}"
            )
        reader.finish()
        return array.reshape(-1)


def _normalizer(archive: Archive) -> Normalizer | None:
    with archive.reading(NORMALIZER):
        content = archive.read(NORMALIZER, MAX_TEXT_BYTES)
        try:
            if content.startswith(java_objects.MAGIC):
                raise UnsupportedError("its normalizer is in Java serialization.")
            return normalizer.read(Reader(content))
        except UnsupportedError as error:
            _warn(archive, f"{error} It is kept for DL4J, but `predict` will not apply it.")
    return None


def _warn_of_oddities(archive: Archive, snapshot: Snapshot, upgraded: legacy.Upgraded) -> None:
    with np.errstate(invalid="ignore"):  # The extremes show it, with no array of flags.
        bad = [k for k, x in snapshot.values.items() if not np.isfinite([x.min(), x.max()]).all()]
    if bad:
        _warn(
            archive,
            f"{len(bad)} of its parameters hold NaN or infinity, such as {bad[0]!r}. Its training "
            "probably diverged; use an earlier checkpoint.",
        )
    if "updater.bin" in archive.names and UPDATER not in archive.names:
        _warn(archive, "its updater.bin is in Java serialization, so the updaters start afresh.")
    if "preprocessor.bin" in archive.names:
        _warn(archive, "its preprocessor.bin is in Java serialization, and will not be applied.")
    if upgraded.lost:
        lost = ", ".join(sorted(upgraded.lost))
        _warn(archive, f"as in today's DL4J, further training goes without its old {lost}.")


def _warn(archive: Archive, text: str) -> None:
    warnings.warn(f"{archive.path}: {text}", stacklevel=6)
