"""Finding the op that made a step of training fail."""

from collections import deque
from collections.abc import Sequence

from samediff.arrays import Array
from samediff.train.feed import Feed
from samediff.train.step import SCORES_KEPT
from samediff.train.trainer import Trainer

Batch = Sequence[Array]

_MOST_BYTES = 16 << 20


class RecentBatches:
    """Steps run ahead of the news that one has failed, so the last few batches are kept.

    Data in memory is read again instead.
    """

    def __init__(self, trainer: Trainer, feed: Feed) -> None:
        self._trainer, self._feed = trainer, feed
        self._kept: deque[Batch] = deque()
        self._first = trainer.iteration
        if not feed.uniform:
            feed.before_step = self._add

    def _add(self, batch: Batch) -> None:
        self._kept.append(batch)
        room = min(SCORES_KEPT + 1, max(2, _MOST_BYTES // (sum(x.nbytes for x in batch) + 1)))
        while len(self._kept) > room:
            self._kept.popleft()
            self._first += 1

    def failed(self) -> Batch | None:
        """The batch of the step at which training has stopped."""
        iteration, start = self._trainer.iteration, self._trainer.epoch_start
        if self._feed.uniform and start:
            return next(self._feed.read(self._trainer.epoch, iteration - start.iteration), None)
        place = iteration - self._first
        return self._kept[place] if 0 <= place < len(self._kept) else None
