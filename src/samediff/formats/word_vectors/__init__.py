"""Files of word vectors: text, Google's binary and DL4J's zip, any of them in gzip or in a zip."""

import gzip
from contextlib import nullcontext

from samediff.errors import ConfigError, FormatError
from samediff.files import PathLike, as_path, open_to_read, replacing
from samediff.formats.archive import blaming, open_archive
from samediff.formats.word_vectors import dl4j, plain
from samediff.formats.word_vectors.table import MAX_BYTES, Table

_WRITERS = {".txt": plain.write_text, ".vec": plain.write_text, ".bin": plain.write_binary}


def read(path: PathLike, limit: int | None) -> Table:
    """The first `limit` words, or all, whatever the file's name."""
    with open_to_read(path) as file:
        start = file.read(4)
        file.seek(0)
        if start != b"PK\3\4":
            unpacked = gzip.GzipFile(fileobj=file) if start[:2] == b"\x1f\x8b" else file
            with blaming(path, path), unpacked:
                return plain.read(unpacked, limit)
    with open_archive(path) as archive:
        if dl4j.VECTORS in archive.names:
            return dl4j.read(archive, limit)
        names = [x for x in archive.names if not x.endswith("/") and not x.startswith("__MACOSX")]
        if len(names) != 1:
            raise FormatError(
                f"{path} must hold one file of vectors, or DL4J's {dl4j.VECTORS}, but has "
                f"{names[:6] or 'none'}. Unpack it, and pass the file that you want."
            )
        with archive.reading(names[0]), archive.stream(names[0], MAX_BYTES) as (entry, _):
            return plain.read(entry, limit)


def write(table: Table, path: PathLike) -> None:
    """Write the format that the suffix stands for."""
    name = as_path(path).name.lower()
    if name.endswith(".zip"):
        dl4j.write(table, path)
        return
    suffix = as_path(name.removesuffix(".gz")).suffix
    if suffix not in _WRITERS:
        raise ConfigError(
            f"Cannot tell which format to write {path} in. End the name with .txt or .vec (text) "
            "or .bin (Google's binary), each perhaps followed by .gz, or with .zip (DL4J's)."
        )
    with replacing(path) as file:
        is_packed = name.endswith(".gz")
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if is_packed else nullcontext(file) as out:
            _WRITERS[suffix](table, out)
