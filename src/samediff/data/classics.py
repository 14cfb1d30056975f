"""MNIST, CIFAR-10 and Iris, from a checksummed cache or from a folder."""

import gzip
import math
import struct
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from samediff.arrays import Array
from samediff.data._download import Remote, fetch
from samediff.data.dataset import DataSet
from samediff.errors import DataError, FileError
from samediff.files import PathLike, as_path, open_to_read

_MAX_BYTES = 1 << 30  # Of one unpacked file.

_MNIST_MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
_MNIST = (
    Remote(
        "train-images-idx3-ubyte.gz",
        9_912_422,
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        _MNIST_MIRRORS,
    ),
    Remote(
        "train-labels-idx1-ubyte.gz",
        28_881,
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        _MNIST_MIRRORS,
    ),
    Remote(
        "t10k-images-idx3-ubyte.gz",
        1_648_877,
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        _MNIST_MIRRORS,
    ),
    Remote(
        "t10k-labels-idx1-ubyte.gz",
        4_542,
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        _MNIST_MIRRORS,
    ),
)
_CIFAR = Remote(
    "cifar-10-binary.tar.gz",
    170_052_171,
    "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    ("https://www.cs.toronto.edu/~kriz/",),
)
_CIFAR_PARTS = (*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin")
_CIFAR_RECORD = 1 + 3 * 32 * 32
_IRIS = Remote(
    "iris.data",
    4_551,
    "6f608b71a7317216319b4d27b4d9bc84e6abd734eda7872b71a458569e2656c0",
    ("https://archive.ics.uci.edu/ml/machine-learning-databases/iris/",),
)
_IRIS_CLASSES = {
    "Iris-setosa": 0,
    "Iris-versicolor": 1,
    "Iris-virginica": 2,
    "0": 0,
    "1": 1,
    "2": 2,
}


def load_mnist(folder: PathLike | None = None) -> tuple[DataSet, DataSet]:
    """The training and test digits: `(n, 1, 28, 28)` bytes, with labels 0 to 9.

    `folder` holds the four IDX files, gzipped or not. Without it they are downloaded, once.
    """

    def read(remote: Remote, dimensions: int) -> Array:
        if folder is None:
            return _read_idx(fetch(remote, "mnist"), dimensions)
        plain = remote.name.removesuffix(".gz")
        path = _find(folder, remote.name, plain, plain.replace("-idx", ".idx"))
        return _read_idx(path, dimensions)

    training, test = (
        DataSet(read(images, 3)[:, None], read(labels, 1).astype(np.int64))
        for images, labels in (_MNIST[:2], _MNIST[2:])
    )
    return training, test


def load_cifar10(folder: PathLike | None = None) -> tuple[DataSet, DataSet]:
    """The training and test images: `(n, 3, 32, 32)` bytes in RGB, with labels 0 to 9.

    The classes are airplane, automobile, bird, cat, deer, dog, frog, horse, ship and truck.
    `folder` holds the binary version, packed or not. Without it that is downloaded, once.
    """
    if folder is None:
        parts = _unpack_cifar(fetch(_CIFAR, "cifar10"))
    elif (path := _find(folder, _CIFAR_PARTS[0], _CIFAR.name)).name == _CIFAR.name:
        parts = _unpack_cifar(path)
    else:
        paths = [_find(path.parent, name) for name in _CIFAR_PARTS]
        parts = [_cifar_records(_read(path), path) for path in paths]
    training, test = (
        DataSet(
            np.concatenate([part[:, 1:] for part in group]).reshape(-1, 3, 32, 32),
            np.concatenate([part[:, 0] for part in group], dtype=np.int64),
        )
        for group in (parts[:-1], parts[-1:])
    )
    return training, test


def load_iris(folder: PathLike | None = None) -> DataSet:
    """Four measurements of 150 flowers, in order of class: setosa, versicolor and virginica.

    `folder` holds UCI's `iris.data` or DL4J's `iris.dat`. Without it the first is downloaded, once.
    """
    path = fetch(_IRIS, "iris") if folder is None else _find(folder, _IRIS.name, "iris.dat")
    with _parsing(path, "rows of four numbers and a class, with commas between"):
        if not (lines := _read(path).decode("utf-8-sig").split()):
            raise ValueError("it is empty")
        table = np.loadtxt(lines, delimiter=",", converters={4: _IRIS_CLASSES.__getitem__}, ndmin=2)
        if table.shape[1] != 5:
            raise ValueError(f"it has {table.shape[1]} columns")
    return DataSet(table[:, :4].astype(np.float32), table[:, 4].astype(np.int64))


def _find(folder: PathLike, *names: str) -> Path:
    """The first of `names` in `folder`, or else up to two folders down, where archives put it."""
    root = as_path(folder).expanduser()
    for pattern in (depth + name for depth in ("", "*/", "*/*/") for name in names):
        found = sorted(path for path in root.glob(pattern) if path.is_file())
        if len(found) > 1:
            raise FileError(f"Found both {found[0]} and {found[1]}. Pass the folder of one.")
        if found:
            return found[0]
    raise FileError(
        f"Expected the folder {folder} to hold {' or '.join(names)}, but found none. "
        "Check the path, or pass no folder to download the data."
    )


@contextmanager
def _parsing(path: object, expected: str) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except (ValueError, EOFError, OSError, struct.error, tarfile.TarError, zlib.error) as error:
        raise DataError(
            f"Expected {path} to hold {expected}, but it does not ({error}). Get the file again."
        ) from error


def _read(path: Path) -> bytes:
    with open_to_read(path) as file, _parsing(path, "a whole file of at most 1 GiB"):
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        data = (gzip.GzipFile(fileobj=file) if packed else file).read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ValueError("it is larger")
    return data


def _read_idx(path: Path, dimensions: int) -> Array:
    data = _read(path)
    with _parsing(path, f"an IDX array of bytes with {dimensions} dimensions"):
        kind, *shape = struct.unpack_from(f">{1 + dimensions}I", data)
        if kind != 0x800 + dimensions:
            raise ValueError(f"it starts with {data[:4]!r}")
        values = np.frombuffer(data, np.uint8, offset=4 + 4 * dimensions)
        if len(values) != math.prod(shape):
            raise ValueError(f"it has {len(values)} values for the shape {tuple(shape)}")
    return values.reshape(shape).copy()


def _unpack_cifar(path: Path) -> list[Array]:
    """Read the parts into memory. Nothing is extracted, so no name in the archive is a path."""
    parts = {}
    with (
        open_to_read(path) as file,
        _parsing(path, "CIFAR-10's binary version"),
        tarfile.open(fileobj=file, mode="r|*") as archive,
    ):
        for member in archive:
            name = member.name.rpartition("/")[2]
            if member.size > _MAX_BYTES:
                raise ValueError(f"{name} is larger than 1 GiB")
            if name in _CIFAR_PARTS and member.isfile() and (part := archive.extractfile(member)):
                parts[name] = _cifar_records(part.read(), f"{name} in {path}")
        if missing := [name for name in _CIFAR_PARTS if name not in parts]:
            raise ValueError(f"it lacks {', '.join(missing)}")
    return [parts[name] for name in _CIFAR_PARTS]


def _cifar_records(data: bytes, place: object) -> Array:
    with _parsing(place, f"records of {_CIFAR_RECORD} bytes that start with a class, 0 to 9"):
        if not data or len(data) % _CIFAR_RECORD:
            raise ValueError(f"it has {len(data)} bytes")
        records = np.frombuffer(data, np.uint8).reshape(-1, _CIFAR_RECORD)
        if (greatest := records[:, 0].max()) > 9:
            raise ValueError(f"it has the class {greatest}")
    return records
