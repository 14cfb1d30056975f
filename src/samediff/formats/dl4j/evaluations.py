"""What `toJson` of DL4J's evaluations writes, as ours."""

import base64
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from samediff import evaluation
from samediff.arrays import Array
from samediff.errors import FormatError, UnsupportedError
from samediff.evaluation._batch import lower_edges
from samediff.evaluation._state import write_document
from samediff.formats.dl4j.binary import Reader
from samediff.formats.dl4j.settings import Json, class_of

_MAX_BINS = 1_000_000


class _Content(NamedTuple):
    """The parts of our own JSON. Without a state, nothing has been evaluated."""

    settings: Json
    names: list[str] | None = None
    width: int = 0
    state: Any = None
    examples: int = 0


def read(java: Json) -> Any:
    """The evaluation of the same name. Its Java package has changed over the years."""
    if (name := class_of(java)) not in _READERS:
        raise UnsupportedError(
            f"it holds a {name[:200]}, which is no model and none of {', '.join(_READERS)}."
        )
    cls, (settings, names, width, state, count) = getattr(evaluation, name), _READERS[name](java)
    if state is None:
        return cls(names, **settings) if names else cls(**settings)
    names = names if names and len(names) == width else [str(i) for i in range(width)]
    document = write_document(name, settings=settings, names=names, count=count, state=state)
    return cls.from_json(document)


def _array(java: Any) -> Array:
    """Any of the three ways in which an array has been written."""
    if isinstance(java, list):
        return np.array(java, float)
    if "array" in java:
        return Reader(base64.b64decode(java["array"])).array().astype(float)
    return np.array(java["data"], float).reshape(java["shape"])


def _counts(values: Array) -> Array:
    if not (abs(values) < 2**62).all():
        raise FormatError("expected counts, but it has other numbers")
    return np.rint(values).astype(np.int64)


def _optional_row(java: Any) -> list[float] | None:
    return None if java is None else _array(java).ravel().tolist()


def _classification(java: Json) -> _Content:
    confusion, top_n = java.get("confusion") or {}, java.get("topN") or 1
    width = len(confusion.get("classes", ()))
    settings = {
        "top_n": top_n,
        "threshold": java.get("binaryDecisionThreshold"),
        "costs": _optional_row(java.get("costArray")),
        "positive_class": 0 if java.get("binaryPositiveClass") == 0 and width < 3 else None,
    }
    if not width:
        return _Content(settings, java.get("labelsList"))
    pairs = Counter[tuple[int, int]]()
    for actual, (guesses, counts) in confusion["matrix"].items():
        for guess, count in zip(guesses, counts, strict=True):  # The lists are padded with zeros.
            pairs[int(actual), guess] += count
    right = sum(count for (actual, guess), count in pairs.items() if actual == guess)
    state = {
        "confusion": [[*pair, count] for pair, count in pairs.items() if count],
        "in_top_n": java["topNCorrectCount"] if top_n > 1 else right,
    }
    return _Content(settings, java.get("labelsList"), width, state, pairs.total())


def _binary(java: Json) -> _Content:
    if java.get("rocBinary") or java.get("rocbinary"):
        warnings.warn(
            "The ROCBinary inside this EvaluationBinary is left out. Save it on its own in DL4J.",
            stacklevel=2,
        )
    thresholds = _optional_row(java.get("decisionThreshold"))
    settings = {"threshold": thresholds or 0.5}
    if java.get("countTruePositive") is None:
        return _Content(settings, java.get("labels"))
    state = {
        f"{truth}_{answer}s": java[f"count{truth.title()}{answer.title()}"]
        for truth in ("true", "false")
        for answer in ("positive", "negative")
    }
    seen = [*map(sum, zip(*state.values(), strict=True))]
    return _Content(settings, java.get("labels"), len(seen), state, max(seen))


def _regression(java: Json) -> _Content:
    def row(key: str) -> Array:
        return _array(java[key]).ravel()

    if java.get("currentMean") is None:
        return _Content({}, java.get("columnNames"))
    count = _counts(row("exampleCountPerColumn"))
    means = np.where(count > 0, [row("currentMean"), row("currentPredictionMean")], 0)
    squares = np.array([row("sumSquaredLabels"), row("sumSquaredPredicted")])
    state = {
        "count": count,
        "squared_error": row("sumSquaredErrorsPerColumn"),
        "absolute_error": row("sumAbsErrorsPerColumn"),
        "product": row("sumOfProducts") - count * means.prod(0),
        "origin": means,
        "mean": np.zeros_like(means),
        "spread": (squares - count * means**2).clip(0),
    }
    lists = {name: array.tolist() for name, array in state.items()}
    return _Content({}, java.get("columnNames"), len(count), lists, int(count.max()))


def _calibration(java: Json) -> _Content:
    def by_class(key: str) -> Array:
        return _array(java[key]).T

    settings = {"bins": java["reliabilityDiagNumBins"], "histogram_bins": java["histogramNumBins"]}
    if max(settings.values()) > _MAX_BINS:
        raise FormatError(f"expected at most {_MAX_BINS:,} bins, but it has {settings}")
    if (totals := java.get("rDiagBinTotalCount")) is None:
        return _Content(settings)
    counts = {
        "predicted": _array(java["predictionCountsEachClass"]).ravel(),
        "totals": (totals := _array(totals).T),
        "positives": by_class("rDiagBinPosCount"),
        "probabilities": _array(java["probHistogramOverall"]).ravel(),
        "residuals": _array(java["residualPlotOverall"]).ravel(),
        "own_probabilities": by_class("probHistogramByLabelClass"),
        "own_residuals": by_class("residualPlotByLabelClass"),
    }
    if [*settings.values()] != (found := [totals.shape[-1], len(counts["residuals"])]):
        raise FormatError(f"expected {[*settings.values()]} bins, but its arrays have {found}")
    state = {name: _counts(array).tolist() for name, array in counts.items()}
    state["probability_sums"] = by_class("rDiagBinSumPredictions").tolist()
    return _Content(settings, None, len(totals), state, int(_counts(totals).sum(1).max()))


def _roc(java: Json) -> _Content:
    return _curves(java, [java])._replace(width=2)


def _rocs(java: Json) -> _Content:
    return _curves(java, java.get("underlying") or [])


def _curves(java: Json, curves: list[Json]) -> _Content:
    settings = {"steps": java["thresholdSteps"]}
    totals = [curve["countActualPositive"] + curve["countActualNegative"] for curve in curves]
    if not any(totals):
        return _Content(settings, java.get("labels"))
    state = [_tally(curve, settings["steps"]) for curve in curves]
    return _Content(settings, java.get("labels"), len(curves), state, max(totals))


def _tally(java: Json, steps: int) -> Json:
    """DL4J keeps the examples at or above each threshold, and we those at each score."""
    totals = np.array([[java["countActualPositive"]], [java["countActualNegative"]]], float)
    if not totals.any():
        return {"scores": [], "positives": [], "negatives": []}
    if steps:
        points = sorted(java["counts"].values(), key=lambda point: point["threshold"])
        if len(points) != steps + 1:
            raise FormatError(f"expected {steps + 1} thresholds, but a curve has {len(points)}")
        scores = lower_edges(steps)
        above = [[point[f"count{x}Positive"] for point in points[:-1]] for x in ("True", "False")]
    elif "tpCount" in (curve := java["prCurve"]):
        scores, above = _distinct(curve["threshold"]), [curve["tpCount"], curve["fpCount"]]
    else:
        curve = java["rocCurve"]
        scores = _distinct(curve["threshold"][::-1])
        above = [*np.nan_to_num(np.array([curve["tpr"], curve["fpr"]], float))[:, ::-1] * totals]
    at = -np.diff(_counts(np.hstack([totals, np.array(above, float)[:, 1:]])), append=0)
    used = at.any(0)
    positives, negatives = at[:, used].tolist()
    return {"scores": scores[used].tolist(), "positives": positives, "negatives": negatives}


def _distinct(rising: list[float]) -> Array:
    """DL4J's areas depend on the order in which it took tied scores, so keep that order."""
    scores = np.array(rising, float)
    for index in range(len(scores) - 2, -1, -1):
        scores[index] = min(scores[index], np.nextafter(scores[index + 1], -np.inf))
    return scores


_READERS: dict[str, Callable[[Json], _Content]] = {
    "Evaluation": _classification,
    "EvaluationBinary": _binary,
    "EvaluationCalibration": _calibration,
    "RegressionEvaluation": _regression,
    "ROC": _roc,
    "ROCBinary": _rocs,
    "ROCMultiClass": _rocs,
}
