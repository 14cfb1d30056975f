"""The checkpoint: a native model file, with an attachment that says how far the run has come."""

import hashlib
import json
import logging
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from samediff import formats
from samediff.config import to_json, whole
from samediff.errors import ConfigError, FormatError, UnsupportedError
from samediff.formats import normalizers, preprocessing
from samediff.nn.layers.base import Builtin
from samediff.nn.snapshot import Snapshot
from samediff.spark._shares import Deal

VERSION = 1
_ATTACHMENT = "spark-progress.json"
_COUNT = whole(0)


@dataclass(frozen=True)
class _Progress:
    start: str
    """A digest of the network before the run."""
    settings: Mapping[str, Any]
    rows: int
    content: int
    order: int
    rounds: int
    """Those that are done of the epoch that the network is in."""


class Checkpoint:
    """The file of one run, which began with the network `first`."""

    def __init__(self, path: str, first: Snapshot, settings: Mapping[str, Any]) -> None:
        self._path, self._first, self._settings = path, first, settings
        self._start = _digest(first)
        self._saved: _Progress | None = None

    def network(self, epochs: int) -> Snapshot:
        """The network to go on from: the saved one, or without a file the first."""
        if not Path(self._path).expanduser().exists():
            return self._first
        saved = formats.read(self._path)
        if not isinstance(saved, Snapshot) or _ATTACHMENT not in saved.attachments:
            raise self._refusal("is no checkpoint of NetworkEstimator")
        self._saved = progress = self._read(saved.attachments[_ATTACHMENT])
        if _description(saved) != _description(self._first):
            raise self._refusal("is of a network with other layers, updaters or ways to read data")
        if progress.start != self._start:
            raise self._refusal(f"is of a network that began otherwise, with seed={saved.seed}")
        if progress.settings != self._settings:
            raise self._refusal(f"is of a run with {progress.settings}, not {self._settings}")
        if (begun := saved.epoch - self._first.epoch + bool(progress.rounds)) > epochs:
            raise ConfigError(
                f"`epochs` is {epochs}, but the checkpoint has begun epoch {begun}. Raise "
                "`epochs`, or give another `checkpointPath`."
            )
        trained = replace(self._first, values=saved.values, slots=saved.slots)
        return replace(trained, iteration=saved.iteration, epoch=saved.epoch)

    def rounds_done(self, deal: Deal) -> int:
        """How many rounds of the first epoch that is dealt the saved network has had."""
        saved, self._saved = self._saved, None
        if saved is None:
            return 0
        if (saved.rows, saved.content) != (deal.rows, deal.content):
            raise self._refusal(f"is of other data ({saved.rows:,} rows; now {deal.rows:,})")
        if saved.rounds and saved.order != deal.order:
            logging.getLogger("samediff").warning(
                "The rows are in other partitions than in the run that wrote %s, so its last "
                "epoch starts over, from the saved parameters.",
                self._path,
            )
            return 0
        return saved.rounds

    def save(self, network: Snapshot, deal: Deal, rounds: int) -> None:
        """Replace the file, or leave it whole."""
        progress = _Progress(
            self._start, self._settings, deal.rows, deal.content, deal.order, rounds
        )
        note = json.dumps({"version": VERSION, **asdict(progress)}).encode()
        attachments = {**network.attachments, _ATTACHMENT: note}
        formats.write(replace(network, attachments=attachments), self._path)

    def _read(self, note: bytes) -> _Progress:
        try:
            fields = json.loads(note)
            if (version := fields.pop("version")) != VERSION:
                raise UnsupportedError(
                    f"The checkpoint {self._path} has version {version!r}, but this samediff "
                    f"reads {VERSION}. Upgrade samediff."
                )
            for name in ("rows", "rounds"):
                _COUNT.check(fields[name], f"`{name}`")
            return _Progress(**fields)
        except (AttributeError, ConfigError, KeyError, TypeError, ValueError) as error:
            raise FormatError(
                f"The {_ATTACHMENT} in {self._path} is damaged ({error}). Open the network with "
                "samediff.load, and train it with another `checkpointPath`."
            ) from error

    def _refusal(self, reason: str) -> ConfigError:
        return ConfigError(
            f"`checkpointPath` must be new, or of this same run, but {self._path} {reason}. "
            "Repeat that run's call, or give another path."
        )


def check_path(path: Any) -> str | None:
    """Return `path` as text, if the driver can write a native file there."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if text is None or (isinstance(text, str) and text.endswith(".samediff") and "://" not in text):
        return text
    raise ConfigError(
        f"`checkpointPath` must be a .samediff file on the driver's file system, but got {path!r}. "
        "For a driver that may move, use a mounted volume."
    )


def _digest(network: Snapshot) -> str:
    digest = hashlib.sha256(f"{network.seed} {network.iteration} {network.epoch}".encode())
    for key in sorted(network.values):
        digest.update(np.asarray(network.values[key]).tobytes())
    return digest.hexdigest()


def _description(network: Snapshot) -> str:
    """What training goes by. Of a custom layer, a file keeps too little to compare."""
    architecture = network.architecture
    layers = {k: x if isinstance(x, Builtin) else None for k, x in architecture.layers.items()}
    parts = [sorted(layers.items()), sorted(architecture.sources.items()), architecture.defaults]
    around = normalizers.to_json(network.normalizer), preprocessing.to_json(network.preprocessing)
    return json.dumps([to_json(parts), around, network.class_names], sort_keys=True)
