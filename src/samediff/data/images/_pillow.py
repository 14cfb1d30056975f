"""Pillow, imported on first use."""

import functools
from types import ModuleType

from samediff.errors import UnsupportedError


@functools.cache
def pillow() -> ModuleType:
    """The module `PIL.Image`."""
    try:
        from PIL import Image
    except ImportError:
        raise UnsupportedError("Images need Pillow: pip install 'samediff[images]'.") from None
    return Image
