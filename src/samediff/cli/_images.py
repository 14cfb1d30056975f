"""Images for the command: a folder for each class, or any files to predict."""

import glob
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from samediff import DataSet, nn
from samediff.cli._console import note
from samediff.cli._data import Data
from samediff.cli._model import Model
from samediff.data import Batches, ImageFolder, ImageLoader
from samediff.data.encoding.classes import Positions
from samediff.data.images._decoding import decode
from samediff.data.images._listing import list_images
from samediff.data.preprocessing import images_at_a_time
from samediff.errors import DataError, UnsupportedError

_LONGEST_SIDE, _SAMPLE = 64, 200
_GREY = ("1", "L", "LA", "I", "I;16", "F")


def new_loader(data: Data) -> ImageLoader:
    """A loader for the usual size of the images, or a smaller one, and say which."""
    files = list_images(_root(data))[0]
    sample = (decode(file, at_least=_LONGEST_SIDE) for file in files[:: len(files) // _SAMPLE + 1])
    modes, sizes = zip(*((image.mode, size) for image, size in sample), strict=True)
    width, height = (statistics.median_low(sides) for sides in zip(*sizes, strict=True))
    scale = min(_LONGEST_SIDE / max(width, height), 1)
    height, width = (max(round(side * scale), 1) for side in (height, width))
    is_grey = all(mode in _GREY for mode in modes)
    note(f"Images are read as {'grey' if is_grey else 'RGB'}, {width} wide and {height} high.")
    return ImageLoader(height, width, 1 if is_grey else 3)


def loader_of(model: Model) -> ImageLoader:
    """The saved loader, or else the usual one for the network's input."""
    source, loader = model.source, model.net.preprocessing
    if isinstance(loader, ImageLoader):
        return loader
    if not (
        isinstance(source, nn.ImageInput) and source.height and source.width and source.channels
    ):
        raise UnsupportedError(
            f"The data is images, but the model takes {source}, and has no ImageLoader. "
            "Give it data of the kind that it was trained on, or set `net.preprocessing` in Python."
        )
    make = ImageLoader.like_dl4j if model.is_dl4j else ImageLoader
    loader = make(source.height, source.width, source.channels, channels_last=source.channels_last)
    order = "grey" if loader.channels == 1 else loader.channel_order.upper()
    scaled = "and then normalized" if model.net.normalizer else "with no normalizer"
    note(f"The model has no ImageLoader, so images are read as {order}, 0 to 255, {scaled}.")
    return loader


def open_folder(data: Data, loader: ImageLoader, **settings: Any) -> ImageFolder:
    """The labelled images."""
    return ImageFolder(_root(data), loader, **settings)


def labelled(folder: ImageFolder, model: Model, data: Data) -> Batches:
    """The batches of `folder`, with the indices that its classes have in `model`."""
    names, found = model.class_names, folder.class_names
    if names is None or model.per_step:
        raise UnsupportedError(
            f"The folders of {data.paths[0]} give a class for each image, but the model does not "
            "predict one. Save the images and their labels in an .npz."
        )
    if model.net.class_names is None and len(names) == len(found) and {*names} != {*found}:
        note("The model has no class names, so the folders are its classes in sorted order.")
        names = found
    place = Path(data.paths[0]).joinpath
    indices = np.array(Positions(names).of(found, lambda name: str(place(name))), np.int32)
    return folder.map(
        lambda x: DataSet(model.shaped(x.features, data.paths[0]), indices[x.labels.argmax(1)])
    )


def loose(data: Data, model: Model) -> Iterator[tuple[DataSet, list[str]]]:
    """All images that `data` names or holds, with their paths."""
    loader, files = loader_of(model), [file for path in data.paths for file in _files(path)]
    count = images_at_a_time(loader)
    for some in (files[start : start + count] for start in range(0, len(files), count)):
        yield DataSet(model.shaped(loader.load_all(some), some[0])), some


def _files(name: str) -> list[str]:
    if (path := Path(name).expanduser()).is_dir():
        found = list_images(path)[0]
        return [str(Path(name, Path(file).relative_to(path.absolute()))) for file in found]
    # Windows leaves patterns to the program.
    return [name] if path.exists() else sorted(glob.glob(str(path), recursive=True)) or [name]  # noqa: PTH207


def _root(data: Data) -> str:
    root, *others = data.paths
    if others or Path(root).expanduser().is_file():
        raise DataError(
            f"Images take their labels from their folders, but got {(others or [root])[0]}. "
            "Give one folder that holds a folder for each class."
        )
    return root
