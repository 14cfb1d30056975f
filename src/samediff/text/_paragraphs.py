"""Vectors of whole texts."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from samediff.arrays import Array
from samediff.config import one_of, whole
from samediff.errors import ConfigError, DataError, FormatError
from samediff.files import PathLike, as_path
from samediff.formats import word_vectors
from samediff.formats.word_vectors.table import Table
from samediff.text import _gensim, _labels
from samediff.text._vectors import WordVectors

_ALGORITHM = one_of("an algorithm", ("dbow", "dm"))


class ParagraphVectors:
    """A vector for each label of some texts, and the means to find one for a new text.

    Make it with `fit` or `load`.

    Attributes:
        labels: The vectors of the labels.
        words: The vectors of the words.
    """

    labels: WordVectors
    words: WordVectors
    _table: Table

    def __init__(self) -> None:
        raise ConfigError("Make a ParagraphVectors with ParagraphVectors.fit or .load.")

    @classmethod
    def fit(
        cls,
        texts: Iterable[_gensim.Sentence],
        labels: Iterable[str] | None = None,
        *,
        algorithm: str = "dbow",
        **settings: Any,
    ) -> Self:
        """Train by "dbow" or "dm", with the `settings` of `WordVectors.fit`.

        Texts with the same label share a vector. By default the labels are "DOC_0", "DOC_1", ...
        """
        averages = _ALGORITHM.check(algorithm, "`algorithm` of fit") == "dm"
        listed = [*_gensim.checked_texts(texts)]
        given = (f"DOC_{number}" for number in range(len(listed))) if labels is None else labels
        if len(names := [*map(str, _labels.plain(given, "`labels`"))]) != len(listed):
            raise DataError(
                f"There are {len(listed)} texts and {len(names)} labels. Give each one."
            )
        return cls._of(
            _gensim.paragraph_table(listed, names, _gensim.Settings(**settings), averages)
        )

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the zip that `save` or DL4J's `writeParagraphVectors` wrote."""
        table = word_vectors.read(path, None)
        training = table.training
        has_outputs = training and (training.negative or training.branches is not None)
        if not has_outputs or not 0 < len(table.labels) < len(table.words):
            raise FormatError(
                f"{path} is not a whole model of paragraph vectors: it lacks their labels or "
                "output weights. WordVectors.load reads the vectors that it has."
            )
        return cls._of(table)

    def save(self, path: PathLike) -> None:
        """Write DL4J's `.zip`."""
        if not as_path(path).name.lower().endswith(".zip"):
            raise ConfigError(
                f"Only a .zip holds paragraph vectors, but got the path {path}. For another "
                "format, save its `labels` or `words`."
            )
        word_vectors.write(self._table, path)

    def infer(self, text: _gensim.Sentence, *, epochs: int = 50) -> Array:
        """The vector of a new text, which is the same each time."""
        return self._inferrer(_gensim.words_of(text), whole(1).check(epochs, "`epochs` of infer"))

    def predict(self, texts: str | Iterable[_gensim.Sentence]) -> Array:
        """For each text, the label whose vector is nearest to its own."""
        listed = [texts] if isinstance(texts, str) else _gensim.checked_texts(texts)
        return np.array([self.labels.nearest(self.infer(text), 1)[0][0] for text in listed], str)

    @classmethod
    def _of(cls, table: Table) -> Self:
        self, labels = cls.__new__(cls), {*table.labels}
        is_label, names = (
            np.array([x in labels for x in table.words]),
            np.array(table.words, object),
        )
        self.labels = WordVectors(names[is_label], table.vectors[is_label])
        self.words = WordVectors(names[~is_label], table.vectors[~is_label])
        self._table = table
        return self

    @cached_property
    def _inferrer(self) -> _gensim.Inferrer:
        assert self._table.training is not None
        return _gensim.Inferrer(self._table, self._table.training)
