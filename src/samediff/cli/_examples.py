"""The examples in an `.npz` file."""

from collections.abc import Callable
from dataclasses import dataclass

from samediff.arrays import Array
from samediff.cli._console import note
from samediff.data._npz import Arrays, read_npz
from samediff.errors import DataError
from samediff.files import open_to_read


@dataclass(frozen=True)
class Examples:
    """The content of a data file, in its own units."""

    path: str
    features: Array
    labels: Array | None
    """Numbers, or text if any label is not a number."""
    label_place: Callable[[int], str]
    """What a message calls the label of an example."""
    features_mask: Array | None = None
    labels_mask: Array | None = None


def read_examples(path: str, label: str | None, *, labelled: bool = True) -> list[Examples]:
    """Return the file's examples, then its test examples if it keeps those apart.

    Labels are read only if `labelled`.
    """
    with open_to_read(path) as file:
        first, *tests = read_npz(file.read(), path, label=label, remark=note)
    if labelled and tests and tests[0].labels is None:
        note(f"Not using the test examples of {path}, which have no labels.")
        tests = []
    return [_from_arrays(part, path, labelled) for part in (first, *tests)]


def _from_arrays(arrays: Arrays, path: str, labelled: bool) -> Examples:
    if labelled and arrays.labels is None:
        raise DataError(
            f"{path} has no labels for {arrays.features_key!r}. "
            "Save them as 'labels', or name their array with --label."
        )
    return Examples(
        path,
        arrays.features[:, None] if arrays.features.ndim == 1 else arrays.features,
        arrays.labels if labelled else None,
        lambda row: f"{path}, array {arrays.labels_key!r}, example {row}",
        arrays.features_mask,
        arrays.labels_mask,
    )
