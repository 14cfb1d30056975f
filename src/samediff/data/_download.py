"""Files that are downloaded once, and checked against their checksum at every use."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from samediff.errors import FileError
from samediff.files import cache_folder, open_to_read, replacing

_TIMEOUT_SECONDS = 30
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Remote:
    """The file `name`, which each of the addresses `mirrors` has below it."""

    name: str
    size: int
    sha256: str
    mirrors: tuple[str, ...]


class _BadDownloadError(Exception):
    """The fault is the server's or the network's, so another mirror may do."""


def fetch(remote: Remote, subfolder: str) -> Path:
    """The path of a sound copy in the cache. A missing or damaged one is downloaded."""
    path = cache_folder() / subfolder / remote.name
    if path.is_file():
        with open_to_read(path) as file:
            digest = hashlib.sha256()
            while block := file.read(_BLOCK):
                digest.update(block)
        if digest.hexdigest() == remote.sha256:
            return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(
            f"Cannot make the cache {path.parent}: {error.strerror}. "
            "Set SAMEDIFF_CACHE to a folder that may be written to."
        ) from error
    faults = []
    for url in (mirror + remote.name for mirror in remote.mirrors):
        try:
            with replacing(path) as file:
                _download(url, remote, file)
            return path
        except _BadDownloadError as error:
            faults.append(f"{url}: {error}")
    raise FileError(
        f"Cannot download {remote.name} ({'; '.join(faults)}). Get it some other way, and put it "
        f"in {path.parent} or pass the folder that holds it."
    )


def _download(url: str, remote: Remote, file: BinaryIO) -> None:
    digest = hashlib.sha256()
    for block in _blocks(url):
        digest.update(block)
        if file.tell() + len(block) > remote.size:
            raise _BadDownloadError(f"it sent more than the expected {remote.size} bytes")
        file.write(block)
    if digest.hexdigest() != remote.sha256:
        raise _BadDownloadError(
            f"expected {remote.size} bytes with the SHA-256 checksum {remote.sha256}, "
            f"but got {file.tell()} with {digest.hexdigest()}"
        )


def _blocks(url: str) -> Iterator[bytes]:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            while block := response.read(_BLOCK):
                yield block
    except (OSError, HTTPException) as error:
        if isinstance(error, HTTPError):
            error.close()
        raise _BadDownloadError(error) from error
