"""What `net.preprocessing` may hold: a step from raw data to the network's features."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from samediff.arrays import Array, is_array
from samediff.data.images.loader import ImageLoader
from samediff.data.text.tokenizer import Tokenizer

_PIXELS_AT_A_TIME = 1 << 24


class Encoder(ABC):
    """The base of preprocessing that is fitted to data. Instances never change."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of one example's features."""

    @property
    def label_name(self) -> str | None:
        """Where the labels are, if it encodes them too."""
        return None

    @property
    def class_names(self) -> list[Any] | None:
        """The class that each index of the labels stands for, if they are classes."""
        return None

    @abstractmethod
    def summary(self) -> str:
        """What it does, for people."""

    @property
    def _is_plain(self) -> bool:
        """Whether the features are the raw numbers, which any program can supply."""
        return False

    def _unlabelled(self) -> "Encoder":
        """The same for the features alone."""
        return self

    @abstractmethod
    def _features(self, raw: Any) -> Iterator[Array]:
        """The features of each example, in at least one part, each of bounded size."""


Preprocessing: TypeAlias = Encoder | ImageLoader | Tokenizer


def preprocessed(preprocessing: Encoder | ImageLoader, raw: Any) -> Iterator[Array]:
    """The features of each example in `raw`, in at least one part, each of bounded size."""
    if isinstance(preprocessing, Encoder):
        return preprocessing._features(raw)
    if is_array(raw) and getattr(raw, "ndim", None) in (2, 4):  # Loaded already, perhaps as rows.
        return iter([raw])
    is_one = isinstance(raw, str | bytes | os.PathLike) or not isinstance(raw, Iterable)
    is_one = is_one or getattr(raw, "ndim", None) == 3
    return _loaded(preprocessing, iter([raw] if is_one else raw))


def for_named_numbers(names: Sequence[str], raw: Any) -> Encoder | None:
    """What finds the features `names` in `raw`, if that is the path of a table, or records."""
    first = raw[0] if isinstance(raw, list | tuple) and raw else raw
    if not isinstance(first, str | os.PathLike | Mapping):
        return None
    from samediff.data.encoding.encoder import TableEncoder

    return TableEncoder._plain(names)


def images_at_a_time(loader: ImageLoader) -> int:
    """How many images make a part of bounded size."""
    return max(_PIXELS_AT_A_TIME // int(np.prod(loader.shape)), 1)


def _loaded(loader: ImageLoader, images: Iterator[Any]) -> Iterator[Array]:
    count = images_at_a_time(loader)
    yield loader.load_all(islice(images, count))
    while part := [*islice(images, count)]:
        yield loader.load_all(part)
