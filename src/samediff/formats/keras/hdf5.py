"""HDF5 files, read without following them anywhere else or believing their sizes."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.archive import MAX_EXPANSION

MAGIC = b"\x89HDF\r\n\x1a\n"

_BUILT_IN_FILTERS = (1, 2, 3)  # Deflate, shuffle and checksum. Others would load a plugin.


class Group:
    """A group of an open file."""

    def __init__(self, group: Any, allowance: list[int]) -> None:
        self._group = group
        self._allowance = allowance
        """The bytes of the file that the arrays read so far have not accounted for."""

    def names(self) -> list[str]:
        """The names of its members."""
        return list(self._group)

    def find(self, path: str) -> "Group | None":
        """The group at `path`, if there is one."""
        found = self._member(path)
        return Group(found, self._allowance) if isinstance(found, _h5py().Group) else None

    def text(self, key: str) -> str:
        """An attribute that is text, or "" if it is absent."""
        return _text(self._group.attrs.get(key, ""))

    def json(self, key: str) -> Any:
        """An attribute that is JSON, or None if it is absent."""
        return json.loads(self.text(key) or "null")

    def texts(self, key: str) -> list[str]:
        """An attribute that lists names. Keras stores a long one in numbered pieces."""
        attributes = self._group.attrs
        pieces = [key] if key in attributes else []
        while key not in attributes and f"{key}{len(pieces)}" in attributes:
            pieces.append(f"{key}{len(pieces)}")
        return [_text(name) for piece in pieces for name in attributes[piece]]

    def array(self, path: str) -> Array:
        """The numbers at `path`."""
        data = self._member(path)
        if not isinstance(data, _h5py().Dataset):
            raise FormatError(f"expected an array at {path!r} in {self._group.name!r}")
        layout = data.id.get_create_plist()
        filters = [layout.get_filter(n)[0] for n in range(layout.get_nfilters())]
        if data.external or data.is_virtual or not {*filters} <= {*_BUILT_IN_FILTERS}:
            raise FormatError(f"the array {data.name!r} needs another file or a plugin")
        self._allowance[0] -= data.nbytes // (MAX_EXPANSION if filters else 1)
        if self._allowance[0] < 0:
            raise FormatError(f"{data.name!r} claims {data.nbytes:,} bytes, more than it can have")
        if data.dtype.kind == "V" and data.dtype.itemsize == 2:  # This is how bfloat16 is stored.
            return (np.asarray(data[()]).view("<u2").astype(np.uint32) << 16).view(np.float32)
        if data.dtype.kind not in "fiub":
            raise FormatError(f"expected numbers in {data.name!r}, but it has {data.dtype}")
        return np.asarray(data[()])

    def _member(self, path: str) -> Any:
        h5py, found = _h5py(), self._group
        for name in filter(None, path.split("/")):
            link = found.get(name, getlink=True) if isinstance(found, h5py.Group) else None
            if link is None:
                return None
            if not isinstance(link, h5py.HardLink):
                raise FormatError(f"{path!r} is a link to another place, which Keras never writes")
            found = found[name]
        return found


@contextmanager
def root(file: IO[bytes]) -> Iterator[Group]:
    """The top of an HDF5 file."""
    size = file.seek(0, io.SEEK_END)
    with _h5py().File(file, "r") as top:
        yield Group(top, [size])


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _h5py() -> Any:
    try:
        import h5py
    except ImportError:
        raise UnsupportedError(
            'Keras files need the package h5py. Install it with: pip install "samediff[keras]"'
        ) from None
    return h5py
