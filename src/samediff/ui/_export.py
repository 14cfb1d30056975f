"""A run as one HTML file."""

from samediff.errors import ConfigError, choices
from samediff.files import PathLike, as_path, replacing
from samediff.ui import _views
from samediff.ui._document import document
from samediff.ui._library import Library


def export(runs: PathLike, out: PathLike, *, run: str | None = None) -> None:
    """Write a run as one HTML file, which needs no server and no network.

    Args:
        runs: The file of a `StatsListener`, or a folder of such files.
        run: The run's name or id. Of all that have it, or without it of all, the latest is taken.
    """
    write(Library([runs]), out, run)


def write(library: Library, out: PathLike, wanted: str | None) -> str:
    """Export a run, and return its name."""
    if as_path(out).suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"A run is exported as HTML, but got {out}. End the name in .html.")
    index = library.index()
    if not (runs := index["runs"]):
        places = ", ".join(index["places"])
        trouble = " ".join(index["problems"]) or "Record one with ui.StatsListener."
        raise ConfigError(f"There is no run in {places}. {trouble}")
    matching = [run for run in runs if wanted in (None, run["name"], run["id"])]
    if not matching:
        names = dict.fromkeys(run["name"] for run in runs)
        raise ConfigError(f"There is no run named {wanted!r}. {choices(wanted, names)}")
    page = standalone(library, matching[0]["id"])
    with replacing(out) as file:
        file.write(page.encode())
    return str(matching[0]["name"])


def standalone(library: Library, key: str) -> str:
    """The page, with all that it would ask the server about this run."""
    with library.run(key) as run:
        index = {"places": [], "runs": [run.summary], "searches": [], "problems": []}
        answers = {"index": index, f"runs/{key}": _views.overview(run)}
        answers |= {f"runs/{key}/nodes/{n}": _views.node(run, n) for n in range(len(run.nodes))}
    return document(answers)
