"""SameDiff's FlatBuffers files (`.fb`), which DL4J's `SameDiff.save` writes and `load` reads."""

from samediff.errors import FormatError, UnsupportedError
from samediff.files import PathLike, open_to_read
from samediff.formats.flat_graph.decode import decode, is_flat_graph
from samediff.graph import SameDiff

__all__ = ["is_flat_graph", "read", "to_bytes"]


def read(path: PathLike) -> SameDiff:
    """The graph in a file, with its training configuration and updater state."""
    from samediff.formats.flat_graph.from_flat import to_samediff

    with open_to_read(path) as file:
        content = file.read()
    try:
        return to_samediff(decode(content))
    except FormatError as error:
        raise FormatError(
            f"{path} is not a sound SameDiff graph: {error}. Save or copy it again."
        ) from error
    except UnsupportedError as error:
        raise UnsupportedError(f"{path} needs what samediff lacks: {error}.") from None


def to_bytes(sd: SameDiff) -> bytes:
    """A file that DL4J 1.0.0-M2.1 runs. It warns if DL4J cannot also train it as `sd` trains."""
    from samediff.formats.flat_graph.encode import encode
    from samediff.formats.flat_graph.to_flat import to_flat

    return encode(to_flat(sd))
