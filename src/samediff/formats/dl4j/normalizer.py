"""`normalizer.bin`, as DL4J's `NormalizerSerializer` lays it out."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from samediff.data import (
    HybridNormalizer,
    ImageScaler,
    MinMaxScaler,
    MultiMinMaxScaler,
    MultiStandardizer,
    Normalizer,
    Standardizer,
)
from samediff.data.multi import PerArray
from samediff.data.scalers import Fitted, Scaler
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.dl4j.binary import Reader, row_bytes, text_bytes
from samediff.formats.normalizers import check_fitted, with_statistics

MAGIC = text_bytes("NORMALIZER")
_VERSION = 1
_KINDS: dict[type[Normalizer], tuple[str, str]] = {  # The name in the file, and the Java class.
    Standardizer: ("STANDARDIZE", "NormalizerStandardize"),
    MinMaxScaler: ("MIN_MAX", "NormalizerMinMaxScaler"),
    ImageScaler: ("IMAGE_MIN_MAX", "ImagePreProcessingScaler"),
    MultiStandardizer: ("MULTI_STANDARDIZE", "MultiNormalizerStandardize"),
    MultiMinMaxScaler: ("MULTI_MIN_MAX", "MultiNormalizerMinMaxScaler"),
    HybridNormalizer: ("MULTI_HYBRID", "MultiNormalizerHybrid"),
}
_NONE, _STANDARDIZE, _MIN_MAX = range(3)  # The tags within a hybrid.
_MAX_ARRAYS = 10_000


def java_class(normalizer: Normalizer) -> str:
    """The class that DL4J restores it as."""
    return _kind(normalizer)[1]


def obstacle(normalizer: Normalizer, *, only_vectors: bool = False) -> str | None:
    """Why DL4J's file cannot hold it, if so. On vectors, the layout makes no difference."""
    several = isinstance(normalizer, PerArray)
    parts = normalizer._parts() if isinstance(normalizer, PerArray) else [normalizer]
    if any(getattr(part, "channels_last", False) for part in parts) and not only_vectors:
        return "DL4J's normalizers take only channels-first data"
    if any(isinstance(part, ImageScaler) and (several or part.labels) for part in parts):
        return "DL4J saves an ImageScaler only for the features of a single input"
    return None


def to_bytes(normalizer: Normalizer, dtype: str) -> bytes:
    """Write a normalizer that has no `obstacle`. DL4J needs statistics in the type of the data."""
    check_fitted(normalizer)
    head = MAGIC + struct.pack(">i", _VERSION) + text_bytes(_kind(normalizer)[0])
    if isinstance(normalizer, HybridNormalizer):
        return head + _hybrid_bytes(normalizer, dtype)
    if isinstance(normalizer, ImageScaler):
        return head + _range_bytes(normalizer) + struct.pack(">d", normalizer.max_pixel)
    if isinstance(normalizer, Fitted):
        head += struct.pack(">?", normalizer.labels)
        return head + _range_bytes(normalizer) + _statistics_bytes(normalizer, dtype)
    assert isinstance(normalizer, MultiStandardizer | MultiMinMaxScaler)
    counts = len(normalizer.inputs), len(normalizer.outputs) or -1
    head += struct.pack(">?2i", normalizer.labels, *counts) + _range_bytes(normalizer)
    return head + b"".join(_statistics_bytes(part, dtype) for part in normalizer._parts())


def read(reader: Reader) -> Normalizer:
    """Read a normalizer of any class that DL4J itself can save."""
    if (found := (reader.text()[:20], reader.number("i"))) != ("NORMALIZER", _VERSION):
        raise FormatError(f"expected it to start with {('NORMALIZER', _VERSION)}, but got {found}")
    result: Normalizer
    match kind := reader.text():
        case "STANDARDIZE" | "MIN_MAX":
            labels = reader.number("?")
            result = _fill(_blank(reader, kind == "MIN_MAX", labels=labels), reader)
        case "IMAGE_MIN_MAX":
            result = ImageScaler(**_read_range(reader), max_pixel=reader.number("d"))
        case "MULTI_STANDARDIZE" | "MULTI_MIN_MAX":
            result = _read_multi(reader, kind == "MULTI_MIN_MAX")
        case "MULTI_HYBRID":
            result = _read_hybrid(reader)
        case "CUSTOM":
            raise UnsupportedError(f"its normalizer is of the Java class {reader.text()[:200]}.")
        case _:
            raise FormatError(f"expected a kind of normalizer, but it has {kind[:20]!r}")
    reader.finish()
    return result


def _kind(normalizer: Normalizer) -> tuple[str, str]:
    return next(names for cls, names in _KINDS.items() if isinstance(normalizer, cls))


def _range_bytes(normalizer: Any) -> bytes:
    has_range = hasattr(normalizer, "low")
    return struct.pack(">2d", normalizer.low, normalizer.high) if has_range else b""


def _statistics_bytes(scaler: Scaler, dtype: str) -> bytes:
    assert isinstance(scaler, Fitted)
    return b"".join(row_bytes(np.asarray(row, dtype)) for row in scaler._statistics().values())


def _hybrid_bytes(normalizer: HybridNormalizer, dtype: str) -> bytes:
    def listing(parts: Sequence[Scaler | None], statistics: bool) -> bytes:
        items = [
            struct.pack(">2i", index, _MIN_MAX if isinstance(part, MinMaxScaler) else _STANDARDIZE)
            + (_statistics_bytes(part, dtype) if statistics else _range_bytes(part))
            for index, part in enumerate(parts)
            if part is not None
        ]
        return struct.pack(">i", len(items)) + b"".join(items)

    sides, no_shared_strategies = (normalizer.inputs, normalizer.outputs), [bytes(4)] * 2
    statistics, strategies = ([listing(side, first) for side in sides] for first in (True, False))
    return b"".join([*statistics, *no_shared_strategies, *strategies])


def _read_range(reader: Reader) -> dict[str, Any]:
    return {"low": reader.number("d"), "high": reader.number("d")}


def _blank(reader: Reader, min_max: bool, labels: bool = False) -> Fitted:
    if min_max:
        return MinMaxScaler(**_read_range(reader), labels=labels)
    return Standardizer(labels=labels)


def _fill(scaler: Fitted, reader: Reader) -> Fitted:
    return with_statistics(scaler, [reader.array() for _ in range(4 if scaler.labels else 2)])


def _read_multi(reader: Reader, min_max: bool) -> Normalizer:
    labels, inputs, outputs = reader.number("?"), reader.count(), reader.number("i")
    result = (
        MultiMinMaxScaler(**_read_range(reader), labels=labels)
        if min_max
        else MultiStandardizer(labels=labels)
    )
    result.inputs = [_fill(result._blank(), reader) for _ in range(inputs)]
    result.outputs = [_fill(result._blank(), reader) for _ in range(outputs if labels else 0)]
    check_fitted(result)
    return result


def _read_hybrid(reader: Reader) -> Normalizer:
    def tag() -> int:
        if (found := int(reader.number("i"))) not in (_NONE, _STANDARDIZE, _MIN_MAX):
            raise FormatError(f"expected a strategy from 0 to 2, but it has {found}")
        return found

    def index() -> int:
        if not 0 <= (found := int(reader.number("i"))) < _MAX_ARRAYS:
            raise FormatError(f"it has a part for array number {found:,}")
        return found

    def strategy() -> Fitted | None:
        return _blank(reader, found == _MIN_MAX) if (found := tag()) else None

    statistics = [
        {index(): (tag(), reader.array(), reader.array())[1:] for _ in range(reader.count())}
        for _ in range(2)
    ]
    shared = [strategy(), strategy()]
    own = [{index(): strategy() for _ in range(reader.count())} for _ in range(2)]
    sides = []
    for rows, usual, chosen in zip(statistics, shared, own, strict=True):
        blanks = (chosen.get(i, usual) if i in rows else None for i in range(max([-1, *rows]) + 1))
        sides.append([blank and with_statistics(blank, rows[i]) for i, blank in enumerate(blanks)])
    return HybridNormalizer(inputs=sides[0], outputs=sides[1])
