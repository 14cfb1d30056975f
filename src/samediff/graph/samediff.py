"""`SameDiff`: running, training and saving a graph."""

import html
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG
from samediff.data.dataset import DataSet
from samediff.errors import ConfigError, DataError, NumericalError
from samediff.evaluation import Evaluation, RegressionEvaluation
from samediff.files import PathLike
from samediff.graph import datasets, display, document, edits, gradients, intake
from samediff.graph.builder import Graph
from samediff.graph.building import Building, Named
from samediff.graph.diagnosis import Batch, RecentBatches
from samediff.graph.model import Value
from samediff.graph.training import Training, losses_of, trained
from samediff.ops.table import is_float
from samediff.train import History, Listener, Updater, WeightDecay, feed, loop
from samediff.train.mode import Devices, Mode, Precision
from samediff.train.rule import rule_fields
from samediff.train.schedules import Clock
from samediff.train.step import seed_or_random
from samediff.train.trainer import Trainer

Feeds = Mapping[Any, Any]
"""Arrays by name or by variable. Any variable can be fed, and placeholders must be."""

_Names = Named | Sequence[Named | None] | None


class SameDiff(Building):
    """A graph of named variables. It is data, and runs without the code that built it.

    Args:
        eager: Compute each array as it is added, unless it waits for a placeholder.
        debug: Name the first op that gives NaN or infinity, in `fit` too. It is slower.
        seed: Fixes initial weights, random ops and shuffling. By default it is drawn at random.
        dtype: The type of placeholders, of Python's floats, and of floats made from integers.

    >>> sd = SameDiff()
    >>> x, w = sd.placeholder("x", (None, 2)), sd.var("w", [1.0, 2.0])
    >>> loss = ((x @ w) ** 2).mean().mark_as_loss()
    >>> sd.gradients({"x": [[1, 1]]})
    {'w': array([6., 6.], dtype=float32)}
    """

    def __init__(
        self,
        *,
        eager: bool = False,
        debug: bool = False,
        seed: int | None = None,
        dtype: Any = "float32",
    ) -> None:
        graph = Graph(_floats(dtype))
        settings = document.Settings(seed_or_random(seed), 0, FLAG.check(eager, "`eager`"))
        self._adopt(document.Parts(graph, Training(graph), datasets.Wiring(), settings))
        self.debug = debug

    def _adopt(self, parts: document.Parts) -> None:
        self._start(parts.graph, parts.settings.seed)
        self._training, self._wiring, self._eager = (
            parts.training,
            parts.wiring,
            parts.settings.eager,
        )
        self._runner.draws = parts.settings.draws
        self._gradient_values = lru_cache(64)(_gradient_values)
        if self._eager:
            self._graph.on_node = self._runner.compute_now

    @property
    def eager(self) -> bool:
        return self._eager

    @property
    def debug(self) -> bool:
        """Whether runs look for NaN and infinity. It can be set at any time."""
        return self._runner.debug

    @debug.setter
    def debug(self, debug: bool) -> None:
        self._runner.debug = FLAG.check(debug, "`debug`")

    @property
    def dtype(self) -> str:
        return self._graph.floats.name

    @property
    def seed(self) -> int:
        return self._runner.seed

    @property
    def iteration(self) -> int:
        """The number of steps trained so far."""
        return self._training.counters()[0]

    @property
    def epoch(self) -> int:
        """The number of whole passes trained so far."""
        return self._training.counters()[1]

    # Running

    def output(self, feeds: Feeds, *names: Named, training: bool = False) -> dict[str, Array]:
        """Compute the named variables, and only what they need."""
        if not (names := _spread(names)):
            raise ConfigError('`output` got no names. Write sd.output({"x": array}, "name", ...).')
        targets = [edits.check_top_level(self._value(name), "An output") for name in names]
        arrays = self._runner.run(targets, self._feeds(feeds), _flag(training))
        return {value.name: array for value, array in zip(targets, arrays, strict=True)}

    def gradients(self, feeds: Feeds, *names: Named, training: bool = False) -> dict[str, Array]:
        """The derivatives of the summed losses by the named variables, or by all that train."""
        wrt = [
            edits.check_top_level(self._value(name), "A gradient's variable")
            for name in _spread(names)
        ]
        wrt = wrt or trained(self._graph)
        arrays = self._runner.run(self._gradient_targets(wrt), self._feeds(feeds), _flag(training))
        return {value.name: array for value, array in zip(wrt, arrays, strict=True)}

    def _gradient_targets(self, wrt: Sequence[Value]) -> tuple[Value, ...]:
        return self._gradient_values(self._graph.edits, losses_of(self._graph), tuple(wrt))

    def _feeds(self, feeds: Feeds) -> dict[Value, Any]:
        if not isinstance(feeds, Mapping):
            raise DataError(
                f"Expected the placeholders' arrays in a dictionary, but got a "
                f'{type(feeds).__name__}. Write {{"x": array}}, or {{}} if there are none.'
            )
        return {edits.check_top_level(self._value(k), "What is fed"): x for k, x in feeds.items()}

    # Training

    def fit(
        self,
        data: Any,
        *,
        features: _Names = None,
        labels: _Names = None,
        features_mask: _Names = None,
        labels_mask: _Names = None,
        updater: Updater | None = None,
        l1: float | None = None,
        l2: float | None = None,
        weight_decay: float | WeightDecay | None = None,
        epochs: int = 1,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        listeners: Iterable[Listener] = (),
        progress: bool | None = None,
        resume: bool = False,
        devices: Devices = None,
        precision: Precision = "full",
    ) -> History:
        """Minimize the sum of the losses on a `DataSet`, or on an iterable of them.

        `features`, `labels` and the masks name the placeholders for those parts of the data. They,
        the updater (at first Adam) and the regularization, which applies to every variable, are
        kept for later calls and saved. The other arguments are those of a network's `fit`.
        """
        mode = Mode.of(devices, precision)
        wiring = self._wired(
            features=features, labels=labels, features_mask=features_mask, labels_mask=labels_mask
        )
        settings = rule_fields(updater=updater, l1=l1, l2=l2, weight_decay=weight_decay)
        losses_of(self._graph)
        batches = feed.plan(
            datasets.checked(data),
            None,
            wiring.check,
            epochs=epochs,
            batch_size=batch_size,
            shuffle=shuffle,
            seed=self.seed,
            any_size=wiring.takes_any_size,
        )
        self._training.change(**settings)
        trainer = self._training.trainer(wiring.fed, self.seed)
        self._wiring = wiring
        recent = RecentBatches(trainer, batches)
        if self.debug:
            batches.before_step = partial(self._examine, trainer)
        try:
            return loop.fit(self, trainer, batches, listeners, progress, resume, mode)
        except NumericalError as error:
            if not self.debug:
                self._explain(error, recent.failed(), trainer)
            raise

    def _explain(self, error: NumericalError, batch: Batch | None, trainer: Trainer) -> None:
        """Run the step that failed again, to name the op. A failed check stops it as NaN does."""
        more = "To have the op named, set `debug = True` on the graph and train again."
        try:
            if batch is not None:
                self._examine(trainer, batch)
                return
        except NumericalError as cause:
            more = str(cause)
        except DataError as cause:
            raise DataError(f"Training stopped at iteration {trainer.iteration}. {cause}") from None
        error.args = (f"{error} {more}",)

    def _examine(self, trainer: Trainer, batch: Batch) -> None:
        """Run the coming step's loss and gradients with every check, and its random draws."""
        targets = [*self._graph.losses, *self._gradient_targets(trained(self._graph))]
        feeds = dict(zip(self._wiring.fed, batch, strict=True))
        self._runner.run(targets, feeds, True, trainer.next_key(), debug=True)

    def score(
        self,
        data: DataSet,
        *,
        features: _Names = None,
        labels: _Names = None,
        features_mask: _Names = None,
        labels_mask: _Names = None,
        training: bool = False,
    ) -> float:
        """The summed losses of one batch, plus the penalties. The names default to `fit`'s."""
        if not isinstance(data, DataSet):
            raise DataError(f"Expected one DataSet, but got a {type(data).__name__}. Make one.")
        wiring = self._wired(
            features=features, labels=labels, features_mask=features_mask, labels_mask=labels_mask
        )
        variables, feeds = trained(self._graph), wiring.feeds(data)
        losses = self._runner.run(self._graph.losses, feeds, _flag(training))
        rules = ((self._training.rule_of(value), value) for value in variables)
        with jax.enable_x64():
            clock = Clock(jnp.int32(self.iteration), jnp.int32(self.epoch), jnp.float64)
            read = self._graph.store.read
            penalties = [rule.penalty(read(v), clock) for rule, v in rules if rule.penalizes]
            return float(sum(loss.sum() for loss in losses) + sum(penalties))

    def evaluate(
        self,
        data: Any,
        output: Named,
        evaluation: Any = None,
        *,
        features: _Names = None,
        features_mask: _Names = None,
        label_index: int = 0,
    ) -> Any:
        """Measure `output` against the data's labels; of several, those at `label_index`.

        It adds to `evaluation`. By default that is a new `Evaluation` if `output` is a softmax or
        a sigmoid or the labels are integers, and else a `RegressionEvaluation`.
        """
        target, wiring = (
            self._value(output),
            self._wired(features=features, features_mask=features_mask),
        )
        for batch in datasets.batches(data):
            labels, mask = datasets.labels(batch, label_index)
            feeds = wiring.feeds(batch, ("features", "features_mask"))
            (predictions,) = self._runner.run([target], feeds, False)
            if evaluation is None:
                classes = _is_probability(target) or labels.dtype.kind in "iub"
                evaluation = Evaluation() if classes else RegressionEvaluation()
            evaluation.add(labels, predictions, mask=mask)
        if evaluation is None:
            raise DataError("The data gave no batch. Pass at least one.")
        return evaluation

    def _wired(self, **parts: _Names) -> datasets.Wiring:
        def values(names: Any) -> list[Value | None]:
            listed = names if isinstance(names, list | tuple) else [names]
            return [None if name is None else self._value(name) for name in listed]

        given = {part: values(names) for part, names in parts.items() if names is not None}
        wiring = self._wiring.changed(**given)
        for value in wiring.fed:
            self._value(self._variable(value))  # It may have been removed since.
        return wiring

    # Description, copies and files

    def summary(self) -> str:
        """A table of the variables, with the op that computes each."""
        return display.summary(self._graph)

    def draw(self, path: PathLike) -> None:
        """Write a picture: `.svg`, `.png` or `.pdf` with the `draw` extra, or Graphviz's `.dot`."""
        display.draw(self._graph, path)

    def __repr__(self) -> str:
        return f"<SameDiff: {display.totals(self._graph)}>"

    def _repr_html_(self) -> str:
        title, table = html.escape(repr(self)), html.escape(self.summary())
        return f"<details><summary>{title}</summary><pre>{table}</pre></details>"

    def dup(self) -> Self:
        """An independent copy, with the updater state and counters."""
        return self._from(self.__getstate__())

    def astype(self, dtype: Any) -> Self:
        """A copy in which all floats are of `dtype`."""
        return self._from(document.with_floats(self.__getstate__(), _floats(dtype)))

    def save(
        self, path: PathLike, *, updater: bool | None = None, outputs: Sequence[Named] | None = None
    ) -> None:
        """Write a `.samediff`, DL4J's `.fb` or an `.onnx`, as `samediff.save` does.

        `updater=False` leaves out the updater state. If saving fails, `path` is untouched.
        """
        from samediff import formats

        formats.write(self.__getstate__(), path, updater=updater, outputs=outputs)

    @classmethod
    def _from(cls, saved: document.Document) -> Self:
        sd = cls.__new__(cls)
        sd.__setstate__(saved)
        return sd

    def __getstate__(self) -> document.Document:
        settings = document.Settings(self.seed, self._runner.draws, self.eager)
        parts = document.Parts(self._graph, self._training, self._wiring, settings)
        # No step may come between the reads.
        return self._graph.store.using((), lambda _: document.describe(parts))

    def __setstate__(self, saved: document.Document) -> None:
        self._adopt(document.rebuild(saved))


def _spread(names: tuple[Any, ...]) -> tuple[Named, ...]:
    """Names come one by one, or in lists."""
    return tuple(name for x in names for name in (x if isinstance(x, list | tuple) else [x]))


def _flag(training: object) -> bool:
    return bool(FLAG.check(training, "`training`"))


def _floats(dtype: Any) -> np.dtype[Any]:
    if not is_float(floats := intake.dtype_of(dtype, "SameDiff")):
        raise ConfigError(f'`dtype` of SameDiff must be a float, but got {dtype!r}. Use "float32".')
    return floats


def _gradient_values(
    edits: int, losses: tuple[Value, ...], wrt: tuple[Value, ...]
) -> tuple[Value, ...]:
    """Gradients that are computed from the graph without becoming part of it."""
    node = gradients.node(losses, wrt)
    node.outputs = tuple(
        Value(f"gradient of {v.name}", "array", v.dtype, v.shape, node) for v in wrt
    )
    return node.outputs


def _is_probability(value: Value) -> bool:
    while value.node and value.node.op in ("base.identity", "base.permute", "base.reshape"):
        value = value.node.inputs[0]
    return value.node is not None and value.node.op in ("nn.softmax", "nn.sigmoid")
