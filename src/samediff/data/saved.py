"""Data sets that were saved as arrays: NumPy's files, and a file for each batch."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from samediff.arrays import Array, as_array
from samediff.config import FLAG
from samediff.data import _npz
from samediff.data._numbered import Files, find
from samediff.data.batches import FUNCTION
from samediff.data.dataset import DataSet
from samediff.data.indexed import IndexedBatches
from samediff.errors import ConfigError, DataError
from samediff.files import PathLike, as_path, open_to_read

_Paths = PathLike | list[PathLike] | None


def read_npy(
    features: PathLike | list[PathLike],
    labels: _Paths = None,
    *,
    features_mask: _Paths = None,
    labels_mask: _Paths = None,
) -> DataSet:
    """Map `.npy` files into memory, read-only. A list has a file for each input or output."""
    return DataSet(*map(_mapped, (features, labels, features_mask, labels_mask)))


def _mapped(path: Any) -> Any:
    if isinstance(path, list | tuple):
        return [*map(_mapped, path)]
    if path is None:
        return None
    with open_to_read(path) as file:
        if file.read(len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
            raise DataError(
                f"{path} is not an .npy file. Save it with numpy.save; read_npz reads an .npz."
            )
    try:
        array = np.load(as_path(path).expanduser(), mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError, OverflowError) as error:
        raise DataError(
            f"{path} is cut short, or holds Python objects ({error}). Save it again, as numbers."
        ) from error
    return as_array(array, str(path))


def read_npz(path: PathLike, *, label: str | None = None, test: bool = False) -> DataSet:
    """Read the arrays `features`, `labels` and their masks, or `x` and `y`, or `x_train` and so on.

    Args:
        label: The name of the array of labels, if it has another.
        test: Read `x_test` and `y_test`.
    """
    FLAG.check(test, "`test` of read_npz")
    with open_to_read(path) as file:
        content = file.read()
    if not content.startswith(b"PK"):
        raise DataError(
            f"{path} is not an .npz file. Save it with numpy.savez; read_npy reads an .npy."
        )
    parts = _npz.read_npz(content, str(path), label=label, remark=warnings.warn)
    if test and parts[-1].features_key.casefold() != "x_test":
        raise DataError(
            f"{path} has no `x_test` to go with its labels. Leave `test` out, and split the data."
        )
    part = parts[-1 if test else 0]
    return DataSet(part.features, part.labels, part.features_mask, part.labels_mask)


class FileIterator(IndexedBatches):
    """A batch from each file: DL4J's `FileDataSetIterator` and `ExistingMiniBatchDataSetIterator`.

    Shuffling, `split` and `folds` deal out whole files.

    Args:
        files: A folder, a glob, a list, or a path with `%d` for each of `numbers`.
        read: Makes a `DataSet` of a path: `samediff.load` for DL4J's files, or `read_npz`.
    """

    def __init__(
        self,
        files: Files,
        read: Callable[[Path], DataSet],
        *,
        numbers: Iterable[int] | None = None,
        shuffle: bool = False,
        seed: int = 0,
    ) -> None:
        self._read = FUNCTION.check(read, "`read` of FileIterator")
        self._paths = find(files, numbers)
        super().__init__(len(self._paths), batch_size=1, shuffle=shuffle, seed=seed)

    def _take(self, rows: Array, epoch: int) -> DataSet:
        path = self._paths[rows.item()]
        if not isinstance(batch := self._read(path), DataSet):
            raise DataError(
                f"Expected {path} to hold a DataSet, but got a {type(batch).__name__}. "
                "Name the files by a glob that leaves it out."
            )
        return batch

    def _classes(self) -> Array:
        raise ConfigError("A FileIterator splits whole files. Leave `stratify` out.")
