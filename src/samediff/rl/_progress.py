"""The progress bar of an agent."""

from collections.abc import Sequence
from statistics import fmean

from samediff.train import progress

_RECENT = 20


class ProgressBar(progress.ProgressBar):
    """Steps done, and the mean return of the latest episodes."""

    def __init__(self, steps: int) -> None:
        super().__init__(1, steps)

    def show_returns(self, steps: int, returns: Sequence[float]) -> None:
        recent = f"return {fmean(returns[-_RECENT:]):.4g}" if returns else ""
        title = f"Episode {len(returns):,}"
        self._bar.update(self._task, description=title, completed=steps, score=recent)
