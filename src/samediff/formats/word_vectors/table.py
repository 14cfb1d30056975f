"""What a file of word vectors holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from samediff.arrays import Array

MAX_BYTES = 1 << 36


@dataclass(frozen=True, eq=False)
class Training:
    """What DL4J's zip has beside the vectors, with which a new paragraph gets its own."""

    counts: Sequence[int]
    window: int = 5
    averages: bool = True
    """Whether a word is guessed from the mean of its context: CBOW, or for paragraphs PV-DM."""
    negative: int = 0
    contexts: Array | None = None
    """The output weights of negative sampling, a row for each word."""
    branches: Array | None = None
    """The output weights of the hierarchical softmax, a row for each node of its tree."""
    codes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    paths: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By word, the nodes from the root down. `codes` has the turn that is taken at each."""


@dataclass(frozen=True, eq=False)
class Table:
    """A row of `vectors` for each of `words`. Those among `labels` name paragraphs."""

    words: Sequence[str]
    vectors: Array
    labels: Sequence[str] = ()
    training: Training | None = None
