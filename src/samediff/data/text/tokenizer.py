"""What tokenizers share: from texts to padded ids."""

import dataclasses
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from samediff.config import Accepts, Config, is_whole, registry
from samediff.data.dataset import DataSet
from samediff.errors import ConfigError, DataError

Text: TypeAlias = str | tuple[str, str]

named = registry("tokenizer")

_LONGEST = 1 << 20
_LENGTH = Accepts(
    f"a whole number from 1 to {_LONGEST:,}", lambda v: is_whole(v, 1) and v <= _LONGEST, int
)
_LENGTH_STEP = 16  # Each length compiles a program, so there should be few.
_IDS_AT_A_TIME = 1 << 20


class Encoded(NamedTuple):
    """One text or pair, cut to length and not yet padded."""

    ids: Sequence[int]
    segments: Sequence[int]


@dataclass(frozen=True)
class Tokenizer(Config):
    """A vocabulary, in which a token's place is its id, and the rules for cutting text."""

    vocabulary: tuple[str, ...] = field(repr=False)
    _: KW_ONLY
    max_length: Annotated[int, _LENGTH] = 128
    fixed_length: bool = True

    _takes_pairs: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        given: Any = self.vocabulary
        is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping | set)
        tokens = tuple(given) if is_list else ()
        place = f"`vocabulary` of {type(self).__name__}"
        if not tokens or not all(isinstance(token, str) for token in tokens):
            raise ConfigError(
                f"{place} must be a list of tokens in the order of their ids, but got "
                f"{given!r:.80}. To read a file, use `{type(self).__name__}.load`."
            )
        self._set("vocabulary", tuple(map(str, tokens)))
        if len(self._ids) < len(tokens):
            ((token, _),) = Counter(tokens).most_common(1)
            raise ConfigError(f"{place} has {token!r} more than once. Give each token one id.")

    def __len__(self) -> int:
        return len(self.vocabulary)

    def __getstate__(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in dataclasses.fields(self)}

    @abstractmethod
    def tokenize(self, text: str) -> list[str]:
        """All the tokens of `text`, without any that `encode` adds."""

    def encode(self, text: Text) -> list[int]:
        """The ids of one text or pair, cut to `max_length` and not padded."""
        return [*self._encoded([self._checked(text, "The text")])[0].ids]

    def transform(self, texts: str | Iterable[Text], labels: Any = None) -> DataSet:
        """A `DataSet` whose features are padded ids, `(examples, steps)`, with their mask."""
        return dataclasses.replace(self._padded(self._encoded(self._listed(texts))), labels=labels)

    @abstractmethod
    def _encoded(self, texts: list[Text]) -> list[Encoded]:
        """The ids of texts that have been checked."""

    @property
    @abstractmethod
    def _pad_id(self) -> int:
        """What fills a short text up."""

    @property
    def _inputs(self) -> int:
        """The number of arrays that it gives: the ids, and perhaps their segments."""
        return 1

    @property
    def _pads_first(self) -> bool:
        return False

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.vocabulary)}

    def _parts(self, texts: Any) -> Iterator[DataSet]:
        """`transform` in at least one part, each of bounded size."""
        listed, size = self._listed(texts), _IDS_AT_A_TIME // self.max_length
        for start in range(0, max(len(listed), 1), size):
            yield self._padded(self._encoded(listed[start : start + size]))

    def _padded(self, rows: Sequence[Encoded]) -> DataSet:
        steps = self.max_length
        if not self.fixed_length:
            longest = max([1, *(len(row.ids) for row in rows)])
            steps = min(steps, longest + -longest % _LENGTH_STEP)
        ids = np.full((len(rows), steps), self._pad_id, np.int32)
        segments, mask = np.zeros_like(ids), np.zeros(ids.shape, np.float32)
        for number, row in enumerate(rows):
            count = max(len(row.ids), 1)  # Layers refuse a sequence without a step.
            span = slice(steps - count, None) if self._pads_first else slice(count)
            mask[number, span] = 1
            if row.ids:
                ids[number, span], segments[number, span] = row
        if self._inputs == 1:
            return DataSet(ids, features_mask=mask)
        return DataSet([ids, segments], features_mask=[mask, mask])

    def _listed(self, texts: Any) -> list[Text]:
        if isinstance(texts, Mapping | bytes) or not isinstance(texts, Iterable):
            raise DataError(
                f"Expected a text or a list of texts, but got a {type(texts).__name__}. "
                "For ids, pass a DataSet."
            )
        if hasattr(texts, "columns"):
            raise DataError("Expected texts, but got a table. Pass its column of text.")
        each = [texts] if isinstance(texts, str) else texts
        return [self._checked(text, f"Text {number}") for number, text in enumerate(each)]

    def _checked(self, text: Any, place: str) -> Text:
        is_pair = isinstance(text, list | tuple | np.ndarray) and len(text) == 2
        parts = [*text] if is_pair and self._takes_pairs else [text]
        if not all(isinstance(part, str) for part in parts):
            expected = "a string or a pair of strings" if self._takes_pairs else "a string"
            raise DataError(
                f"{place} must be {expected}, but is {text!r:.80}. Use '' for a missing text."
            )
        # Half of a surrogate pair, as is left of an emoji that was cut, is not UTF-8.
        first, *second = (part.encode(errors="ignore").decode() for part in parts)
        return (first, second[0]) if second else first
