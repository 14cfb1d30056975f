"""From a request's image files to pixels."""

import base64
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.data import ImageLoader
from samediff.errors import DataError
from samediff.serve._limits import check_count
from samediff.serve._tensors import shown


def pixels(loader: ImageLoader, files: Sequence[Any], field: str) -> Array:
    """Load files that are bytes, or text in Base64. Text is never taken as a path."""
    check_count(len(files), loader.shape)
    batch = np.empty((len(files), *loader.shape), np.float32)
    for index, file in enumerate(files):
        try:
            batch[index] = loader.load(file if isinstance(file, bytes) else _decoded(file))
        except DataError as error:
            raise DataError(f"{field}[{index}]: {error}") from None
    return batch


def _decoded(text: Any) -> bytes:
    try:
        bare = re.sub(r"^data:[\w/.+-]*;base64,|\s+", "", text)
        return base64.b64decode(bare + "=" * (-len(bare) % 4), b"-_", validate=True)
    except (TypeError, ValueError):
        raise DataError(f"expected an image file in Base64, but got {shown(text)}.") from None
