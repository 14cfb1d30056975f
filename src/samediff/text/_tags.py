"""Text with labels in it: DL4J's `ContextLabelRetriever`."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from samediff.errors import ConfigError, DataError

_TAG = re.compile(r"<(/?)(\w[\w.:-]*)>")


class Span(NamedTuple):
    """The tokens from `start` up to, but not including, `end`."""

    start: int
    end: int
    label: str


class TaggedText(NamedTuple):
    """Tokens without the tags, and the spans that the tags marked."""

    tokens: list[str]
    spans: list[Span]

    @property
    def labels(self) -> list[str | None]:
        """The label of each token, or None outside all spans."""
        labels: list[str | None] = [None] * len(self.tokens)
        for start, end, label in self.spans:
            labels[start:end] = [label] * (end - start)
        return labels


def parse_tags(text: str, tokenize: Callable[[str], Iterable[str]] = str.split) -> TaggedText:
    """Take the tags out of `text`, and cut what is between them with `tokenize`.

    >>> parse_tags("<PER>Ada Lovelace</PER> lived in <LOC> London </LOC>").spans
    [Span(start=0, end=2, label='PER'), Span(start=4, end=5, label='LOC')]
    """
    if not isinstance(text, str):
        raise DataError(f"parse_tags takes one string, but got {text!r:.80}. Call it for each.")
    if not callable(tokenize):
        raise ConfigError(
            f"`tokenize` of parse_tags must be a function, but got a {type(tokenize).__name__}. "
            "For a tokenizer, pass its `tokenize` method."
        )
    tokens: list[str] = []
    spans, opened, start, done = [], None, 0, 0
    for tag in _TAG.finditer(text):
        tokens += tokenize(text[done : tag.start()])
        done = tag.end()
        if opened is None and tag[1]:
            raise DataError(f"{_place(tag)} closes nothing. Put <{tag[2]}> before it.")
        if opened is None:
            opened, start = tag, len(tokens)
        elif tag[0] == f"</{opened[2]}>":
            spans.append(Span(start, len(tokens), tag[2]))
            opened = None
        else:
            raise DataError(
                f"{_place(opened)} needs </{opened[2]}>, but the next tag is {_place(tag)}. "
                "Close each tag with its own name before another begins."
            )
    if opened is not None:
        raise DataError(f"{_place(opened)} is never closed. Put </{opened[2]}> after its words.")
    return TaggedText([*tokens, *tokenize(text[done:])], spans)


def _place(tag: re.Match[str]) -> str:
    before = tag.string[: tag.start()]
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return f"{tag[0]} at line {line}, column {column}"
