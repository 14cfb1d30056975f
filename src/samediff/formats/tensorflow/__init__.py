"""TensorFlow's frozen graphs: a `GraphDef`, in binary or as text."""

from samediff.errors import FormatError, UnsupportedError
from samediff.files import PathLike, open_to_read
from samediff.formats.tensorflow.parsing import is_graph_def, parse
from samediff.graph import SameDiff

__all__ = ["is_graph_def", "read"]


def read(path: PathLike) -> SameDiff:
    """The graph in a file, with TensorFlow's names for its tensors. Its weights are constants."""
    from samediff.formats.tensorflow.importing import to_samediff

    with open_to_read(path) as file:
        content = file.read()
    try:
        return to_samediff(parse(content))
    except FormatError as error:
        raise FormatError(
            f"{path} is not a sound TensorFlow graph: {error}. Freeze or copy it again."
        ) from error
    except UnsupportedError as error:
        raise UnsupportedError(f"{path} needs what samediff lacks: {error}.") from None
