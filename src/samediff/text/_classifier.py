"""An imported BERT with a head for classes, and its vocabulary."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from samediff import config, ops
from samediff.arrays import Array
from samediff.data.text.tokenizer import Text
from samediff.data.text.wordpiece import WordPieceTokenizer
from samediff.errors import ConfigError, FormatError
from samediff.evaluation import Evaluation
from samediff.files import PathLike
from samediff.formats import companions
from samediff.graph import SameDiff
from samediff.text import _labels
from samediff.text._iterator import BertIterator, checked_tokenizer
from samediff.train import Adam, History, Listener
from samediff.train.updaters import UPDATER, Updater

_FILE = companions.Companion("BertClassifier", "classifier.json", version=1)
_IDS, _SEGMENTS, _MASK = "input_ids", "token_type_ids", "attention_mask"
_STATES = "last_hidden_state"
_LABELS, _PROBABILITIES = "classifier/labels", "classifier/probabilities"
_TEXTS_AT_A_TIME = 32


class BertClassifier:
    """Classifies texts or pairs of texts by the mean of an encoder's last hidden states.

    Args:
        encoder: A graph with the names of Hugging Face's ONNX files: "input_ids",
            "attention_mask", perhaps "token_type_ids", and "last_hidden_state". It is copied.
        updater: By default `Adam(5e-5)`.

    Attributes:
        graph: The encoder with its head, whose output is "classifier/probabilities".
    """

    def __init__(
        self,
        encoder: SameDiff,
        tokenizer: WordPieceTokenizer,
        class_names: Iterable[Any],
        *,
        updater: Updater | None = None,
    ) -> None:
        if not isinstance(encoder, SameDiff):
            raise ConfigError(
                f"`encoder` must be a SameDiff graph, but got {encoder!r:.80}. "
                "Open the model's ONNX file with samediff.load."
            )
        if missing := [name for name in (_IDS, _MASK, _STATES) if name not in encoder]:
            raise ConfigError(
                f"The encoder lacks {', '.join(map(repr, missing))}. Export it for feature "
                "extraction, or give its variables these names with `rename`."
            )
        if _PROBABILITIES in encoder:
            raise ConfigError(
                "`encoder` already has a classifier's head. Pass the plain encoder, or open a "
                "saved classifier with BertClassifier.load."
            )
        self.class_names = _labels.checked_classes(class_names)
        self.tokenizer = replace(checked_tokenizer(tokenizer), segments=_SEGMENTS in encoder)
        self.graph = _with_head(encoder.dup(), len(self.class_names))
        self._updater: Updater | None = UPDATER.check(
            Adam(5e-5) if updater is None else updater, "`updater` of BertClassifier"
        )

    def fit(
        self,
        texts: Iterable[Text],
        labels: Iterable[Any],
        *,
        epochs: int = 1,
        batch_size: int = 32,
        listeners: Iterable[Listener] = (),
        progress: bool | None = None,
    ) -> History:
        """Train the head and the whole encoder on shuffled batches."""
        batches = self._batches(texts, labels, batch_size=batch_size, shuffle=True)
        has_segments = self.tokenizer.segments
        return self.graph.fit(
            batches,
            features=[_IDS, _SEGMENTS] if has_segments else [_IDS],
            features_mask=[_MASK, None] if has_segments else [_MASK],
            labels=[_LABELS],
            updater=self._updater,
            epochs=epochs,
            listeners=listeners,
            progress=progress,
        )

    def output(self, texts: str | Iterable[Text]) -> Array:
        """The probabilities, `(texts, classes)`."""
        parts = [np.zeros((0, len(self.class_names)), self.graph.dtype)]
        listed = self.tokenizer._listed(texts)
        for start in range(0, len(listed), _TEXTS_AT_A_TIME):
            batch = self.tokenizer.transform(listed[start : start + _TEXTS_AT_A_TIME])
            if self.tokenizer.segments:
                (ids, segments), (mask, _) = batch.features, batch.features_mask
                feeds = {_IDS: ids, _SEGMENTS: segments, _MASK: mask}
            else:
                feeds = {_IDS: batch.features, _MASK: batch.features_mask}
            parts.append(self.graph.output(feeds, _PROBABILITIES)[_PROBABILITIES])
        return np.concatenate(parts)

    def predict(self, texts: str | Iterable[Text]) -> Array:
        """The name of each text's likeliest class."""
        names: Array = np.array(self.class_names)[self.output(texts).argmax(1)]
        return names

    def evaluate(self, texts: Iterable[Text], labels: Iterable[Any]) -> Evaluation:
        """Compare the predictions with `labels`."""
        output, result = self.output(texts), Evaluation([*map(str, self.class_names)])
        given = _labels.plain(labels, "`labels`")
        result.add(_labels.indices(given, self.class_names, len(output)), output)
        return result

    def save(self, path: PathLike) -> None:
        """Write one `.samediff` file, with the vocabulary, the classes and the updater's state."""
        own = {"tokenizer": self.tokenizer, "class_names": self.class_names}
        _FILE.write(path, self.graph, config.to_json(own | {"updater": self._updater}))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open what `save` wrote. `samediff.load` gives the graph alone."""
        self = cls.__new__(cls)
        with _FILE.read(path) as (graph, data, _):
            if not isinstance(graph, SameDiff) or _PROBABILITIES not in graph:
                raise FormatError(f"expected a graph with {_PROBABILITIES!r}")
            self.graph, self._updater = graph, config.from_json(data["updater"])
            self.tokenizer = checked_tokenizer(config.from_json(data["tokenizer"]))
            self.class_names = _labels.checked_classes(data["class_names"])
        return self

    def _batches(self, texts: Any, labels: Any, **settings: Any) -> BertIterator:
        if labels is None:
            raise ConfigError("`labels` is None. Give each text its class.")
        return BertIterator(self.tokenizer, texts, labels, class_names=self.class_names, **settings)


def _with_head(graph: SameDiff, classes: int) -> SameDiff:
    trial = {name: np.ones((1, 2), int) for name in (_IDS, _MASK, _SEGMENTS) if name in graph}
    states = graph[_STATES]
    width = (states.shape or [None])[-1] or graph.output(trial, _STATES)[_STATES].shape[-1]
    real = ops.base.cast(graph[_MASK], dtype=graph.dtype)[:, :, None]
    mean = (states * real).sum(1) / real.sum(1)
    with graph.name_scope("classifier"):
        # From zeros, the first steps train the head and cannot spoil the encoder.
        weights = graph.var("W", np.zeros((width, classes), graph.dtype))
        logits = mean @ weights + graph.var("b", np.zeros(classes, graph.dtype))
        labels = graph.placeholder("labels", (None, classes))
        ops.nn.softmax(logits).rename("probabilities")
        ops.loss.softmax_cross_entropy(labels, logits).rename("loss").mark_as_loss()
    return graph
