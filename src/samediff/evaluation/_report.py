"""Plain-text tables for the printed reports."""

import math
from collections.abc import Sequence


def table(rows: Sequence[Sequence[object]], *, left: int = 1) -> str:
    """Align `rows` in columns: the first `left` of them to the left, the rest to the right.

    >>> print(table([["Class", "Count"], ["cat", 7]]))
    Class  Count
    cat        7
    """
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def score(value: float) -> str:
    """Show four decimals, or a dash for 0/0."""
    return "-" if math.isnan(value) else f"{value:.4f}"
