"""JSON in and out."""

from typing import Any

import numpy as np
import orjson

from samediff.arrays import Array
from samediff.errors import DataError

BOM = b"\xef\xbb\xbf"


def parsed(body: bytes) -> Any:
    try:
        return orjson.loads(body.removeprefix(BOM))
    except orjson.JSONDecodeError as error:
        raise DataError(f"The body must be JSON in UTF-8, but is not: {error}.") from None


def written(value: Any) -> bytes:
    """Floats take the fewest digits of their own type. NaN and infinity become null."""
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)


def _plain(value: Array) -> Any:
    """What orjson does not write by itself."""
    if value.dtype.name == "bfloat16":
        return value.astype(np.float32)
    is_strided = value.ndim and value.dtype != object and not value.flags.c_contiguous
    return np.ascontiguousarray(value) if is_strided else value.tolist()
