"""`samediff search`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from samediff.cli._arguments import (
    Columns,
    DayFirst,
    Decimal,
    Header,
    Label,
    ModelOut,
    Paths,
    TaskName,
    check_out,
    kinds_of,
)
from samediff.cli._console import say
from samediff.errors import ConfigError

_TRIALS = 30


class Method(StrEnum):
    TPE = "tpe"
    RANDOM = "random"
    GRID = "grid"
    GENETIC = "genetic"


def search(
    data: Paths,
    out: ModelOut,
    label: Label = None,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help=f"Networks to try in all. {_TRIALS}, unless time is the limit."
        ),
    ] = None,
    max_seconds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="End the search after this long.")
    ] = None,
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="What to choose by: loss, accuracy, f1, auc, r2...")
    ] = "loss",
    method: Annotated[
        Method, typer.Option("--method", metavar="METHOD", help="tpe, random, grid or genetic.")
    ] = Method.TPE,
    study: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The record of the trials. By default, beside MODEL."),
    ] = None,
    task: TaskName = None,
    epochs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The most passes over the data in one trial."),
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**31 - 1, help="The seed of all random choices.")
    ] = 0,
    column: Columns = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    header: Header = None,
) -> None:
    """Try many networks on DATA, save the best and print an evaluation. Run again to resume."""
    from samediff import DataSet, formats
    from samediff.cli._contest import Contest, retrained
    from samediff.cli._data import Data
    from samediff.cli._lessons import Wishes, batch_size, lesson
    from samediff.cli._model import Model, keep_preprocessing
    from samediff.cli._spaces import around
    from samediff.search import TPE, Genetic, Grid, Random, run
    from samediff.search._metrics import NAMES, Metric
    from samediff.search._run import require_extra

    require_extra()
    formats.check_suffix(out)
    study = study or str(Path(out).with_suffix(".study.db"))
    for path in (out, study):
        check_out(path, *data)
    if Path(study).expanduser().resolve() == Path(out).expanduser().resolve():
        raise ConfigError(f"--study and --out are both {out}. Give each a file of its own.")
    scored = Metric(NAMES.check(metric, "--metric"), None)
    wishes = Wishes(task and task.value, kinds_of(column), seed)
    taught = lesson(Data(data, label, day_first, decimal, header), None, wishes)
    scored.check(taught.model.net)
    contest, (space, first) = Contest.of(taught), around(taught.model)

    epochs = epochs or contest.usual_epochs
    size = batch_size(taught.examples) if isinstance(taught.training, DataSet) else None
    say(f"Searching: from that network on, scoring on {len(contest.validation):,} examples")
    say(f"Study: {study}")
    result = run(
        space,
        contest.training,
        contest.validation,
        epochs=epochs,
        trials=trials or (None if max_seconds else _TRIALS),
        max_seconds=max_seconds,
        metric=contest.measure(scored.name),
        maximize=scored.maximize,
        method={"tpe": TPE(), "random": Random(), "grid": Grid(points=3), "genetic": Genetic()}[
            method.value
        ],
        first=first,
        patience=max(5, epochs // 4),
        batch_size=size,
        study=study,
        seed=seed,
    )
    say(f"\n{result}\n")

    net = result.best_model
    if contest.training is not taught.training:  # The examples that chose it can now teach it.
        net = retrained(result, taught)
    saved = net.__getstate__()
    formats.write_alone(saved, out)
    keep_preprocessing(saved, out)
    say(f"Saved: {out}\n\nEvaluation on {taught.scope}\n\n{Model(net).evaluate(contest.testing)}")
