"""What is going wrong in a run, in words."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from samediff.ui._database import VALIDATION_SCORE
from samediff.ui._runs import Run

_DEAD_SHARE = 0.5
_LARGEST_RATIO = 0.1
_SMALLEST_RATIO = 1e-6
_RECENT_SAMPLES = 5
_RECENT_SCORES = 50
_WORSE_VALIDATIONS = 3
_WORSE_BY = 0.1
_MOST_NAMED = 4


class Finding(NamedTuple):
    title: str
    text: str
    nodes: tuple[int, ...] = ()


def findings(run: Run) -> list[Finding]:
    checks = _ended, _diverging, _exploding, _dead, _vanishing, _overfitting
    with np.errstate(all="ignore"):
        return [finding for check in checks for finding in check(run)]


def _ended(run: Run) -> Iterator[Finding]:
    if run.summary["state"] == "failed":
        yield Finding("Training failed", run.summary["message"])
    elif run.summary["state"] == "silent":
        yield Finding(
            "No news from the trainer",
            "It has written nothing for minutes. It was killed, cannot write to the file, or is "
            "in a very long step.",
        )


def _diverging(run: Run) -> Iterator[Finding]:
    scores = run.scores.values
    if len(scores) < 2 or run.ascends or scores[0] <= 0:
        return
    half = min(len(scores) // 2, _RECENT_SCORES)
    # A run that goes on with a trained model may well begin with an easy batch.
    start = scores[0] if run.scores.iterations[0] == 0 else np.median(scores[:half])
    if (now := np.median(scores[-half:])) > 10 * start > 0:
        yield Finding(
            "The score is growing",
            f"It has gone from {start:.3g} to {now:.3g}. Lower the learning rate, standardize the "
            "features, or clip the gradients.",
        )


def _exploding(run: Run) -> Iterator[Finding]:
    # Adam's first step is as long as its rate whatever the gradient, and later ones are shorter.
    limit = _LARGEST_RATIO if len(run.samples.iterations) > 1 else 1
    if large := {node: x for (node, _), x in _recent_ratios(run).items() if x > limit}:
        named = _listing(run, {node: f"{x:.2g}" for node, x in large.items()})
        yield Finding(
            "Exploding updates",
            f"One step moves the weights by a large share of their size in {named}, where about "
            "0.001 is usual. Lower the learning rate, or clip the gradients.",
            tuple(large),
        )


def _dead(run: Run) -> Iterator[Finding]:
    if not len(run.samples.iterations):
        return
    watched = [node for node, _, kind in run.tracks if kind == "activations"]
    shares = {node: run.track(node, "", "activations")["dead"][-1] for node in watched}
    if dead := {node: f"{share:.0%}" for node, share in shares.items() if share >= _DEAD_SHARE}:
        yield Finding(
            "Dead ReLUs",
            f"Many units of {_listing(run, dead)} gave 0 for every recent example, so they get no "
            'gradient. Lower the learning rate, standardize the features, or use "leakyrelu".',
            tuple(dead),
        )


def _vanishing(run: Run) -> Iterator[Finding]:
    scores, ratios = run.scores.values, _recent_ratios(run)
    if len(scores) and abs(np.median(scores[-_RECENT_SCORES:])) < 0.1 * abs(scores[0]):
        return  # Small steps are right for a model that has learnt its data.

    def is_meant(node: int, array: str) -> bool:
        rates = run.track(node, array, "updates")["rate"]
        return bool(rates[-1] <= 0.01 * rates.max())

    small = {at[0]: x for at, x in ratios.items() if x < _SMALLEST_RATIO and not is_meant(*at)}
    if not small:
        return
    gradients = {at: run.track(*at, "gradients")["magnitude"][-1] for at in ratios}
    weakest = min(x for (node, _), x in gradients.items() if node in small)
    advice = "Raise the learning rate."
    if weakest <= 1e-3 * max(gradients.values()):
        advice = (
            "Little of the gradient gets there. Look for saturated or dead units, or add batch "
            "normalization or skip connections."
        )
    named = _listing(run, {node: f"{x:.1g}" for node, x in small.items()})
    yield Finding(
        "Vanishing updates",
        f"One step moves the weights by almost none of their size in {named}, where about 0.001 "
        f"is usual. {advice}",
        tuple(small),
    )


def _overfitting(run: Run) -> Iterator[Finding]:
    if VALIDATION_SCORE not in run.points or not len(run.scores.values):
        return
    sign = -1 if run.ascends else 1
    iterations, held_out = run.points[VALIDATION_SCORE]
    costs = np.nan_to_num(sign * held_out, nan=np.inf)
    best = int(costs.argmin())
    later = costs[best + 1 :][-_WORSE_VALIDATIONS:]
    # Close to 0, a tenth more is noise. So the rise must also show beside the fall before it.
    margin = max(_WORSE_BY * abs(costs[best]), 0.01 * (costs[0] - costs[best]))
    if len(later) < _WORSE_VALIDATIONS or not (later > costs[best] + margin).all():
        return
    steps, scores = run.scores
    place = int(np.searchsorted(steps, iterations[best]))
    reach = max(1, min(_RECENT_SCORES, (len(scores) - place) // 4))
    then, now = scores[max(place - reach, 0) : place + reach].mean(), scores[-reach:].mean()
    if sign * now < sign * then:
        yield Finding(
            "Overfitting",
            f"The validation score was best at iteration {iterations[best]:,} "
            f"({held_out[best]:.3g}) and is now {held_out[-1]:.3g}, while the training score went "
            f"from {then:.3g} to {now:.3g}. Stop early, add dropout or weight decay, or get more "
            "data.",
        )


def _recent_ratios(run: Run) -> dict[tuple[int, str], float]:
    """For each array of weights, the median of its latest ratios. The first counts only alone."""
    found = {}
    for at in () if "Solver" in run.facts else run.weights:  # A line search picks its own steps.
        ratios = run.ratio(*at)
        recent = ratios[len(ratios) > 1 :][-_RECENT_SAMPLES:]
        if len(known := recent[~np.isnan(recent)]):
            found[at] = float(np.median(known))
    return found


def _listing(run: Run, figures: Mapping[int, str]) -> str:
    names = [f"{run.nodes[node]['label']} ({figure})" for node, figure in figures.items()]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
