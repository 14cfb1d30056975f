"""What a search found."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from samediff.evaluation._report import table
from samediff.nn import ComputationGraph
from samediff.search._picker import Picker
from samediff.search._training import Space

if TYPE_CHECKING:
    from optuna import Study
    from optuna.trial import FrozenTrial

_ROWS, _ERRORS = 10, 3


class Result:
    """The outcome of `run`. Printing it gives a table of the best trials.

    Attributes:
        best_model: The network of the best trial, as it was after its best epoch.
        best_score, best_epoch: Its score on the validation data, and how many epochs it had had.
        best_values: What that trial picked, by name.
        study: The Optuna study, with every trial.
    """

    def __init__(
        self,
        study: "Study",
        trials: list["FrozenTrial"],
        best: "FrozenTrial",
        model: ComputationGraph,
        space: Space,
    ) -> None:
        self.study = study
        self.best_model = model
        self.best_score: float = best.values[0]
        self.best_epoch: int = best.user_attrs["best_epoch"]
        self.best_values: dict[str, Any] = dict(best.params)
        self._trials, self._space = trials, space
        self._metric = ", ".join(study.metric_names or ())

    def rebuild(self) -> ComputationGraph:
        """An untrained network with the best values, to train on all the data."""
        from optuna.trial import FixedTrial

        return self._space(Picker(FixedTrial(self.best_values)))

    def __repr__(self) -> str:
        return f"<Result: {len(self._trials)} trials, best {self._metric} {self.best_score:.4g}>"

    def __str__(self) -> str:
        by_state = {
            word: [trial for trial in self._trials if trial.state.name == state]
            for word, state in zip(
                ("complete", "pruned", "failed", "running"),
                ("COMPLETE", "PRUNED", "FAIL", "RUNNING"),
                strict=True,
            )
        }
        counts = ", ".join(f"{len(found)} {word}" for word, found in by_state.items() if found)
        errors = Counter(str(trial.user_attrs.get("error")) for trial in by_state["failed"])
        remarks = [f"{count} failed: {error}" for error, count in errors.most_common(_ERRORS)]
        return "\n".join([self._table(by_state["complete"]), "", f"Trials: {counts}", *remarks])

    def _table(self, complete: list["FrozenTrial"]) -> str:
        maximize = self.study.direction.name == "MAXIMIZE"
        shown = sorted(complete, key=lambda trial: trial.values[0], reverse=maximize)[:_ROWS]
        names = [*dict.fromkeys(name for trial in shown for name in trial.params)]
        rows = [
            [trial.number, trial.value, trial.user_attrs["best_epoch"]]
            + [trial.params.get(name, "") for name in names]
            for trial in shown
        ]
        cells = [[f"{x:.4g}" if isinstance(x, float) else str(x) for x in row] for row in rows]
        return table([["Trial", self._metric, "Epoch", *names], *cells])
