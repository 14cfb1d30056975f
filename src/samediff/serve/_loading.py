"""Opening a model's file, and noticing that it has changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from samediff import formats
from samediff.errors import ConfigError, FormatError, UnsupportedError
from samediff.formats import content, lifting, preprocessing
from samediff.formats.onnx_export.graphs import source
from samediff.graph import SameDiff
from samediff.nn.network import ComputationGraph, restore
from samediff.serve._graph import Graph
from samediff.serve._model import Model
from samediff.serve._network import Network


def served(
    model: Any, outputs: Sequence[str] | None, place: str, *, is_dl4j: bool = False
) -> Model:
    """A network or a graph, ready for `warm_up`."""
    if isinstance(model, SameDiff):
        return Graph(model, outputs)
    if not isinstance(model, ComputationGraph):
        raise UnsupportedError(
            f"Only a network or a graph can be served, but {place} holds a {type(model).__name__}."
        )
    if outputs:
        raise ConfigError(f"The outputs can be chosen only for a graph, but {place} is a network.")
    return Network(model, is_dl4j=is_dl4j)


@dataclass(frozen=True)
class ModelFile:
    path: Path
    weights: Path | None
    outputs: Sequence[str] | None

    def open(self) -> Model:
        """The model, with the preprocessing that is in the file or beside it."""
        path, beside = self.path, preprocessing.beside(self.path)
        model, found = formats.load(path, weights=self.weights), formats.detect(path)
        if isinstance(model, SameDiff) and beside.is_file():
            ends = [*source(model, None).outputs] if model.losses else None
            layers = lifting.to_network(model, outputs=ends)
            model = restore(preprocessing.with_beside(layers, path))
        if isinstance(model, ComputationGraph) and beside.is_file() and not model.preprocessing:
            raise FormatError(
                f"{beside} was not written for {path} as it is now. "
                "Save the model with its preprocessing again, or remove that file."
            )
        is_dl4j = found in (content.ZIP, content.CONFIGURATION)
        return served(model, self.outputs, str(path), is_dl4j=is_dl4j)

    def stamp(self) -> object:
        """What changes when any of the model's files is written or replaced."""
        paths = [self.path, preprocessing.beside(self.path), *filter(None, [self.weights])]
        try:
            inside = sorted(self.path.iterdir()) if self.path.is_dir() else []
        except OSError:
            inside = []
        return [*map(_stamp, (*paths, *inside))]


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
