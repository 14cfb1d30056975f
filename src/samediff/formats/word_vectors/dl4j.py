"""The zip of DL4J's `Word2Vec` and `ParagraphVectors`."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from samediff.arrays import Array
from samediff.errors import FormatError
from samediff.files import PathLike
from samediff.formats.archive import Archive, json_bytes, write_archive
from samediff.formats.word_vectors import plain
from samediff.formats.word_vectors.table import MAX_BYTES, Table, Training

VECTORS = "syn0.txt"
_BRANCHES, _CONTEXTS, _CODES, _PATHS = "syn1.txt", "syn1Neg.txt", "codes.txt", "huffman.txt"
_COUNTS, _CONFIG, _LABELS = "frequencies.txt", "config.json", "labels.txt"
_ALGORITHMS = "org.deeplearning4j.models.embeddings.learning.impl"


def read(archive: Archive, limit: int | None) -> Table:
    with archive.reading(VECTORS), archive.stream(VECTORS, MAX_BYTES) as (entry, _):
        table = plain.read(entry, limit)
    labels = [*_by_word(archive, _LABELS).keys() & {*table.words}]
    labels.sort(key={word: row for row, word in enumerate(table.words)}.__getitem__)
    is_whole = limit is None or len(table.words) < limit
    training = _training(archive, table, bool(labels)) if is_whole else None
    return Table(table.words, table.vectors, labels, training)


def write(table: Table, path: PathLike) -> None:
    words, has_labels = table.words, bool(table.labels)
    # DL4J may number the words by their counts, so made-up ones must fall.
    training = table.training or Training(range(len(words), 0, -1))
    plain.write_text(table, vectors := io.BytesIO(), plain.encoded)
    element = "CBOW" if training.averages and not has_labels else "SkipGram"
    config = {
        "layersSize": table.vectors.shape[1],
        "vocabSize": len(words),
        "minWordFrequency": 1,
        "window": training.window,
        "negative": training.negative,
        "useHierarchicSoftmax": training.branches is not None,
        "elementsLearningAlgorithm": f"{_ALGORITHMS}.elements.{element}",
    }
    if has_labels:
        sequence = "DM" if training.averages else "DBOW"
        config["sequenceLearningAlgorithm"] = f"{_ALGORITHMS}.sequence.{sequence}"
    counts = {word: (count, 0) for word, count in zip(words, training.counts, strict=True)}
    entries = {
        VECTORS: vectors.getvalue(),
        _BRANCHES: _matrix_bytes(training.branches),
        _CONTEXTS: _matrix_bytes(training.contexts),
        _CODES: _by_word_bytes(words, training.codes),
        _PATHS: _by_word_bytes(words, training.paths),
        _COUNTS: _by_word_bytes(words, counts),
        _CONFIG: json_bytes(config),
    }
    write_archive(
        path, entries | ({_LABELS: _by_word_bytes(table.labels, {})} if has_labels else {})
    )


def _training(archive: Archive, table: Table, has_labels: bool) -> Training | None:
    if _CONFIG not in archive.names:
        return None
    rows, width = table.vectors.shape
    contexts, branches = _matrix(archive, _CONTEXTS, width), _matrix(archive, _BRANCHES, width)
    counts, codes, paths = (_by_word(archive, name) for name in (_COUNTS, _CODES, _PATHS))
    with archive.reading(_CONTEXTS):
        if contexts is not None and len(contexts) != rows:
            raise FormatError(f"expected a row for each of {rows:,} words, not {len(contexts):,}")
    with archive.reading(_PATHS):
        for word, path in paths.items() if branches is not None else ():
            if len(path) < len(codes.get(word, ())):
                raise FormatError(f"the path of {word!r} is shorter than its code")
            path[:] = path[: len(codes.get(word, ()))]
            if branches is not None and not all(0 <= node < len(branches) for node in path):
                raise FormatError(f"the path of {word!r} leaves the rows of {_BRANCHES}")
    with archive.reading(_CONFIG):
        config = archive.json(_CONFIG)
        key = "sequenceLearningAlgorithm" if has_labels else "elementsLearningAlgorithm"
        return Training(
            counts=[max([*counts.get(word, ()), 1][0], 1) for word in table.words],
            window=int(config.get("window", 5)),
            averages=str(config.get(key)).endswith((".DM", ".CBOW")),
            negative=int(config.get("negative", 0)) if contexts is not None else 0,
            contexts=contexts,
            branches=branches,
            codes=codes,
            paths=paths,
        )


def _fields(archive: Archive, name: str) -> Iterator[list[str]]:
    if name in archive.names:
        with archive.stream(name, MAX_BYTES) as (entry, _):
            yield from (fields for _, fields in plain.lines(entry))


def _by_word(archive: Archive, name: str) -> dict[str, list[int]]:
    with archive.reading(name):
        rows = _fields(archive, name)
        return {plain.decoded(word): [int(float(x)) for x in rest] for word, *rest in rows}


def _matrix(archive: Archive, name: str, width: int) -> Array | None:
    with archive.reading(name):
        rows = [np.array(fields, np.float32) for fields in _fields(archive, name)]
        if odd := [len(row) for row in rows if len(row) != width]:
            raise FormatError(f"expected {width} numbers on each line, but one has {odd[0]}")
        return np.array(rows) if rows else None


def _by_word_bytes(words: Iterable[str], values: Mapping[str, Sequence[int]]) -> bytes:
    rows = ([plain.encoded(word), *map(str, values.get(word, ()))] for word in words)
    return "".join(" ".join(row) + "\n" for row in rows).encode()


def _matrix_bytes(matrix: Array | None) -> bytes:
    return b"" if matrix is None else "".join(plain.numbers(row) + "\n" for row in matrix).encode()
