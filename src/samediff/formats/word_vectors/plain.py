"""Word vectors as lines of text, and in Google's binary format."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.word_vectors.table import Table

Row = tuple[str, Array]

_LONGEST_LINE = 1 << 22
_MOST_DIMENSIONS = 1 << 16
_PEEK = 1 << 12
_HEADER = re.compile(rb"\s*(\d{1,18})[ \t]+(\d{1,9})(?:[ \t]+-?\d+)?[ \t]*(?:\r\n|\r|\n)")
_NEVER_IN_TEXT = re.compile(rb"[^\t\n\r -~]")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_BLANKS = re.compile(r"[ \t]+")
_BASE64, _OLD_SPACE = "B64:", "_Az92_"
_FASTTEXT = b"\xba\x16\x4f\x2f"
_PICKLE = re.compile(rb"\x80[\x02-\x05]")


def read(stream: Any, limit: int | None) -> Table:
    """Read a stream of bytes that can seek. Call within `blaming`."""
    start = stream.read(_PEEK)
    stream.seek(0)
    if start.startswith(_FASTTEXT):
        raise UnsupportedError(
            "it is a model of fastText, whose .bin is not Google's. Pass its .vec file."
        )
    if _PICKLE.match(start):
        raise UnsupportedError(
            "it is a pickle, as gensim's `save` writes, and opening one can run code. Write the "
            "vectors with gensim's `save_word2vec_format`."
        )
    if (header := _HEADER.match(start)) and _is_binary(start[header.end() :], int(header[2])):
        stream.seek(header.end())
        with io.BufferedReader(stream) as buffered:
            return _table(islice(_binary_rows(buffered, int(header[1]), int(header[2])), limit))
    is_wide = start[:2] in (b"\xff\xfe", b"\xfe\xff")
    return _table(islice(_text_rows(lines(stream, "utf-16" if is_wide else "utf-8-sig")), limit))


def _table(rows: Iterator[Row]) -> Table:
    words: dict[str, None] = {}
    values, repeated = bytearray(), []
    for word, vector in rows:
        if word in words:
            repeated.append(word)
        else:
            words[word] = None
            values += vector.tobytes()
    if not words:
        raise FormatError("expected a word and its numbers on each line, but it has none")
    if repeated:
        warnings.warn(
            f"The file repeats words, {len(repeated):,} times in all and first {repeated[0]!r}. "
            "Each keeps its first vector.",
            stacklevel=5,
        )
    if spoilt := [word for word in words if "\ufffd" in word]:
        warnings.warn(
            f"The file has words that are not UTF-8, {len(spoilt):,} in all and first "
            f"{spoilt[0]!r}. They cannot be looked up; if they matter, save the file as UTF-8.",
            stacklevel=5,
        )
    vectors = np.frombuffer(values, "<f4").reshape(len(words), -1)
    if not (finite := np.isfinite(vectors).all(1)).all():
        raise FormatError(f"the vector of {[*words][finite.argmin()]!r} holds NaN or infinity")
    return Table([*words], vectors)


def lines(stream: Any, encoding: str = "utf-8-sig") -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that has any."""
    # word2vec cuts long words in the middle of a character.
    with io.TextIOWrapper(stream, encoding, errors="replace") as text:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise FormatError(f"line {number} has over {_LONGEST_LINE:,} characters")
            if line := line.strip(" \t\n"):
                is_simple = "\t" not in line and "  " not in line
                yield number, line.split(" ") if is_simple else _BLANKS.split(line)


def decoded(word: str) -> str:
    """A word as DL4J means it."""
    if word.startswith(_BASE64):
        return base64.b64decode(word.removeprefix(_BASE64)).decode(errors="replace")
    return word.replace(_OLD_SPACE, " ")


def encoded(word: str) -> str:
    return _BASE64 + base64.b64encode(word.encode()).decode()


def numbers(vector: Array) -> str:
    """With the fewest digits that give each float32 back."""
    return " ".join(vector.astype(np.float32).astype(str))


def write_text(table: Table, file: Any, spell: Callable[[str], str] | None = None) -> None:
    file.write(b"%d %d\n" % table.vectors.shape)
    for word, vector in zip(table.words, table.vectors, strict=True):
        file.write(f"{(spell or _spelled)(word)} {numbers(vector)}\n".encode())


def write_binary(table: Table, file: Any) -> None:
    file.write(b"%d %d\n" % table.vectors.shape)
    for word, vector in zip(table.words, table.vectors, strict=True):
        file.write(b"%s %s\n" % (_spelled(word).encode(), vector.astype("<f4").tobytes()))


def _spelled(word: str) -> str:
    """Other programs do not know base64, so only a word that would not read back gets it."""
    is_safe = word and not re.search(r"[\x00-\x20]", word) and _OLD_SPACE not in word
    return word if is_safe and not word.startswith(_BASE64) else encoded(word)


def _is_binary(body: bytes, dimensions: int) -> bool:
    """Whether the first word's vector has bytes that text has not, and is not a line of numbers."""
    values = re.sub(rb"^\s*\S+[ \t]?", b"", body)
    fields = re.split(rb"[\r\n]", values)[0].decode("latin-1").split()[:dimensions]
    if len(fields) >= min(dimensions, 4) and all(map(_NUMBER.fullmatch, fields[:4])):
        return False
    return _NEVER_IN_TEXT.search(values[: 4 * dimensions]) is not None


def _binary_rows(stream: io.BufferedReader, count: int, dimensions: int) -> Iterator[Row]:
    if not 0 < dimensions <= _MOST_DIMENSIONS:
        raise FormatError(f"expected 1 to {_MOST_DIMENSIONS:,} dimensions, but it has {dimensions}")
    for number in range(1, count + 1):
        word = b""
        while (ahead := stream.peek(1)) and (end := ahead.find(b" ")) < 0:
            if len(word := word + stream.read(len(ahead))) > _LONGEST_LINE:
                raise FormatError(f"word {number:,} has over {_LONGEST_LINE:,} bytes")
        word += stream.read(end + 1) if ahead else b""
        if len(values := stream.read(4 * dimensions)) < 4 * dimensions:
            raise FormatError(f"it declares {count:,} words, but ends in word {number:,}")
        yield (
            decoded(word[:-1].lstrip(b"\n").decode(errors="replace")),
            np.frombuffer(values, "<f4"),
        )


def _text_rows(numbered: Iterator[tuple[int, list[str]]]) -> Iterator[Row]:
    top, declared, found = [*islice(numbered, 2)], 0, 0
    if top and _is_header(top[0][1], top[-1][1]):
        declared, dimensions, top = int(top[0][1][0]), int(top[0][1][1]), top[1:]
    else:
        dimensions = len(top[0][1]) - 1 if top else 0
    for number, fields in chain(top, numbered):
        # GloVe has a few words with spaces in them, so the numbers are counted from the end.
        word, values = fields[: len(fields) - dimensions], fields[-dimensions:]
        if not 0 < dimensions < len(fields) or (len(word) > 1 and _NUMBER.fullmatch(word[-1])):
            raise FormatError(
                f"line {number}: expected a word and {dimensions or 'its'} numbers with spaces "
                f"between them, but it has {len(fields)} fields"
            )
        try:
            with np.errstate(over="ignore"):
                vector = np.array(values, "<f4")
        except ValueError as error:
            raise FormatError(f"line {number}: expected a word and numbers, but {error}") from None
        found += 1
        yield decoded(" ".join(word)), vector
    if 0 < found < declared:  # People cut these files on purpose, and leave the first line.
        warnings.warn(
            f"The file declares {declared:,} words, but has {found:,}. Unless it was cut on "
            "purpose, copy it again.",
            stacklevel=6,
        )


def _is_header(first: list[str], second: list[str]) -> bool:
    """Two or three whole numbers, unless they can only be a word with as many as the next has."""
    if len(first) not in (2, 3) or not all(re.fullmatch(r"-?\d{1,18}", x) for x in first):
        return False
    return len(second) != len(first) or int(first[1]) == len(second) - 1 or first is second
