"""Saving the model as it trains, and deleting the saves that are no longer wanted."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from samediff.config import Accepts, whole
from samediff.errors import ConfigError, FileError
from samediff.files import PathLike
from samediff.train.interval import IntervalListener

_NAME = re.compile(r"checkpoint-([0-9]+)-iteration-([0-9]+)\.samediff")
_PATH = Accepts("a path", lambda v: isinstance(v, str | os.PathLike), Path)


class _Checkpoint(NamedTuple):
    number: int
    iteration: int
    path: Path


class CheckpointListener(IntervalListener):
    """Save native files in `folder`, by default after each epoch.

    All that it knows is in the files' names, so a new process goes on where another stopped.

    Args:
        every_iterations, every_epochs, every_seconds: It saves when any of these is up.
        keep_last: How many of the newest checkpoints to keep. By default all are kept.
        keep_every: With `keep_last`, also keep each checkpoint whose number this divides.
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        every_iterations: int | None = None,
        every_epochs: int | None = None,
        every_seconds: float | None = None,
        keep_last: int | None = None,
        keep_every: int | None = None,
    ) -> None:
        super().__init__(every_iterations, every_epochs, every_seconds)
        self.folder: Path = _PATH.check(folder, "`folder` of CheckpointListener").expanduser()
        for name, value in {"keep_last": keep_last, "keep_every": keep_every}.items():
            if value is not None:
                whole(1).check(value, f"`{name}` of CheckpointListener")
        if keep_every and not keep_last:
            raise ConfigError(
                "`keep_every` of CheckpointListener spares checkpoints that `keep_last` would "
                "delete, but got no `keep_last`. Pass keep_last=1 or more."
            )
        self._keep_last, self._keep_every = keep_last, keep_every

    @property
    def paths(self) -> list[Path]:
        """The checkpoints in the folder, oldest first."""
        return [checkpoint.path for checkpoint in self._found()]

    @property
    def latest(self) -> Path | None:
        """The newest checkpoint in the folder, if there is one."""
        return paths[-1] if (paths := self.paths) else None

    def on_fit_start(self, model: Any) -> None:
        super().on_fit_start(model)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"Cannot make the folder {self.folder}: {error.strerror}. Check the path."
            ) from error
        if (found := self._found()) and found[-1].iteration > model.iteration:
            raise ConfigError(
                f"{self.folder} holds a checkpoint of iteration {found[-1].iteration}, but the "
                f"model is at iteration {model.iteration}. To go on with that run, load "
                f"{found[-1].path.name}. For a new run, use another folder."
            )

    def _act(self, model: Any) -> None:
        found, iteration = self._found(), model.iteration
        if found and found[-1].iteration == iteration:  # The epoch's last step was saved too.
            number = found.pop().number
        else:
            number = found[-1].number + 1 if found else 1
        path = self.folder / f"checkpoint-{number:06}-iteration-{iteration}.samediff"
        model.save(path)  # Nothing is deleted until this one is whole and on the disk.
        found.append(_Checkpoint(number, iteration, path))
        for old in found[: -self._keep_last] if self._keep_last else ():
            if not self._keep_every or old.number % self._keep_every:
                _delete(old.path)

    def _found(self) -> list[_Checkpoint]:
        matches = ((_NAME.fullmatch(path.name), path) for path in self.folder.glob("checkpoint-*"))
        return sorted(_Checkpoint(int(m[1]), int(m[2]), path) for m, path in matches if m)


def _delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(
            f"Cannot delete the old checkpoint {path}: {error.strerror}. Remove it, or leave "
            "`keep_last` out."
        ) from error
