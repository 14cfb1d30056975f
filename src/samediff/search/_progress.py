"""The progress bar of a search."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(trials: int | None, shown: bool) -> Iterator[Callable[[int, str], None]]:
    """Yield a function that shows how many trials have ended, and the best score."""
    if not shown:
        yield lambda done, best: None
        return
    from rich import console, progress

    with progress.Progress(
        progress.TextColumn("Trials"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        refresh_per_second=2,
        # Rich would send what listeners print to standard error, even from a pipe.
        redirect_stdout=console.Console().is_terminal,
    ) as bar:
        task = bar.add_task("", total=trials)
        yield lambda done, best: bar.update(task, completed=done, description=best)
