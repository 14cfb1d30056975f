"""`NetworkModel`."""

import copy
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from samediff.errors import ConfigError, DataError
from samediff.evaluation._base import BaseEvaluation
from samediff.nn import ComputationGraph, prediction
from samediff.nn.inference import unwrap
from samediff.spark import _columns, _scoring, _tree
from samediff.spark._averaging import COUNTS, PHASES
from samediff.spark._frames import check_frame
from samediff.spark._network_stage import NetworkStage
from samediff.spark._parcel import Parcel


class NetworkModel(NetworkStage, Model):
    """Runs `network` on DataFrames. `NetworkEstimator` gives one, or make it of any network.

    `transform` adds the columns `outputCol` and `predictionCol`. All methods read raw columns,
    through the network's `preprocessing` and `normalizer`.
    """

    __module__ = "samediff.spark"  # A saved Pipeline names its stages' classes.

    _rounds: Sequence[Mapping[str, float]] = ()

    @property
    def rounds(self) -> pl.DataFrame:
        """A row for each round of the `fit` that gave this model, with each phase's seconds."""
        schema = dict.fromkeys(COUNTS, int) | dict.fromkeys(("score", *PHASES), float)
        return pl.DataFrame([*self._rounds], schema=schema)

    def score(self, dataset: DataFrame) -> float:
        """What the network's `score` gives for all rows as one batch."""
        total, count = self._summarize(dataset, "`score`", _scoring.total_loss, operator.add)
        averaged = self.network.reduction == "mean"
        return float(total / count if averaged else total) + _penalty(self.network)

    def scoreExamples(self, dataset: DataFrame, scoreCol: str = "score") -> DataFrame:
        """Add a column with the loss of each row, without the penalties."""
        frame = check_frame(dataset, "`scoreExamples`")
        if not (isinstance(scoreCol, str) and scoreCol):
            raise ConfigError(f"`scoreCol` must be a column's name, but got {scoreCol!r}.")
        _check_new(frame, [scoreCol], "`scoreCol`")
        scorer, columns = self._scorer(frame, labels=True)
        if scorer.reader.drops_rows:
            raise ConfigError(
                "`scoreExamples` needs a loss for every row, but the network's preprocessing has "
                "filters. Give `labelCol` a column of the labels, and no filter applies."
            )
        scores = _per_row(scorer, _scoring.losses, ["double"], columns)
        return frame.withColumn(scoreCol, scores[0])

    def evaluate(self, dataset: DataFrame, *, evaluation: Any = None) -> Any:
        """What the network's `evaluate` gives for all rows, merged from the partitions'."""
        network = self.network
        nodes = [network._architecture.nodes[name] for name in network.outputs]
        totals = prediction.evaluations(nodes, evaluation, network.class_names)
        measure = partial(_scoring.evaluated, [*map(_emptied, totals)])
        found = self._summarize(dataset, "`evaluate`", measure, _scoring.merged_evaluations)
        return unwrap(_scoring.merged_evaluations(totals, found))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        frame = check_frame(dataset, "`transform`")
        named = [
            (name, (kind, number))
            for kind in ("output", "prediction")
            for number, name in enumerate(self._result_names(f"{kind}Col"))
            if name
        ]
        _check_new(frame, [name for name, _ in named], "`outputCol` and `predictionCol`")
        if not (wanted := [result for _, result in named]):
            return frame
        scorer, columns = self._scorer(frame, labels=False)
        types = [_scoring.result_type(self.network, *result) for result in wanted]
        results = _per_row(scorer, partial(_scoring.results, wanted), types, columns)
        for at, ((kind, _), sql_type) in enumerate(zip(wanted, types, strict=True)):
            if (kind, sql_type) == ("output", "array<double>"):  # As Spark's evaluators take it.
                results[at] = array_to_vector(results[at])
        return frame.withColumns({name: x for (name, _), x in zip(named, results, strict=True)})

    def _result_names(self, param: str) -> list[Any]:
        given, outputs = self.getOrDefault(param), self.network.outputs
        if isinstance(given, str) and len(outputs) > 1:
            return [given and f"{given}_{name}" for name in outputs]
        return _columns.one_each(given, param, outputs)

    def _scorer(self, frame: DataFrame, *, labels: bool) -> tuple[_scoring.Scorer, list[Column]]:
        reader, columns = _columns.choose(self, self.network, frame, labels=labels)
        parcel = Parcel(frame.sparkSession.sparkContext, self.network.__getstate__(), "scoring")
        aliased = [column.alias(f"c{at}") for at, column in enumerate(columns)]
        return _scoring.Scorer(parcel, reader), aliased

    def _summarize(
        self, dataset: DataFrame, place: str, measure: Any, merge: Callable[[Any, Any], Any]
    ) -> Any:
        frame = check_frame(dataset, place)
        scorer, columns = self._scorer(frame, labels=True)
        try:
            task = partial(scorer.summarize, measure, merge)
            rows = frame.select(*columns).mapInArrow(task, "result binary").rdd
            depth = self.getOrDefault("aggregationDepth")
            result = _tree.merged(rows.map(_scoring.unpickled), merge, depth)
        finally:
            scorer.parcel.destroy()
        if result is None:
            raise DataError(f"{place} got a DataFrame with no rows. Pass at least one.")
        return result


def _per_row(
    scorer: _scoring.Scorer, compute: _scoring.PerRow, types: list[str], columns: list[Column]
) -> list[Column]:
    """A column for each of the arrays that `compute` gives. Spark calls it once for all."""
    names = [f"r{at}" for at in range(len(types))]

    def network(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        for rows in batches:
            yield scorer.per_row(compute, names, rows)

    fields = ", ".join(f"{name}: {kind}" for name, kind in zip(names, types, strict=True))
    function = sql.arrow_udf(network, f"struct<{fields}>")  # type: ignore[attr-defined]
    results = function(sql.struct(*columns))
    return [results[name] for name in names]


def _check_new(frame: DataFrame, names: Sequence[str], place: str) -> None:
    taken = {name.casefold() for name in frame.columns}
    for name in names:
        if name.casefold() in taken:
            raise ConfigError(
                f"{place} must name new columns, but {name!r} is taken. Choose another name."
            )
        taken.add(name.casefold())


def _emptied(evaluation: Any) -> Any:
    if not isinstance(evaluation, BaseEvaluation):
        raise ConfigError(
            "`evaluation` must be one of samediff.evaluation, which can be merged, but got a "
            f"{type(evaluation).__name__}. Measure the columns of `transform` instead."
        )
    empty = copy.copy(evaluation)
    empty._start(evaluation._names)
    empty._count = 0
    return empty


def _penalty(network: ComputationGraph) -> float:
    trainer = network._store.trainer
    objective = trainer.objective
    if not any(rule.penalizes for rule in objective.rules.values()):
        return 0.0
    penalty = trainer.compile(lambda values, at: objective._penalty(values, objective.clock(*at)))
    return float(trainer.call(penalty, trainer.counts()))
