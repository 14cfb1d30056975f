"""The sparse text format of SVMLight and LIBSVM."""

import gzip
import warnings
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG, whole
from samediff.data._classes import CLASSES, positions, unknown
from samediff.data._splits import class_of_each
from samediff.data.dataset import DataSet
from samediff.data.indexed import IndexedBatches
from samediff.errors import ConfigError, DataError
from samediff.files import PathLike, open_to_read

if TYPE_CHECKING:
    import polars as pl

_LINES_AT_ONCE = 20_000
_MOST_FEATURES = 1 << 24


class SVMLightIterator(IndexedBatches):
    """Lines such as `1 3:0.5 7:2`: DL4J's `SVMLightRecordReader` and `LibSvmRecordReader`.

    The file, which may be gzipped, is held sparse; only a batch is dense.

    Args:
        features: Their number. By default the highest index in this file tells.
        zero_based: The first feature has the index 0, not 1.
        classes: Their number, or the label of each, such as `[-1, 1]`; labels are then one-hot.
            Without it, labels are quantities.
        multilabel: A line lists any number of `classes`, with commas.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        features: int | None = None,
        zero_based: bool = False,
        classes: int | Sequence[float] | None = None,
        multilabel: bool = False,
        batch_size: int = 32,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if features is not None:
            whole(1).check(features, "`features` of SVMLightIterator")
        if classes is not None:
            classes = CLASSES.check(classes, "`classes` of SVMLightIterator")
        if FLAG.check(multilabel, "`multilabel`") and classes is None:
            raise ConfigError("`multilabel` needs `classes`. List them, as in classes=[1, 2, 3].")
        file = _File(path, multilabel)
        first = 0 if FLAG.check(zero_based, "`zero_based`") else 1
        examples, self._columns, self._values = file.features(first, features)
        self._starts = np.searchsorted(examples, np.arange(len(file.lines) + 1))
        self._width = features or int(self._columns.max(initial=0)) + 1
        self._labels = file.labels(classes)
        super().__init__(
            len(file.lines), batch_size=batch_size, shuffle=shuffle, seed=seed, drop_last=drop_last
        )

    def _take(self, rows: Array, epoch: int) -> DataSet:
        dense = np.zeros((len(rows), self._width), np.float32)
        for row, start, end in zip(dense, self._starts[rows], self._starts[rows + 1], strict=True):
            row[self._columns[start:end]] = self._values[start:end]
        return DataSet(dense, None if self._labels is None else self._labels[rows])

    def _classes(self) -> Array:
        return class_of_each(self._labels)[self.indices]


class _File:
    """A row for each example, with its line's number and the text of its labels and features."""

    def __init__(self, path: PathLike, multilabel: bool) -> None:
        import polars as pl

        self.path, self.multilabel = path, multilabel
        text = pl.col("text")
        content = text.str.replace("#.*", "").str.strip_chars()
        lines = pl.DataFrame({"text": _lines(path)}).with_row_index("line", 1)
        lines = lines.with_columns(content=content, labels=content.str.extract(r"^([^\s:]+)(\s|$)"))
        kept, blank = pl.col("content") != "", text.str.strip_chars() == ""
        if not lines.select(kept.any()).item():
            raise DataError(f"{path} has no examples. Each needs a line such as `1 3:0.5 7:2`.")
        if multilabel or lines["labels"].is_null().all():
            kept |= blank
            for line in lines.filter(blank)["line"][:1]:
                warnings.warn(
                    f"{path}, line {line}, is empty. As in DL4J, where lines need no label that is "
                    "an example with no labels and no features. Remove the line if it is none.",
                    stacklevel=3,
                )
        self.lines = lines.filter(kept).drop("text").with_row_index("example")

    def features(self, first: int, count: int | None) -> list[Array]:
        """The example, the column and the value of every entry."""
        parts = [self._entries(x, first, count) for x in self.lines.iter_slices(_LINES_AT_ONCE)]
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def _entries(self, lines: "pl.DataFrame", first: int, count: int | None) -> list[Array]:
        import polars as pl

        rest = pl.col("content").str.strip_prefix(pl.col("labels").fill_null(""))
        token, column, value = pl.col("token"), pl.col("column"), pl.col("value")
        halves = token.str.splitn(":", 2).struct
        entries = (
            _one_each(lines, rest.str.extract_all(r"\S+"))
            .filter(~token.str.starts_with("qid:"))
            .with_columns(
                column=halves[0].cast(pl.Int64, strict=False) - first,
                value=halves[1].cast(pl.Float32, strict=False),
            )
        )
        limit = count or _MOST_FEATURES
        too_high = (
            "Check `features` and `zero_based`." if count else "If it is meant, pass `features`."
        )
        for bad, fault in [
            (
                column.is_null() | (column < -first) | ~value.is_finite().fill_null(False),
                "where an index, a colon and a finite number belong, as in 3:0.5. Correct it.",
            ),
            (column < 0, "but indices start at 1. Pass zero_based=True."),
            (column >= limit, f"but the last index is {limit - 1 + first}. {too_high}"),
            (
                ~pl.struct("example", "column").is_first_distinct(),
                "whose index comes twice. Remove one.",
            ),
        ]:
            self._refuse(entries.filter(bad), fault)
        return [entries[name].to_numpy() for name in ("example", "column", "value")]

    def labels(self, classes: Any) -> Array | None:
        """A row for each example, or None if the file has no labels."""
        import polars as pl

        entries = _one_each(self.lines, pl.col("labels").str.split(","))
        entries = entries.with_columns(value=pl.col("token").cast(pl.Float64, strict=False))
        self._refuse(
            entries.filter(~pl.col("value").is_finite().fill_null(False)),
            "where a label belongs, which is a number. Correct it, or start a comment with #.",
        )
        examples, values = entries["example"].to_numpy(), entries["value"].to_numpy()
        if not self.multilabel:
            counts = np.bincount(examples, minlength=len(self.lines))
            expected = counts[0] if classes is None else 1
            if (odd := np.flatnonzero(counts != expected)).size:
                raise DataError(
                    f"{self.path}, line {self.lines['line'][int(odd[0])]}, has {counts[odd[0]]} "
                    f"labels, but each needs {expected}. Correct it, or pass multilabel=True."
                )
        if classes is None:
            return values.reshape(len(self.lines), -1).copy() if len(values) else None
        if ((found := positions(values, classes)) < 0).any():
            at = int(found.argmin())
            raise DataError(
                f"{self.path}, line {entries['line'][at]}, has {unknown(values[at], classes)}"
            )
        rows = np.zeros((len(self.lines), len(classes)), np.float32)
        rows[examples, found] = 1
        return rows

    def _refuse(self, entries: "pl.DataFrame", fault: str) -> None:
        if not entries.is_empty():
            line, token = entries.select("line", "token").row(0)
            raise DataError(f"{self.path}, line {line}, has {token[:40]!r}, {fault}")


def _one_each(lines: "pl.DataFrame", tokens: "pl.Expr") -> "pl.DataFrame":
    """A row for each token of each line."""
    import polars as pl

    listed = lines.select("example", "line", token=tokens)
    return listed.filter(pl.col("token").list.len() > 0).explode("token")


def _lines(path: PathLike) -> list[str]:
    with open_to_read(path) as file:
        content = file.read()
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} is damaged or cut short ({error}). Copy it again.") from error
    # Only a comment can have more than ASCII, so one of another encoding does no harm.
    utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    return content.decode("utf-16" if utf16 else "utf-8-sig", "replace").splitlines() or [""]
