"""Batches for training BERT."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from samediff.arrays import Array
from samediff.config import number
from samediff.data._classes import one_hot
from samediff.data.dataset import DataSet, each
from samediff.data.indexed import IndexedBatches
from samediff.data.text.tokenizer import Text
from samediff.data.text.wordpiece import END, MASK, PAD, SPECIAL, START, WordPieceTokenizer
from samediff.errors import ConfigError
from samediff.text import _labels

_RATE = number("above 0 and at most 1", lambda v: 0 < v <= 1)
_MASKED, _REPLACED = 0.8, 0.1  # BERT's shares of the chosen pieces. The rest stay as they are.


class BertIterator(IndexedBatches):
    """Texts or pairs of texts, as `tokenizer.transform` gives them, with labels for one task.

    Args:
        labels: A class for each text. They become one-hot rows in the order of `class_names`,
            which by default are the labels, sorted.
        mask_rate: For a masked language model, the share of the pieces to guess, drawn anew in each
            epoch. The labels are then the true ids, and their mask marks those pieces.
    """

    def __init__(
        self,
        tokenizer: WordPieceTokenizer,
        texts: Iterable[Text],
        labels: Iterable[Any] | None = None,
        *,
        class_names: Iterable[Any] | None = None,
        mask_rate: float | None = None,
        batch_size: int = 32,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self._tokenizer = checked_tokenizer(tokenizer)
        self._texts = tokenizer._listed(texts)
        super().__init__(
            len(self._texts), batch_size=batch_size, shuffle=shuffle, seed=seed, drop_last=drop_last
        )
        self.class_names: list[Any] | None = None
        self._rate = None if mask_rate is None else _RATE.check(mask_rate, "`mask_rate`")
        if labels is not None and mask_rate is not None:
            raise ConfigError("BertIterator got `labels` and `mask_rate`. Pass one, for one task.")
        if labels is None and class_names is not None:
            raise ConfigError("BertIterator got `class_names` without `labels`. Pass both.")
        if mask_rate is not None and MASK not in tokenizer._ids:
            raise ConfigError(f"`mask_rate` needs {MASK}, which the vocabulary lacks. Add it.")
        if labels is not None:
            given = _labels.plain(labels, "`labels`")
            names = sorted({*given}) if class_names is None else class_names
            self.class_names = _labels.checked_classes(names)
            self._indices = _labels.indices(given, self.class_names, len(self._texts))
        self._ordinary = np.flatnonzero([token not in SPECIAL for token in tokenizer.vocabulary])

    def _take(self, rows: Array, epoch: int) -> DataSet:
        data = self._tokenizer.transform([self._texts[row] for row in rows])
        if self.class_names is not None:
            return replace(data, labels=one_hot(self._indices[rows], len(self.class_names)))
        if self._rate is None:
            return data
        ids = each(data.features)[0]
        truth, chosen = ids.copy(), np.zeros(ids.shape, np.float32)
        for row, own, marks in zip(rows, ids, chosen, strict=True):
            marks[self._hide(own, self._rate, np.random.default_rng([self.seed, epoch, row]))] = 1
        return replace(data, labels=truth, labels_mask=chosen)

    def _hide(self, ids: Array, rate: float, random: np.random.Generator) -> Array:
        """Change some of one example's `ids` in place, and return where the chosen ones are."""
        known = self._tokenizer._ids
        pieces = np.flatnonzero(~np.isin(ids, [known[PAD], known[START], known[END]]))
        places = random.permutation(pieces)[: max(round(rate * len(pieces)), 1)]
        fates = random.random(len(places))
        others = random.choice(self._ordinary, len(places))
        options = fates < _MASKED, fates < _MASKED + _REPLACED
        ids[places] = np.select(options, (known[MASK], others), ids[places])
        return places

    def _classes(self) -> Array:
        if self.class_names is None:
            raise ConfigError("`stratify` needs classes. Give the BertIterator `labels`.")
        classes: Array = self._indices[self.indices]
        return classes


def checked_tokenizer(tokenizer: Any) -> WordPieceTokenizer:
    if not isinstance(tokenizer, WordPieceTokenizer):
        raise ConfigError(
            f"`tokenizer` must be a text.WordPieceTokenizer, but got {tokenizer!r:.80}. "
            "Make one with WordPieceTokenizer.load or .pretrained."
        )
    return tokenizer
