"""Word vectors."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from samediff.arrays import Array, as_array
from samediff.config import one_of, whole
from samediff.data.text.tokenizer import Tokenizer
from samediff.errors import ConfigError, DataError, SameDiffError, ShapeError
from samediff.files import PathLike
from samediff.formats import word_vectors
from samediff.formats.word_vectors.table import Table
from samediff.text import _gensim

_ALGORITHM = one_of("an algorithm", ("skipgram", "cbow"))


class _NoSuchWordError(SameDiffError, KeyError):
    __str__ = Exception.__str__


class WordVectors:
    """A vector for each word. Words are compared by the cosine between their vectors.

    >>> vectors = WordVectors(["up", "high", "left"], [[0, 1], [0.1, 2], [-1, 0]])
    >>> [word for word, cosine in vectors.nearest("up")]
    ['high', 'left']
    """

    def __init__(self, words: Iterable[str], vectors: Any) -> None:
        is_list = isinstance(words, Iterable) and not isinstance(words, str | set)
        listed = [*words] if is_list else []
        if not is_list or not all(isinstance(word, str) for word in listed):
            raise DataError(
                f"`words` must be a list of strings, but got {listed or words!r:.80}. Pass one "
                "for each row, in order; to read a file, use WordVectors.load."
            )
        matrix = np.array(as_array(vectors, "the vectors"), np.float32)
        if matrix.ndim != 2 or len(matrix) != len(listed) or not matrix.size:
            raise ShapeError(
                f"Expected a row of numbers for each of the {len(listed)} words, but got the shape "
                f"{matrix.shape}."
            )
        if (common := Counter(listed).most_common(1)[0])[1] > 1:
            raise DataError(f"`words` has {common[0]!r} more than once. Give it one vector.")
        if not np.isfinite(matrix).all():
            raise DataError("The vectors hold NaN or infinity. Leave those words out.")
        self._adopt(Table([*map(str, listed)], matrix))

    @classmethod
    def fit(
        cls, texts: Iterable[_gensim.Sentence], *, algorithm: str = "skipgram", **settings: Any
    ) -> Self:
        """Train Word2Vec on strings or lists of tokens, by "skipgram" or "cbow".

        `settings` are `dimensions`, `window`, `min_count`, `epochs`, `negative`, `learning_rate`,
        `seed` and `threads`.
        """
        averages = _ALGORITHM.check(algorithm, "`algorithm` of fit") == "cbow"
        return cls._of(_gensim.word_table(texts, _gensim.Settings(**settings), averages))

    @classmethod
    def load(cls, path: PathLike, *, max_words: int | None = None) -> Self:
        """Read text, Google's binary or DL4J's zip, by content. `max_words` keeps the first."""
        if max_words is not None:
            whole(1).check(max_words, "`max_words` of load")
        return cls._of(word_vectors.read(path, max_words))

    def save(self, path: PathLike) -> None:
        """Write `.txt`, `.vec` or `.bin`, each perhaps with `.gz`, or DL4J's `.zip`."""
        word_vectors.write(self._table, path)

    @property
    def words(self) -> tuple[str, ...]:
        """The words, in the order of the rows."""
        return self._words

    @property
    def vectors(self) -> Array:
        """All vectors, `(words, dimensions)`. The array is read-only."""
        return self._table.vectors

    def __len__(self) -> int:
        return len(self._words)

    def __iter__(self) -> Iterator[str]:
        return iter(self._words)

    def __contains__(self, word: object) -> bool:
        return word in self._rows

    def __getitem__(self, word: str) -> Array:
        return np.array(self.vectors[self._row(word)])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} of {self.vectors.shape[1]} dimensions>"

    def similarity(self, first: Any, second: Any) -> float:
        """The cosine between two words or vectors."""
        return float(self._direction(first) @ self._direction(second))

    def nearest(self, word: Any, count: int = 10) -> list[tuple[str, float]]:
        """The other words that are most like a word or a vector, with their cosines."""
        return self._ranked(self._direction(word), count, [word])

    def analogy(self, a: str, b: str, c: str, count: int = 1) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to these: ("man", "king", "woman") gives "queen"."""
        target = self._direction(b) - self._direction(a) + self._direction(c)
        return self._ranked(self._direction(target), count, [a, b, c])

    def weights_for(self, tokenizer: Tokenizer) -> Array:
        """An embedding's table: a row for each token, of zeros for one that has no vector."""
        if not isinstance(tokenizer, Tokenizer):
            raise ConfigError(
                f"Expected a tokenizer, but got {tokenizer!r:.80}. For all the words, make "
                "text.WordTokenizer(['', *vectors.words])."
            )
        rows = np.array([self._rows.get(token, -1) for token in tokenizer.vocabulary])
        if (rows < 0).all():
            raise DataError(
                f"None of the tokens, such as {tokenizer.vocabulary[-3:]}, is among the words, "
                f"such as {self._words[:3]}. Check the tokenizer's `lowercase`, and the language."
            )
        return np.where(rows[:, None] < 0, 0, self.vectors[rows])

    @classmethod
    def _of(cls, table: Table) -> Self:
        self = cls.__new__(cls)
        self._adopt(table)
        return self

    def _adopt(self, table: Table) -> None:
        table.vectors.flags.writeable = False
        self._table, self._words = table, tuple(table.words)
        self._rows = {word: row for row, word in enumerate(table.words)}

    @cached_property
    def _lengths(self) -> Array:
        lengths: Array = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        return np.where(lengths == 0, 1, lengths)

    def _row(self, word: str) -> int:
        if not isinstance(word, str) or word not in self._rows:
            spellings = (change(str(word)) for change in (str.lower, str.title, str.upper))
            other = next((spelling for spelling in spellings if spelling in self._rows), None)
            fix = f"Did you mean {other!r}?" if other else "Test with `word in vectors` first."
            raise _NoSuchWordError(f"There is no vector for {word!r}. {fix}")
        return self._rows[word]

    def _direction(self, given: Any) -> Array:
        """A vector of length 1, or of zeros."""
        vector = self[given] if isinstance(given, str) else as_array(given, "the vector")
        if vector.shape != self.vectors.shape[1:] or not np.isfinite(vector).all():
            raise ShapeError(
                f"Expected a word, or a vector of {self.vectors.shape[1]} finite numbers, but got "
                f"{given!r:.80}."
            )
        return np.asarray(vector / (np.linalg.norm(vector) or 1), np.float32)

    def _ranked(self, direction: Array, count: int, without: list[Any]) -> list[tuple[str, float]]:
        cosines = self.vectors @ direction / self._lengths
        left_out = {self._rows[word] for word in without if isinstance(word, str)}
        cosines[[*left_out]] = -np.inf
        count = min(whole(1).check(count, "`count`"), len(self) - len(left_out))
        best = np.sort(np.argpartition(-cosines, count - 1)[:count])
        best = best[np.argsort(-cosines[best], kind="stable")]
        return [(self._words[row], float(cosines[row])) for row in best]
