"""One run, as the rows that are written for it."""

import dataclasses
import json
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import jax
import numpy as np

from samediff.ui._database import SCORES_PER_ROW
from samediff.ui._probe import Probe, Sample
from samediff.ui._subject import shown
from samediff.ui._writer import Writer


class Recording:
    """Numbers and packs what a listener measures. `iteration` is that of the next score."""

    def __init__(self, writer: Writer, name: str | None, probe: Probe, iteration: int) -> None:
        self._writer, self._id = writer, secrets.token_hex(6)
        self._tracks, self._pretrains = probe.tracks, probe.subject.pretrains
        self.iteration = iteration
        self.samples = 0
        self.points: Counter[str] = Counter()
        self._block: list[float] = []
        self._score: float | None = None
        name = name or time.strftime("%Y-%m-%d %H:%M:%S")
        if self._pretrains is not None:
            name += f", pretraining {self._pretrains}"
        description = json.dumps(_description(probe))
        writer.put("runs", (self._id,), time.time(), _storable(name), description)

    def goes_on(self, probe: Probe, iteration: int) -> bool:
        """Whether a `fit` of the same model from this iteration is more of this run."""
        same = (probe.tracks, probe.subject.pretrains) == (self._tracks, self._pretrains)
        return same and iteration >= self.iteration

    def add_scores(self, first: int, scores: Sequence[float]) -> None:
        if first != self.iteration:  # The model has trained unwatched.
            self._block, self.iteration = [], first
        while scores:
            if len(self._block) == SCORES_PER_ROW:
                self._block = []
            room = SCORES_PER_ROW - len(self._block)
            taken, scores = scores[:room], scores[room:]
            self._block += taken
            self.iteration, self._score = self.iteration + len(taken), taken[-1]
            key = self._id, self.iteration - len(self._block)
            self._writer.put("scores", key, np.array(self._block, "<f8").tobytes())

    def add_point(self, name: str, iteration: int, value: float) -> None:
        name = _storable(name)
        self._writer.offer("points", (self._id, name, self.points[name]), iteration, value)
        self.points[name] += 1

    def add_sample(self, iteration: int, sample: Sample) -> None:
        self._writer.offer("samples", (self._id, self.samples), iteration, sample.records.tobytes())
        self.samples += 1
        for node, x in sample.pictures.items():
            self._writer.put("pictures", (self._id, node), iteration, *x.shape[1:], x.tobytes())

    def report(self, state: str, epoch: int, message: str = "") -> None:
        """Say how far the run is, and write all that is held."""
        progress = time.time(), state, _storable(message), self.iteration, epoch, self._score
        self._writer.put("progress", (self._id,), *progress)
        self._writer.flush(last=state != "running")


def _description(probe: Probe) -> dict[str, Any]:
    objective, parts = probe.objective, probe.subject.parts
    updaters = dict.fromkeys(repr(rule.updater) for rule in objective.rules.values())
    method = {"Solver": objective.solver} if objective.solver else {"Updater": ", ".join(updaters)}
    places = {part.name: place for place, part in enumerate(parts)}
    shapes = probe.trainer.call(lambda values: {key: x.shape for key, x in values.items()})
    return {
        "facts": {
            **probe.subject.facts,
            **{name: shown(x) for name, x in method.items()},
            "Seed": str(objective.seed),
            "Device": jax.devices()[0].device_kind,
            "Versions": f"samediff {metadata.version('samediff')}, JAX {jax.__version__}",
        },
        "ascends": any(rule.ascends for rule in objective.rules.values()),
        "nodes": [
            dataclasses.asdict(part)
            | {
                "sources": [places[name] for name in part.sources],
                "arrays": {name: len(shapes[key]) for name, key in part.arrays.items()},
            }
            for part in parts
        ],
        "tracks": probe.tracks,
    }


def _storable(text: str) -> str:
    """SQLite takes no lone surrogate, which is how Python reads an undecodable file name."""
    return text.encode(errors="backslashreplace").decode()
