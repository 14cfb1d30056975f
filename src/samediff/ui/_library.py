"""The runs and searches in some files and folders, which are looked through anew each time."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from samediff.errors import FileError, FormatError, SameDiffError
from samediff.files import PathLike, as_path
from samediff.ui import _database, _runs, _studies
from samediff.ui._runs import Json, Run

_SUFFIXES = (".db", ".sqlite", ".sqlite3")


class NotFoundError(SameDiffError):
    """No file has what was asked for."""


class Library:
    """A file that is named must be readable at first. Later troubles are shown, beside the rest."""

    def __init__(self, paths: Sequence[PathLike]) -> None:
        self.paths = [as_path(path).expanduser().absolute() for path in paths or ["."]]
        self._homes: dict[str, tuple[Path, Json]] = {}
        for path in self.paths:
            if path.is_dir():
                continue
            if not path.is_file():
                raise FileError(
                    f"Cannot read {path}: there is no such file. Check the path; to wait for a "
                    "file, name its folder."
                )
            if _contents(path) is None:
                raise FormatError(
                    f"{path} is a database of something other than runs or a search. Name the "
                    "file of a StatsListener, or an Optuna study."
                )

    def index(self) -> Json:
        """The runs, newest first; the searches; and what could not be read."""
        problems: list[str] = []
        homes: dict[str, tuple[Path, Json]] = {}
        for path in self._files(problems):
            try:
                contents = _contents(path) or []
            except SameDiffError as error:
                problems.append(str(error))
                continue
            for entry in contents:  # A copy of a file has the same runs, perhaps not as far.
                _, known = homes.get(entry["id"], (path, entry))
                if entry.get("updated", 0) >= known.get("updated", 0):
                    homes[entry["id"]] = path, entry | {"file": path.name}
        self._homes = homes
        entries = [entry for _, entry in homes.values()]
        return {
            "places": [*map(str, self.paths)],
            "runs": sorted((x for x in entries if "study" not in x), key=lambda x: -x["started"]),
            "searches": [x for x in entries if "study" in x],
            "problems": problems,
        }

    @contextmanager
    def run(self, key: str) -> Iterator[Run]:
        path, _ = self._home(key, "run")
        with _database.reading(path) as connection:
            if not _runs.summaries(connection, key):
                raise NotFoundError(f"The run {key!r} is no longer in {path}.")
            yield Run(connection, key)

    def search(self, key: str) -> Json:
        path, entry = self._home(key, "search")
        with _database.reading(path) as connection:
            return entry | _studies.search(connection, entry["study"])

    def _home(self, key: str, kind: str) -> tuple[Path, Json]:
        if key not in self._homes:
            self.index()
        home = self._homes.get(key)
        if home is None or ("study" in home[1]) != (kind == "search"):
            raise NotFoundError(f"There is no {kind} with the id {key!r}.")
        return home

    def _files(self, problems: list[str]) -> list[Path]:
        files = []
        for path in self.paths:
            try:
                if path.is_dir():
                    inside = (x for x in path.iterdir() if x.suffix.lower() in _SUFFIXES)
                    files += sorted(filter(Path.is_file, inside))
                else:
                    files.append(path)
            except OSError as error:
                problems.append(f"Cannot read {path}: {error.strerror}.")
        return files


def _contents(path: Path) -> list[Json] | None:
    """The runs or the studies of a file; None for another program's database."""
    with _database.reading(path) as connection:
        if _database.holds_runs(connection, path):
            return _runs.summaries(connection)
        tables = _database.table_names(connection)
        if not tables >= _studies.TABLES:
            return None if tables else []
        place = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:8]
        return [x | {"id": f"{place}-{x['study']}"} for x in _studies.summaries(connection)]
