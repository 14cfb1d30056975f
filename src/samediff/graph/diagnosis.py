"""Finding the op that made a step of training fail."""

from collections import deque
from collections.abc import Sequence

from samediff.arrays import Array
from samediff.train.step import SCORES_KEPT

Batch = Sequence[Array]

_MOST_BYTES = 16 << 20


class RecentBatches:
    """Steps run ahead of the news that one has failed, so the last few batches are kept."""

    def __init__(self, iteration: int) -> None:
        self._kept: deque[Batch] = deque()
        self._first = iteration

    def add(self, batch: Batch) -> None:
        self._kept.append(batch)
        room = min(SCORES_KEPT + 1, max(2, _MOST_BYTES // (sum(x.nbytes for x in batch) + 1)))
        while len(self._kept) > room:
            self._kept.popleft()
            self._first += 1

    def at(self, iteration: int) -> Batch | None:
        place = iteration - self._first
        return self._kept[place] if 0 <= place < len(self._kept) else None
