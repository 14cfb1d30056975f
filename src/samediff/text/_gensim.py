"""Learning vectors with gensim, and carrying its models to and from a `Table`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from samediff.arrays import Array
from samediff.config import Accepts, Config, Count, Positive, is_whole
from samediff.data.text.words import PADDING, WordTokenizer
from samediff.errors import DataError, UnsupportedError
from samediff.formats.word_vectors.table import Table, Training

Sentence = str | Sequence[str]

_SPLITTER = WordTokenizer((PADDING,))
_SEED = Accepts("a whole number from 0 to 2**32 - 1", lambda v: is_whole(v, 0) and v < 2**32, int)
_MOST_WORDS = 10_000  # gensim drops the rest of a sentence.
_RATES = (0.025, 0.0001)


@dataclass(frozen=True, kw_only=True)
class Settings(Config):
    """The keywords of both `fit` methods."""

    dimensions: Count = 100
    window: Count = 5
    min_count: Count = 5
    epochs: Count = 5
    negative: Count = 5
    learning_rate: Positive = _RATES[0]
    seed: Annotated[int, _SEED] = 0
    threads: Count = 1

    def for_gensim(self) -> dict[str, Any]:
        ours = vars(self) | {"min_alpha": min(_RATES[1], self.learning_rate)}
        names = {"dimensions": "vector_size", "learning_rate": "alpha", "threads": "workers"}
        return {names.get(name, name): value for name, value in ours.items()}


def checked_texts(texts: Any) -> Iterable[Sentence]:
    """Refuse what can be iterated over, and yet does not give texts."""
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise DataError(
            f"Expected a list of texts, but got a {type(texts).__name__}. Pass its texts alone, "
            "as a list or one column."
        )
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise DataError(
            f"Expected a list of texts, but got {texts!r:.80}. Pass its lines, or an open file."
        )
    return texts


def words_of(sentence: Any, place: str = "The text") -> list[str]:
    """A list of tokens as it is, and a string cut as `WordTokenizer` does by default."""
    if isinstance(sentence, str):
        return _SPLITTER.tokenize(sentence)
    is_list = isinstance(sentence, Iterable) and not isinstance(sentence, Iterator | Mapping)
    if not is_list or not all(isinstance(x, str) for x in sentence):
        raise DataError(
            f"{place} must be a string or a list of words, but is {sentence!r:.80}. Make it a "
            "list, or use '' for a missing text."
        )
    return [*sentence]


def word_table(sentences: Iterable[Sentence], settings: Settings, averages: bool) -> Table:
    model = _models().Word2Vec(sg=not averages, **settings.for_gensim())
    _train(model, _Corpus(sentences, None), settings)
    return _table(model, averages, [], np.zeros((0, settings.dimensions), np.float32))


def paragraph_table(
    texts: Iterable[Sentence], labels: Sequence[str], settings: Settings, averages: bool
) -> Table:
    model = _models().Doc2Vec(dm=averages, dm_mean=1, dbow_words=1, **settings.for_gensim())
    _train(model, _Corpus(texts, labels), settings)
    return _table(model, averages, model.dv.index_to_key, model.dv.vectors)


class Inferrer:
    """Finds the vector of a new paragraph, while all other weights stand still."""

    def __init__(self, table: Table, training: Training) -> None:
        labels = {*table.labels}
        rows = [row for row, word in enumerate(table.words) if word not in labels]
        self._averages, words = training.averages, [table.words[row] for row in rows]
        self._model = model = _models().Doc2Vec(
            vector_size=table.vectors.shape[1],
            window=training.window,
            dm=training.averages,
            dm_mean=1,
            negative=training.negative,
            hs=training.branches is not None,
            min_count=1,
            sample=0,
            sorted_vocab=False,
        )
        model.build_vocab_from_freq({table.words[row]: training.counts[row] for row in rows})
        order = [model.wv.key_to_index[word] for word in words]
        model.wv.vectors[order] = table.vectors[rows]
        if training.negative and training.contexts is not None:
            model.syn1neg[order] = training.contexts[rows]
        if training.branches is not None:
            model.syn1 = np.array(training.branches, np.float32)
            for word in words:
                model.wv.set_vecattr(word, "code", np.array(training.codes.get(word, ()), np.uint8))
                model.wv.set_vecattr(word, "point", np.array(training.paths.get(word, ()), "u4"))

    def __call__(self, words: list[str], epochs: int) -> Array:
        """gensim's `infer_vector` starts from a hash that differs in each process."""
        model, module = self._model, _models().doc2vec
        if not (known := [word for word in words if word in model.wv]):
            raise DataError(
                f"The model knows no word of {' '.join(words)!r:.80}, so the text has no vector. "
                "If it was trained on lists of tokens, pass such a list."
            )
        step = module.train_document_dm if self._averages else module.train_document_dbow
        vector, model.random = (
            np.zeros((1, model.vector_size), np.float32),
            np.random.RandomState(0),
        )
        own = {"doctag_vectors": vector, "doctags_lockf": np.ones(1, np.float32)}
        for rate in np.linspace(*_RATES, epochs):
            for part in _pieces(known):
                step(model, part, [0], rate, learn_words=False, learn_hidden=False, **own)
        return np.ravel(vector)


class _Corpus:
    """gensim reads it once for the vocabulary, and once in each epoch."""

    def __init__(self, texts: Iterable[Sentence], labels: Sequence[str] | None) -> None:
        self._texts = [*texts] if isinstance(texts, Iterator) else checked_texts(texts)
        self._labels = labels

    def __iter__(self) -> Iterator[Any]:
        tagged = _models().doc2vec.TaggedDocument
        for number, text in enumerate(self._texts):
            for part in _pieces(words_of(text, f"Text {number}")):
                yield part if self._labels is None else tagged(part, [self._labels[number]])


def _pieces(words: list[str]) -> Iterator[list[str]]:
    return (words[at : at + _MOST_WORDS] for at in range(0, max(len(words), 1), _MOST_WORDS))


def _train(model: Any, corpus: _Corpus, settings: Settings) -> None:
    model.build_vocab(corpus)
    if not len(model.wv):
        raise DataError(
            f"No word occurs {settings.min_count} times in the texts. Lower `min_count`, or pass "
            "more text."
        )
    model.train(corpus, total_examples=model.corpus_count, epochs=settings.epochs)


def _table(model: Any, averages: bool, labels: list[str], paragraphs: Array) -> Table:
    words = model.wv.index_to_key
    if both := [label for label in labels if label in model.wv]:
        raise DataError(
            f"The label {both[0]!r} is also a word of the texts, and the two would share a vector. "
            "Write the labels in capitals, or give them a prefix."
        )
    training = Training(
        counts=[int(model.wv.get_vecattr(word, "count")) for word in words] + [1] * len(labels),
        window=model.window,
        averages=averages,
        negative=model.negative,
        contexts=np.concatenate([model.syn1neg, np.zeros_like(paragraphs)]),
    )
    return Table(words + labels, np.concatenate([model.wv.vectors, paragraphs]), labels, training)


def _models() -> Any:
    try:
        from gensim import models
    except ImportError:
        raise UnsupportedError("This needs gensim: pip install 'samediff[text]'.") from None
    return models
