"""The pictures. Each draws on the given Matplotlib axes, or on new ones, and returns them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from samediff.errors import ConfigError, UnsupportedError
from samediff.evaluation._batch import Counts, Floats
from samediff.evaluation._curve import Curve
from samediff.evaluation._report import score

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Line = tuple[str, Floats, Floats]
_LEGEND_ENTRIES = 12


def confusion(ax: "Axes | None", matrix: Counts, names: Sequence[str]) -> "Axes":
    """A shaded grid with a count in each cell."""
    ax = _axes(ax, "Predicted", "Actual")
    ax.imshow(matrix, cmap="Blues", vmin=0)
    _name_columns(ax, names)
    ax.set_yticks(range(len(names)), [_plain(name) for name in names])
    size = min(10, 110 / len(names))
    for (row, column), count in np.ndenumerate(matrix):
        color = "white" if count > matrix.max() / 2 else "black"
        ax.text(column, row, str(count), ha="center", va="center", color=color, size=size)
    return ax


def sparse_confusion(ax: "Axes | None", entries: Counts, classes: int) -> "Axes":
    """A dot for each row `(actual, predicted, count)`, for more classes than a grid can show."""
    ax = _axes(ax, "Predicted", "Actual")
    actual, predicted, counts = entries[entries[:, 2].argsort()].T
    area = max(250 / classes, 1) ** 2
    dots = ax.scatter(predicted, actual, area, counts, marker="s", linewidths=0, norm="log")
    ax.set(xlim=(-0.5, classes - 0.5), ylim=(classes - 0.5, -0.5), aspect="equal")
    ax.figure.colorbar(dots, ax=ax, label="Examples")
    return ax


def bars(
    ax: "Axes | None", names: Sequence[str], series: Mapping[str, ArrayLike], unit: str
) -> "Axes":
    """A group of bars for each name."""
    ax = _axes(ax, "Column", unit)
    width = 0.8 / len(series)
    for index, (label, heights) in enumerate(series.items()):
        ax.bar(np.arange(len(names)) - 0.4 + (index + 0.5) * width, heights, width, label=label)
    _name_columns(ax, names)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(series), frameon=False)
    return ax


def histogram(ax: "Axes | None", counts: Counts, quantity: str) -> "Axes":
    """Counts in equal bins from 0 to 1."""
    ax = _axes(ax, quantity, "Count")
    ax.stairs(counts, np.linspace(0, 1, len(counts) + 1), fill=True)
    return ax


def roc(ax: "Axes | None", curves: Sequence[tuple[str, Curve]]) -> "Axes":
    """ROC curves, over the diagonal of guessing."""
    lines = [
        (f"{name}  AUC {score(c.auc())}", c.false_positive_rate, c.recall) for name, c in curves
    ]
    return _diagonal(_lines(_axes(ax, "False positive rate", "True positive rate"), lines))


def precision_recall(ax: "Axes | None", curves: Sequence[tuple[str, Curve]]) -> "Axes":
    """Precision-recall curves."""
    lines = [(f"{name}  AUPRC {score(c.auprc())}", c.recall, c.precision) for name, c in curves]
    return _lines(_axes(ax, "Recall", "Precision"), lines)


def reliability(ax: "Axes | None", diagrams: Sequence[_Line]) -> "Axes":
    """Reliability diagrams, over the diagonal of perfect calibration."""
    ax = _axes(ax, "Mean predicted probability", "Observed frequency")
    return _diagonal(_lines(ax, diagrams, marker="o"))


def _axes(ax: "Axes | None", across: str, up: str) -> "Axes":
    try:
        from matplotlib.axes import Axes
    except ImportError:
        raise UnsupportedError("Plots need Matplotlib: pip install 'samediff[plots]'.") from None
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise ConfigError(
            f"`ax` must be one Matplotlib Axes, but got {type(ax).__name__}. "
            "Leave it out for a new figure."
        )
    ax.set(xlabel=across, ylabel=up)
    return ax


def _lines(ax: "Axes", lines: Sequence[_Line], marker: str = "") -> "Axes":
    for name, x, y in lines:
        ax.plot(x, y, marker=marker, label=_plain(name.strip()))
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    if len(lines) <= _LEGEND_ENTRIES and ax.get_legend_handles_labels()[0]:
        ax.legend(loc="best")
    return ax


def _diagonal(ax: "Axes") -> "Axes":
    ax.plot([0, 1], [0, 1], color="gray", linestyle=":", zorder=1)
    return ax


def _name_columns(ax: "Axes", names: Sequence[str]) -> None:
    slanted = sum(map(len, names)) > 40
    labels = [_plain(name) for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=45 * slanted)
    if slanted:
        for label in ax.get_xticklabels():
            label.set(horizontalalignment="right", rotation_mode="anchor")


def _plain(name: str) -> str:
    """Keep Matplotlib from reading what lies between dollar signs as a formula."""
    return name.replace("$", r"\$")
