"""A tokenizer of whole words or of characters, by the rules of Keras's."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

from samediff.config import is_whole, one_of, whole
from samediff.data.dataset import DataSet
from samediff.data.text.tokenizer import Encoded, Text, Tokenizer, named
from samediff.errors import ConfigError, DataError, FormatError
from samediff.files import PathLike, open_to_read

PADDING = ""
"""The token with the id 0. No text is cut into it."""

_PUNCTUATION = '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n'
_FILTERS = _PUNCTUATION + "\r"
_End = Annotated[str, one_of("an end of the text", ("pre", "post"))]


@named("words")
@dataclass(frozen=True, kw_only=True)
class WordTokenizer(Tokenizer):
    """Cuts text at `separator` and at any of `filters`, or with `characters` into those.

    The vocabulary starts with "", which stands for padding. A word that it lacks becomes the token
    `unknown`, or without one is left out. `padding` and `truncating` are "pre" or "post".

    >>> WordTokenizer.fit(["The cat sat.", "The dog!"]).encode("the dog barked")
    [2, 5, 1]
    """

    lowercase: bool = True
    filters: str = _FILTERS
    separator: str = " "
    characters: bool = False
    unknown: str | None = None
    padding: _End = "post"
    truncating: _End = "post"
    mask: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vocabulary[0] != PADDING:
            raise ConfigError(
                f"`vocabulary` of WordTokenizer must start with '', for padding, but starts with "
                f"{self.vocabulary[0]!r}. Write ['', *words]."
            )
        if self.unknown is not None and self.unknown not in self._ids:
            raise ConfigError(
                f"`unknown` of WordTokenizer is {self.unknown!r}, which the vocabulary lacks. "
                "Add it there."
            )
        if self.characters and (self.filters not in ("", _FILTERS) or self.separator != " "):
            raise ConfigError(
                "WordTokenizer got `characters`, which keeps every character, and also `filters` "
                "or `separator`. Leave those out, and take unwanted characters out of the texts."
            )
        if not self.separator:
            raise ConfigError("`separator` of WordTokenizer is empty. Pass characters=True.")

    @classmethod
    def fit(
        cls,
        texts: Iterable[str],
        *,
        max_words: int | None = None,
        min_count: int = 1,
        unknown: str | None = "[UNK]",
        **settings: Any,
    ) -> Self:
        """Take the `max_words` commonest words of those that occur `min_count` times."""
        whole(1).check(min_count, "`min_count` of fit")
        if max_words is not None:
            whole(1).check(max_words, "`max_words` of fit")
        special = [PADDING] if unknown is None else [PADDING, unknown]
        blank = cls(tuple(special), unknown=unknown, **settings)
        counts = Counter(word for text in blank._listed(texts) for word in blank._words(text))
        words = [word for word, n in counts.most_common() if n >= min_count and word != unknown]
        if not words:
            often = f"occurs {min_count} times. Lower `min_count`" if counts else "is there"
            raise DataError(
                f"Expected words to make a vocabulary of, but none {often}. Pass more text."
            )
        return replace(blank, vocabulary=(*special, *words[:max_words]))

    @classmethod
    def load(cls, path: PathLike, **settings: Any) -> Self:
        """Read what `to_json` of Keras's `Tokenizer` wrote.

        Unless `settings` say otherwise, it pads and cuts at the start and gives no mask, as
        Keras's `pad_sequences` does.
        """
        with open_to_read(path) as file:
            content = file.read()
        try:
            vocabulary, stored = _from_keras(json.loads(content))
            own = cls(vocabulary, padding="pre", truncating="pre", mask=False, **stored)
        except (ValueError, TypeError, LookupError, RecursionError, ConfigError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise FormatError(
                f"{path} is not the JSON of Keras's Tokenizer: {cause}. Write it with `to_json`."
            ) from None
        return replace(own, **settings)

    def tokenize(self, text: str) -> list[str]:
        return self._words(self._checked(text, "The text"))

    def _words(self, text: Text) -> list[str]:
        assert isinstance(text, str)
        text = text.lower() if self.lowercase else text
        if self.characters:
            return [*text]
        return [*filter(None, text.translate(self._to_separator).split(self.separator))]

    def _encoded(self, texts: list[Text]) -> list[Encoded]:
        other = None if self.unknown is None else self._ids[self.unknown]
        kept = (
            slice(self.max_length) if self.truncating == "post" else slice(-self.max_length, None)
        )
        rows = []
        for text in texts:
            found = (self._ids.get(word, other) for word in self._words(text))
            ids = [number for number in found if number is not None][kept]
            rows.append(Encoded(ids, [0] * len(ids)))
        return rows

    def _padded(self, rows: Any) -> DataSet:
        data = super()._padded(rows)
        return data if self.mask else DataSet(data.features)

    @cached_property
    def _to_separator(self) -> dict[int, str]:
        return dict.fromkeys(map(ord, self.filters), self.separator)

    @property
    def _pad_id(self) -> int:
        return 0

    @property
    def _pads_first(self) -> bool:
        return self.padding == "pre"


def _from_keras(data: Any) -> tuple[tuple[str, ...], dict[str, Any]]:
    data = json.loads(data) if isinstance(data, str) else data  # Often dumped twice.
    if not isinstance(data, dict) or not isinstance(config := data["config"], dict):
        raise ValueError(f"expected an object with the settings in `config`, not {data!r:.60}")
    limit = config["num_words"]
    limit = int(limit) if isinstance(limit, float) and limit.is_integer() else limit
    if limit is not None and not is_whole(limit, 0):
        raise ValueError(f"expected a whole number or null for `num_words`, not {limit!r:.60}")
    index = config["word_index"]
    index = dict(json.loads(index) if isinstance(index, str) else index)
    words = sorted(index, key=index.__getitem__)
    if [index[word] for word in words] != [*range(1, len(words) + 1)]:
        raise ValueError("expected the ids of `word_index` to count from 1 without a gap")
    vocabulary = (PADDING, *words)[: limit or None]
    cuts = {"filters": config["filters"], "separator": config["split"]}
    return vocabulary, {
        "lowercase": config["lower"],
        **({} if config["char_level"] else cuts),  # Keras does not use them on characters.
        "characters": config["char_level"],
        "unknown": config["oov_token"] if words else None,
    }
