"""The listener that records runs."""

import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from samediff.config import Accepts, whole
from samediff.data.dataset import DataSet
from samediff.errors import ConfigError
from samediff.files import PathLike, as_path
from samediff.graph import SameDiff
from samediff.train.listeners import Iteration, Listener
from samediff.train.schedules import COUNTER
from samediff.train.trainer import Trainer
from samediff.ui import _graphs, _meters, _networks, _validation
from samediff.ui._probe import Probe, Sample
from samediff.ui._recording import Recording
from samediff.ui._writer import Writer

_SECONDS_BETWEEN_WRITES = 1.0
_NAME = Accepts("text of 1 to 200 characters", lambda v: isinstance(v, str) and 0 < len(v) <= 200)


@dataclass
class _Fit:
    """What the listener knows of the latest `fit`."""

    model: Any
    probe: Probe
    run: Recording
    first: int
    scores: list[float]
    compiles: bool
    """Whether the next step is the first with this trainer, and so no measure of speed."""
    taken: int = 0
    epoch: int = 0
    state: str = "running"
    message: str = ""
    finish_sample: Callable[[], Sample] | None = None


class StatsListener(Listener):
    """Record training to the SQLite file `path`, for `samediff ui`.

    Each `fit` that goes on with the same model adds to the same run, and any other starts one.
    A full disk or a locked file gives a warning, and training goes on.

    Args:
        name: What the page calls the run. By default, the time at which it starts.
        every: The steps between two samples of the layers. Every step's score is recorded.
        validation: A `DataSet` or batches, which are scored at first and after each epoch.
        validate_every: The steps between two validations, in place of the epochs.
    """

    def __init__(
        self,
        path: PathLike = "runs.db",
        every: int = 100,
        *,
        name: str | None = None,
        validation: DataSet | Iterable[Any] | None = None,
        validate_every: int | None = None,
    ) -> None:
        place = "`{}` of StatsListener".format
        self.every: int = whole(1).check(every, place("every"))
        self._name = None if name is None else _NAME.check(name, place("name"))
        self._validation = None if validation is None else _validation.checked(validation)
        self._validate_every = None
        if validate_every is not None:
            self._validate_every = whole(1).check(validate_every, place("validate_every"))
            if validation is None:
                raise ConfigError(f"{place('validate_every')} needs data. Pass `validation` too.")
        self._writer = Writer(as_path(path).expanduser().absolute())
        weakref.finalize(self, self._writer.close)
        self._latest: _Fit | None = None
        self._speed = _meters.Speedometer()
        self._written_at = time.monotonic()
        self._validated_at = 0

    def add(self, figures: Mapping[str, float], step: int) -> None:
        """Add figures of your own, such as `{"validation F1": 0.9}`, to the latest run."""
        fit, step = self._fit, COUNTER.check(step, "`step`")
        try:
            points = {_NAME.check(k, "A figure's name"): float(x) for k, x in figures.items()}
        except (AttributeError, TypeError, ValueError):
            raise ConfigError(
                f"`figures` must be numbers by name, but got {figures!r}. "
                'Pass, for example, {"accuracy": evaluation.accuracy}.'
            ) from None
        self._add(points, step)
        if fit.state != "running":
            fit.run.report(fit.state, fit.probe.trainer.epoch, fit.message)

    @property
    def _fit(self) -> _Fit:
        if self._latest is None:
            raise ConfigError("This StatsListener has no run yet. Pass it to a `fit` first.")
        return self._latest

    @contextmanager
    def _watching(self, model: Any, trainer: Trainer, scores: list[float]) -> Iterator[None]:
        fit = self._begin(model, trainer, scores)
        try:
            yield
            fit.state = "finished"
        except Exception as error:
            fit.state, fit.message = "failed", f"{type(error).__name__}: {error}"
            raise
        except BaseException:
            fit.state = "interrupted"
            raise
        finally:
            fit.finish_sample = None
            self._report()

    def _begin(self, model: Any, trainer: Trainer, scores: list[float]) -> _Fit:
        last, first, seed = self._latest, trainer.iteration, trainer.objective.seed
        if last and last.state == "running":
            raise ConfigError(
                "This StatsListener is already recording a `fit`. Make one for each; they can "
                "share a file."
            )
        if last and last.probe.trainer is trainer and last.probe.objective.seed == seed:
            probe, compiles = last.probe, last.compiles
        else:
            describe: Any = _graphs.subject if isinstance(model, SameDiff) else _networks.subject
            probe, compiles = Probe(describe(model, trainer), trainer), True
        if last and last.model is model and last.run.goes_on(probe, first):
            run = last.run
        else:
            run = Recording(self._writer, self._name, probe, first)
        self._latest = _Fit(model, probe, run, first, scores, compiles)
        self._speed.resume()
        return self._latest

    def on_fit_start(self, model: Any) -> None:
        if not self._fit.run.samples:
            self._report()
            self._validate(self._fit.first)  # Data that does not fit is found before any training.

    def _before_step(self, batch: Any, number: int, epoch: int) -> None:
        fit = self._fit
        fit.epoch = epoch
        if number % self.every == 0 or not fit.run.samples:
            fit.finish_sample = fit.probe.start(batch, number, epoch)

    def on_iteration(self, model: Any, iteration: Iteration) -> None:
        fit, done = self._fit, iteration.number + 1
        self._speed.steps += 1
        self._speed.examples += iteration.examples
        writes = time.monotonic() - self._written_at >= _SECONDS_BETWEEN_WRITES
        validates = self._validate_every and done % self._validate_every == 0
        if not (fit.finish_sample or fit.compiles or writes or validates):
            return
        _ = iteration.score  # This waits for the step, and raises if it has failed.
        if fit.finish_sample:
            fit.run.add_sample(iteration.number, fit.finish_sample())
            fit.finish_sample = None
        if fit.compiles:
            fit.compiles = False
            self._speed.reset()
        if validates:
            self._validate(done)
        if writes:
            self._report()

    def on_epoch_end(self, model: Any) -> None:
        if self._validation is None or self._validate_every:
            return
        fit = self._fit
        done = fit.first + len(fit.scores)
        # A whole DataSet counts no epochs, and each of its passes is a single step.
        if model.epoch > fit.epoch or done - self._validated_at >= self.every:
            self._validate(done)

    def _validate(self, iteration: int) -> None:
        fit = self._fit
        if self._validation is not None and fit.probe.subject.pretrains is None:
            with self._speed.paused():
                self._add(_validation.figures(fit.model, self._validation), iteration)
            self._validated_at = iteration

    def _add(self, figures: Mapping[str, float], iteration: int) -> None:
        for name, value in figures.items():
            self._fit.run.add_point(name, iteration, value)

    def _report(self) -> None:
        fit, speed = self._fit, self._speed
        fit.run.add_scores(fit.first + fit.taken, fit.scores[fit.taken :])
        fit.taken = len(fit.scores)
        if speed.steps and not fit.compiles:
            speed.lap()
            if speed.seconds >= _SECONDS_BETWEEN_WRITES / 2 or not fit.run.points[_meters.SPEED]:
                self._add(speed.take() | _meters.memory(), fit.run.iteration)
        fit.run.report(fit.state, fit.probe.trainer.epoch, fit.message)
        self._written_at = time.monotonic()
