"""BERT's tokenizer, on the `tokenizers` library."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from samediff.data.text.tokenizer import Encoded, Text, Tokenizer, named
from samediff.errors import ConfigError, FormatError, UnsupportedError
from samediff.files import PathLike, as_path, open_to_read
from samediff.hub import NotOnHubError, hub_file

PAD, UNKNOWN, START, END, MASK = SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_NEEDED = PAD, UNKNOWN, START, END
_VOCABULARY, _SETTINGS = "vocab.txt", "tokenizer_config.json"
_FIXED = {
    "tokenize_chinese_chars": True,
    "do_basic_tokenize": True,
    "word_tokenizer_type": "basic",
    "subword_tokenizer_type": "wordpiece",
    "padding_side": "right",
    "truncation_side": "right",
}


@named("wordpiece")
@dataclass(frozen=True, kw_only=True)
class WordPieceTokenizer(Tokenizer):
    """Cuts a text, or a pair of texts, into BERT's pieces between `[CLS]` and `[SEP]`.

    A pair that is too long loses pieces from the end of its longer text. With `segments`, a second
    array of features has 1 for the pieces of the second text. `strip_accents` follows `lowercase`
    unless it is given.
    """

    lowercase: bool = True
    strip_accents: bool | None = None
    segments: bool = False

    _takes_pairs = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if missing := [token for token in _NEEDED if token not in self._ids]:
            raise ConfigError(
                f"`vocabulary` of WordPieceTokenizer lacks {', '.join(missing)}. "
                f"Pass the whole {_VOCABULARY} of a BERT model."
            )
        if self.max_length < 5:
            raise ConfigError(
                f"`max_length` of WordPieceTokenizer must be at least 5, to hold a pair with its "
                f"{START} and {END}, but got {self.max_length}."
            )

    @classmethod
    def load(cls, path: PathLike, **settings: Any) -> Self:
        """Read a `vocab.txt` or its folder, and heed a `tokenizer_config.json` beside it."""
        if (file := as_path(path).expanduser()).is_dir():
            file /= _VOCABULARY
        tokens, beside = _tokens(file), file.with_name(_SETTINGS)
        is_stated = file.name.lower() == _VOCABULARY and beside.is_file()
        return cls(tokens, **(_stated(beside) if is_stated else {}) | settings)

    @classmethod
    def pretrained(cls, name: str, **settings: Any) -> Self:
        """The tokenizer of a model on the Hugging Face hub: "google-bert/bert-base-uncased"."""
        if as_path(name).expanduser().is_dir():
            return cls.load(name, **settings)
        tokens = _tokens(hub_file(name, _VOCABULARY))
        try:
            stated = _stated(hub_file(name, _SETTINGS))
        except NotOnHubError:
            stated = {}
        return cls(tokens, **stated | settings)

    def tokenize(self, text: str) -> list[str]:
        checked = self._checked(text, "The text")
        (row,) = self._cutter.encode_batch([checked], add_special_tokens=False)
        return [self.vocabulary[number] for number in row.ids]

    def _encoded(self, texts: list[Text]) -> list[Encoded]:
        return [Encoded(row.ids, row.type_ids) for row in self._encoder.encode_batch(texts)]

    @cached_property
    def _cutter(self) -> Any:
        return self._library(None)

    @cached_property
    def _encoder(self) -> Any:
        return self._library(self.max_length)

    def _library(self, max_length: int | None) -> Any:
        try:
            import tokenizers
        except ImportError:
            raise UnsupportedError(
                "WordPiece needs the library `tokenizers`: pip install 'samediff[text]'."
            ) from None
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(self._description(max_length)))
        tokenizer.add_special_tokens([token for token in SPECIAL if token in self._ids])
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # New in 1.0.

    def _description(self, max_length: int | None) -> dict[str, Any]:
        """A `tokenizer.json`, which every version of the library reads; their classes differ."""
        cut = {"max_length": max_length, "strategy": "LongestFirst", "stride": 0}
        return {
            "version": "1.0",
            "added_tokens": [],
            "normalizer": {
                "type": "BertNormalizer",
                "clean_text": True,
                "handle_chinese_chars": True,
                "lowercase": self.lowercase,
                "strip_accents": self.strip_accents,
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "model": {
                "type": "WordPiece",
                "vocab": self._ids,
                "unk_token": UNKNOWN,
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
            },
            "post_processor": {
                "type": "BertProcessing",
                "cls": [START, self._ids[START]],
                "sep": [END, self._ids[END]],
            },
            "truncation": cut | {"direction": "Right"} if max_length else None,
        }

    @property
    def _pad_id(self) -> int:
        return self._ids[PAD]

    @property
    def _inputs(self) -> int:
        return 1 + self.segments


def _tokens(path: PathLike) -> tuple[str, ...]:
    """A token's id is its line, so an empty line among the tokens would leave the ids in doubt."""
    with open_to_read(path) as file:
        content = file.read()
    try:
        text = content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        raise FormatError(
            f"{path} is not UTF-8 at byte {error.start:,}. Save the vocabulary as UTF-8."
        ) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n \t")
    tokens = [line.rstrip(" \t") for line in text.split("\n")]
    if missing := [token for token in _NEEDED if token not in tokens]:
        came = f"lacks them, and starts with {text[:40]!r}" if text else "is empty"
        raise FormatError(
            f"{path} must have a token on each line, with {', '.join(missing)} among them, but "
            f"{came}. Pass the whole {_VOCABULARY} of a BERT model."
        )
    lines: dict[str, int] = {}
    for line, token in enumerate(tokens, 1):
        if not token:
            raise FormatError(
                f"{path}, line {line}: expected a token, but the line is empty. Its number is its "
                "token's id, so remove it, or write an unused token in it."
            )
        if (first := lines.setdefault(token, line)) != line:
            raise FormatError(
                f"{path}, line {line}: expected a new token, but {token!r} is also on line "
                f"{first}. BERT uses the later id, so write an unused token on line {first}."
            )
    return tuple(tokens)


def _stated(path: PathLike) -> dict[str, Any]:
    with open_to_read(path) as file:
        content = file.read()
    try:
        config = dict(json.loads(content))
        added = {token["content"] for token in config.get("added_tokens_decoder", {}).values()}
        whole = (added | {*(config.get("never_split") or ())}) - {*SPECIAL}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise FormatError(
            f"{path} is not the JSON of a tokenizer's settings ({error!r}). Copy it again."
        ) from None
    needs = [f"`{k}` {config[k]!r}" for k, own in _FIXED.items() if config.get(k, own) != own]
    if whole:
        needs.append(f"added tokens that are never split, {sorted(whole, key=str)!r:.80}")
    if needs:
        raise UnsupportedError(
            f"{path} asks for what WordPieceTokenizer cannot do: {'; '.join(needs)}. For plain "
            f"WordPiece, whose ids may differ, copy {_VOCABULARY} elsewhere and load that."
        )
    names = {"do_lower_case": "lowercase", "strip_accents": "strip_accents"}
    return {ours: config[theirs] for theirs, ours in names.items() if theirs in config}
