"""Model files. Each format is an adapter between its bytes and a `Snapshot` or a graph."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from samediff.errors import ConfigError, FormatError, UnsupportedError
from samediff.files import PathLike, as_path
from samediff.formats import dl4j, native
from samediff.formats.archive import Archive, Entries, open_archive, write_archive
from samediff.graph import SameDiff
from samediff.graph.document import Document
from samediff.nn.network import restore
from samediff.nn.snapshot import Snapshot

__all__ = ["load"]


class _Format(NamedTuple):
    name: str
    suffix: str
    marker: str
    """The zip entry by which its files are known."""
    read: Callable[[Archive], Snapshot | SameDiff]
    entries: Callable[[Any], Entries]
    holds_graphs: bool


_FORMATS = (
    _Format("native file", ".samediff", native.MODEL, native.read, native.entries, True),
    _Format("DL4J zip", ".zip", dl4j.CONFIGURATION, dl4j.read, dl4j.entries, False),
)


def load(path: PathLike) -> Any:
    """Open a native file or a DL4J zip, whatever its suffix. No code from the file is run.

    Returns a `MultiLayerNetwork`, a `ComputationGraph` or a `SameDiff`.
    """
    saved = read(path)
    return restore(saved) if isinstance(saved, Snapshot) else saved


def read(path: PathLike) -> Snapshot | SameDiff:
    """Read a model file, without putting any array on the device."""
    with open_archive(path) as archive:
        return _by_content(archive).read(archive)


def detect(path: PathLike) -> str:
    """The name of the format that a file is in."""
    with open_archive(path) as archive:
        return _by_content(archive).name


def write(saved: Snapshot | Document, path: PathLike) -> None:
    """Save in the format that the suffix of `path` stands for."""
    chosen = _by_suffix(path)
    if isinstance(saved, Document) and not chosen.holds_graphs:
        raise UnsupportedError(
            f"A {chosen.name} holds a network of layers, not a SameDiff graph. "
            "Save it as a .samediff file."
        )
    write_archive(path, chosen.entries(saved))


def check_suffix(path: PathLike) -> None:
    """Raise unless `write` knows the suffix of `path`."""
    _by_suffix(path)


def _by_content(archive: Archive) -> _Format:
    for known in _FORMATS:
        if known.marker in archive.names:
            return known
    markers = " or ".join(f"{known.marker} ({known.name})" for known in _FORMATS)
    raise FormatError(
        f"{archive.path} is a zip, but not a model: expected the entry {markers}, but it has "
        f"{archive.names[:6] or 'none'}. Pass a file that `save` or DL4J's ModelSerializer wrote."
    )


def _by_suffix(path: PathLike) -> _Format:
    for known in _FORMATS:
        if as_path(path).name.lower().endswith(known.suffix):
            return known
    suffixes = " or ".join(f"{known.suffix} ({known.name})" for known in _FORMATS)
    raise ConfigError(
        f"Cannot tell which format to write {path} in from its suffix {Path(path).suffix!r}. "
        f"End the name with {suffixes}."
    )
