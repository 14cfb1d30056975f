"""ONNX files as `SameDiff` graphs. The `onnx` package is imported when the first is read."""

import importlib.util
import re

from samediff.errors import UnsupportedError
from samediff.files import PathLike
from samediff.graph import SameDiff

__all__ = ["is_onnx", "read"]

# Protobuf has no magic number. A model starts with field 1, the version of the format, and goes on
# with a text or a message (fields 2, 3, 4, 6, 7 and 8) or with its own version (field 5).
_START = re.compile(rb"\x08[\x01-\x3f][\x12\x1a\x22\x28\x32\x3a\x42]")


def is_onnx(head: bytes, size: int) -> bool:
    """Whether a file of `size` bytes that starts with `head` is an ONNX model."""
    return size > 3 and _START.match(head) is not None


def read(path: PathLike) -> SameDiff:
    """The graph of the model at `path`, with its weights as variables."""
    if importlib.util.find_spec("onnx") is None:
        raise UnsupportedError(
            f"{path} is an ONNX model, and reading one needs the package onnx. "
            "Install it with: pip install 'samediff[onnx]'"
        )
    from samediff.formats.onnx import model

    return model.read(path)
