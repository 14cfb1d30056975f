"""The progress bar."""

import sys


def on_terminal() -> bool:
    """Whether someone is watching standard error."""
    return sys.stderr is not None and sys.stderr.isatty()


class ProgressBar:
    """Steps done, the epoch and a recent score, on standard error."""

    def __init__(self, epochs: int, steps_per_epoch: int | None) -> None:
        from rich import console, progress  # Importing it takes longer than many a `fit`.

        self._epochs = epochs
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[score]}"),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=console.Console(stderr=True),
            refresh_per_second=4,
            # Rich would send what listeners print to standard error, even from a pipe.
            redirect_stdout=sys.stdout is not None and sys.stdout.isatty(),
        )
        total = None if steps_per_epoch is None else epochs * steps_per_epoch
        self._task = self._bar.add_task("Compiling", total=total, score="")
        self._bar.start()

    def show(self, epoch: int, steps: int, score: float) -> None:
        """Show that `steps` are done in all, the last in `epoch`, which counts from 0."""
        title = f"Epoch {epoch + 1}/{self._epochs}"
        self._bar.update(self._task, description=title, completed=steps, score=f"score {score:.4g}")

    def close(self) -> None:
        """Draw the bar for the last time."""
        self._bar.stop()
