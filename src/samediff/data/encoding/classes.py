"""What labels mean: classes or quantities, and which class each one is."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from samediff.arrays import Array
from samediff.data.encoding.names import class_key, is_number, listing
from samediff.errors import DataError

_FEW_CLASSES = 20
_MISSING = {"", "?", "n/a", "#n/a", "na", "nan", "null"}

Place = Callable[[str], str]
"""What a message calls the first example that has this label."""


def are_classes(distinct: Array, count: int) -> bool:
    """Whether `count` labels of these sorted values are whole numbers that repeat like classes."""
    if not distinct.size or (distinct % 1).any():
        return False
    if distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1:  # Indices.
        return len(distinct) <= max(count / 2, 2)
    return len(distinct) <= min(max(count / 5, 2), _FEW_CLASSES)


def checked_classes(
    counts: Mapping[str, int], owner: str, place: Place, insist: Callable[[str], None] | None
) -> list[str]:
    """The classes of `counts`. One that may be a slip is an error, or goes to `insist`."""
    for name, doubt in _doubts(counts):
        if insist is None:
            raise DataError(
                f"{place(name)}: the label {name!r} {doubt}. Correct it, "
                "or give classification as the task to make it a class of its own."
            )
        insist(f"The label {name!r} is a class of its own, though it {doubt}.")
    if len(counts) < 2:
        raise DataError(
            f"The labels of {owner} have only one class ({listing([*counts])}), "
            "so there is nothing to learn. Add other examples, or choose another label."
        )
    return [*counts]


def as_integers(names: Sequence[str]) -> list[Any]:
    """`names`, as integers if they all are."""
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
    return [*map(int, names)] if whole else [*names]


class Positions:
    """Finds labels among the classes `names`. With `indices`, a label may be its position."""

    def __init__(self, names: Sequence[str], *, indices: bool = False) -> None:
        self._names = names
        self._exact = {name: [index] for index, name in enumerate(names)}
        self._loose: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            self._loose.setdefault(class_key(name), []).append(index)
        if indices and not any(map(is_number, names)):
            self._loose |= {str(index): [index] for index in range(len(names))}

    def of(self, labels: Iterable[str], place: Place) -> list[int]:
        """The position of each label."""
        positions = []
        for label in labels:
            found = self._exact.get(label) or self._loose.get(class_key(label), [])
            if len(found) != 1:
                raise DataError(
                    f"{place(label)}: the model does not know the label {label!r}. "
                    f"Its classes are: {listing(self._names)}."
                )
            positions += found
        return positions


def _doubts(counts: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    total = sum(counts.values())
    numbers = sum(count for name, count in counts.items() if is_number(name))
    if numbers == total:
        return
    spellings: dict[str, str] = {}
    for name in sorted(counts, key=counts.__getitem__, reverse=True):
        usual = spellings.setdefault(class_key(name), name)
        if class_key(name) in _MISSING:
            yield name, "looks like a missing value"
        elif numbers > total / 2 and not is_number(name):
            yield name, "is not a number, as the others are"
        elif usual != name and len(name) > 1:  # The letters a and A may well be two classes.
            yield name, f"looks like another spelling of {usual!r}"
    if len(counts) > max(total / 2, 4):
        yield (
            next(iter(counts)),
            "is not a plain number, and the labels repeat too seldom for classes",
        )
