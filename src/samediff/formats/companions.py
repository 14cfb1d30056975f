"""A native file with more entries, for an object that is built around a model.

`samediff.load` passes over those entries, and gives the model.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from safetensors import numpy as safetensors

from samediff.arrays import Array
from samediff.errors import ConfigError, FormatError
from samediff.files import PathLike, as_path
from samediff.formats import metadata, native, tensors
from samediff.formats.archive import json_bytes, open_archive, write_archive
from samediff.graph import SameDiff
from samediff.nn.network import ComputationGraph, restore
from samediff.nn.snapshot import Snapshot

_SUFFIX = ".samediff"
_MAX_ARRAY_BYTES = 1 << 38


@dataclass(frozen=True)
class Companion:
    """The class `owner` keeps its JSON in `entry`, and any arrays beside that."""

    owner: str
    entry: str
    version: int

    def write(
        self,
        path: PathLike,
        model: ComputationGraph | SameDiff,
        data: dict[str, Any],
        arrays: Mapping[str, Array] | None = None,
    ) -> None:
        if not as_path(path).name.lower().endswith(_SUFFIX):
            raise ConfigError(
                f"A {self.owner} is saved as a {_SUFFIX} file, but got the path {path}. End the "
                f"name with {_SUFFIX}; for another format, save its model by itself."
            )
        own = {self.entry: json_bytes({"version": self.version} | data)}
        if arrays:
            own[self._arrays] = tensors.pack(arrays)
        write_archive(path, {**native.entries(model.__getstate__()), **own})

    @contextmanager
    def read(self, path: PathLike) -> Iterator[tuple[Any, dict[str, Any], dict[str, Array]]]:
        """The model, the JSON and the arrays. What fails in the block counts as damage."""
        with open_archive(path) as archive:
            if self.entry not in archive.names:
                raise FormatError(
                    f"{path} holds no {self.owner}: it lacks the entry {self.entry}. "
                    "For a plain model, use samediff.load."
                )
            model, arrays = native.read(archive), {}
            if self._arrays in archive.names:
                with archive.reading(self._arrays):
                    arrays = safetensors.load(archive.read(self._arrays, _MAX_ARRAY_BYTES))
            with archive.reading(self.entry):
                metadata.check_version(data := archive.json(self.entry), self.version)
                yield restore(model) if isinstance(model, Snapshot) else model, data, arrays

    @property
    def _arrays(self) -> str:
        return self.entry.removesuffix(".json") + ".safetensors"
