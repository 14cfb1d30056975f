"""What the page is sent of a run, as JSON."""

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samediff.ui._database import FIGURES
from samediff.ui._findings import findings
from samediff.ui._runs import Json, Run, stride

_MOST_SCORES = 300
_MOST_LINES = 10


def overview(run: Run) -> Json:
    """The run as a whole. Of many layers' ratios, evenly spaced ones and those of findings."""
    found = findings(run)
    flagged = {node for finding in found for node in finding.nodes[:2]}
    step = max(1, math.ceil(len(run.weights) / _MOST_LINES))
    drawn = [at for n, at in enumerate(run.weights) if n % step == 0 or at[0] in flagged]
    return {
        **run.summary,
        "facts": run.facts,
        "ascends": run.ascends,
        "nodes": run.nodes,
        "findings": [finding._asdict() for finding in found],
        "scores": scores(run),
        "points": [
            {"name": name, "x": x.tolist(), "y": _numbers(y)} for name, (x, y) in run.points.items()
        ],
        "sampled": run.samples.iterations.tolist(),
        "weights": len(run.weights),
        "ratios": [{"node": n, "array": a, "y": _numbers(run.ratio(n, a))} for n, a in drawn],
    }


def scores(run: Run, first: int | None = None, last: int | None = None) -> Json:
    """The mean, least and greatest score of each `width` iterations, so that no spike is lost."""
    x, y = run.scores
    start = 0 if first is None else int(np.searchsorted(x, first))
    stop = len(x) if last is None else int(np.searchsorted(x, last, "right"))
    x, y = x[start:stop], y[start:stop]
    if not len(x):
        return {"width": 1, "x": [], "mean": [], "low": [], "high": []}
    width = stride(int(x[-1] - x[0]) + 1, _MOST_SCORES)
    edges = np.unique(np.searchsorted(x, np.arange(x[0] // width * width, x[-1] + 1, width)))
    counts = np.diff(edges, append=len(x))
    with np.errstate(over="ignore"):
        means = np.add.reduceat(y, edges) / counts
    return {
        "width": width,
        "x": (x[edges] + counts // 2).tolist(),
        "mean": _numbers(means),
        "low": _numbers(np.minimum.reduceat(y, edges)),
        "high": _numbers(np.maximum.reduceat(y, edges)),
    }


def node(run: Run, place: int) -> Json:
    """A node's figures and histograms in each sample, and its latest pictures."""
    tracks = []
    for array, kind in ((array, kind) for n, array, kind in run.tracks if n == place):
        records = run.track(place, array, kind)
        track: Json = {name: _numbers(records[name]) for name in FIGURES}
        track |= {"array": array, "kind": kind, "counts": records["counts"].tolist()}
        if kind == "updates":
            track["ratio"] = _numbers(run.ratio(place, array))
        tracks.append(track)
    pictures = None
    if picture := run.picture(place):
        pictures = dict(zip(("iteration", "height", "width"), picture, strict=False))
        pictures["pixels"] = base64.b64encode(picture[-1]).decode()
    return {"sampled": run.samples.iterations.tolist(), "tracks": tracks, "pictures": pictures}


def _numbers(values: NDArray[Any]) -> list[float | None]:
    """Short in JSON, which has no NaN or infinity."""
    return [float(f"{x:.7g}") if math.isfinite(x) else None for x in values.tolist()]
