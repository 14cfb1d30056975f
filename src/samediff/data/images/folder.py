"""Images that are labelled by the folder that holds them."""

import os
import statistics
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from samediff.arrays import Array
from samediff.config import FLAG, Accepts, whole
from samediff.data.dataset import DataSet
from samediff.data.images._listing import SUFFIXES, list_images
from samediff.data.images.loader import ImageLoader
from samediff.data.indexed import IndexedBatches
from samediff.data.threads import in_threads
from samediff.errors import DataError, choices
from samediff.files import PathLike, as_path

_LOADER = Accepts("an ImageLoader", lambda v: isinstance(v, ImageLoader))
_NAMES = Accepts(
    "a list of different names",
    lambda v: (
        isinstance(v, list | tuple) and all(isinstance(n, str) for n in v) and len({*v}) == len(v)
    ),
    list,
)
_OTHER_PICTURES = (".heic", ".heif", ".jxl", ".svg", ".psd", ".dcm", ".dng", ".cr2", ".nef")
_SMALL_FILE = 8192
_MAX_THREADS = 16
_AUGMENTATION, _BALANCE = 2, 3  # These keep the random streams apart from the shuffle's.


class ImageFolder(IndexedBatches):
    """Batches of the images under `root`, with one-hot labels from the folder that holds each.

    Args:
        class_names: The classes in a model's order. By default, the folders' names sorted as text.
        augment: Whether the loader's random transforms act. The test part of a split has False.
        threads: How many batches are decoded at once, ahead of the loop.

    Attributes:
        ignored: The files that are no images, or lie in `root` itself and so have no class.
        left_out: The images that `balanced` dropped.
    """

    def __init__(
        self,
        root: PathLike,
        loader: ImageLoader,
        *,
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
        class_names: Sequence[str] | None = None,
        augment: bool = True,
        threads: int | None = None,
    ) -> None:
        self.loader: ImageLoader = _LOADER.check(loader, "`loader` of ImageFolder")
        self.augment: bool = FLAG.check(augment, "`augment` of ImageFolder")
        self._files, self.ignored = _labelled_images(root)
        self.left_out: list[Path] = []
        self.class_names, self._labels = _number_classes(self._files, class_names)
        threads = _useful_threads(self._files) if threads is None else threads
        self.threads: int = whole(1).check(threads, "`threads` of ImageFolder")
        super().__init__(
            len(self._files), batch_size=batch_size, shuffle=shuffle, seed=seed, drop_last=drop_last
        )

    @property
    def files(self) -> list[Path]:
        """The images, in the order of an epoch without shuffling."""
        return [Path(self._files[row]) for row in self.indices]

    @property
    def counts(self) -> dict[str, int]:
        """The number of images in each class."""
        counts = np.bincount(self._classes(), minlength=len(self.class_names))
        return dict(zip(self.class_names, counts.tolist(), strict=True))

    def __repr__(self) -> str:
        dropped = f", {len(self.left_out)} left out to balance them" if self.left_out else ""
        ignored = f", {len(self.ignored)} other files ignored" if self.ignored else ""
        classes = len(self.class_names)
        return f"ImageFolder({len(self.indices)} images in {classes} classes{dropped}{ignored})"

    def balanced(self, per_class: int | None = None) -> Self:
        """Keep as many images of each class as the smallest has, or `per_class`, drawn by `seed`.

        The result's `left_out` lists the others.
        """
        counts = self.counts
        smallest = min(counts, key=counts.__getitem__)
        wanted = max(counts[smallest], 1) if per_class is None else per_class
        if whole(1).check(wanted, "`per_class` of balanced") > counts[smallest]:
            raise DataError(
                f"Cannot keep {wanted} images of each class: {smallest!r} has {counts[smallest]}. "
                "Add images to it, or lower `per_class`."
            )
        drawn = np.random.default_rng([self.seed, 0, _BALANCE]).permutation(self.indices)
        classes = self._labels[drawn]
        kept = np.concatenate([drawn[classes == label][:wanted] for label in range(len(counts))])
        part = self._subset(np.sort(kept), test=False)
        part.left_out = self.left_out + [Path(self._files[i]) for i in np.setdiff1d(drawn, kept)]
        return part

    def epoch(self, number: int, start: int = 0) -> Iterator[DataSet]:
        reads = (partial(self._take, rows, number) for rows in self._batch_rows(number, start))
        return in_threads(reads, "images", threads=self.threads, depth=self.threads + 1)

    def _take(self, rows: Array, epoch: int) -> DataSet:
        numbers = rows.tolist()
        draws = self.augment and self.loader.transforms
        seeds = [(self.seed, epoch, _AUGMENTATION, n) for n in numbers] if draws else None
        pixels = self.loader.load_all([self._files[n] for n in numbers], seeds=seeds)
        labels = self._labels[rows, None] == np.arange(len(self.class_names))
        return DataSet(pixels, labels.astype(np.float32))

    def _classes(self) -> Array:
        return np.asarray(self._labels[self.indices])

    def _drawn(self) -> Array:
        # The files are sorted by class, so a split is drawn even when the epochs are not shuffled.
        return np.random.default_rng(self.seed).permutation(len(self.indices))

    def _subset(self, indices: Array, *, test: bool) -> Self:
        part = super()._subset(indices, test=test)
        part.augment = self.augment and not test
        return part


def _folder_of(file: str) -> str:
    return file.rpartition(os.sep)[0]


def _labelled_images(root: PathLike) -> tuple[list[str], list[Path]]:
    """The images that have a class, and the other files. Warn of the pictures among those."""
    images, others = list_images(root)
    top = str(as_path(root).expanduser().absolute())
    loose = [file for file in images if _folder_of(file) == top]
    if len(loose) == len(images):
        raise DataError(
            f"Expected {root} to hold a folder of images for each class, such as cats/1.jpg, but "
            f"found {len(loose)} images outside any folder and {len(others)} other files. "
            f"An image's name ends in one of: {' '.join(SUFFIXES)}."
        )
    unreadable = [file for file in others if file.lower().endswith(_OTHER_PICTURES)]
    for files, reason in (
        (loose, "have no class. Move them into a class's folder"),
        (unreadable, "are in a format that cannot be read. Convert them to JPEG or PNG"),
    ):
        if files:
            warnings.warn(
                f"Ignoring {len(files)} images, such as {files[0]}, which {reason}.", stacklevel=3
            )
    return images[len(loose) :], [Path(file) for file in loose + others]


def _number_classes(files: list[str], given: Sequence[str] | None) -> tuple[list[str], Array]:
    # macOS may store an accented letter as two characters, where Linux and Windows store one.
    found = [unicodedata.normalize("NFC", file.rsplit(os.sep, 2)[1]) for file in files]
    names = sorted({*found}) if given is None else _NAMES.check(given, "`class_names`")
    numbers = {unicodedata.normalize("NFC", name): number for number, name in enumerate(names)}
    for file, name in zip(files, found, strict=True):
        if name not in numbers:
            raise DataError(f"The folder {_folder_of(file)} is no class. {choices(name, names)}")
    return names, np.array([numbers[name] for name in found])


def _useful_threads(files: list[str]) -> int:
    """Small files take their time in Python, where more threads only fight over its lock."""
    with suppress(OSError):  # Reading the file will name the fault.
        sample = files[:: len(files) // 32 + 1]
        if statistics.fmean(Path(file).stat().st_size for file in sample) < _SMALL_FILE:
            return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_THREADS)
