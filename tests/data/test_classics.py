import dataclasses
import functools
import gzip
import hashlib
import http.server
import shutil
import struct
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from samediff import DataError, FileError
from samediff.data import classics, load_cifar10, load_iris, load_mnist

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 3, 32, 32), np.uint8)
DIGITS, LABELS = PIXELS[:, 0, :28, :28], np.arange(12, dtype=np.uint8) % 10
IRIS = b"5.1,3.5,1.4,0.2,Iris-setosa\n5.9,3.0,5.1,1.8,Iris-virginica\n\n"


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def folder(tmp_path):
    """Small files in the form in which each set is published."""
    root = tmp_path / "published"
    (root / "cifar-10-batches-bin").mkdir(parents=True)
    for part, rows in (("train", slice(10)), ("t10k", slice(10, 12))):
        (root / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(DIGITS[rows])))
        (root / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(LABELS[rows])))
    for n, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        records = (LABELS[i].tobytes() + PIXELS[i].tobytes() for i in (2 * n, 2 * n + 1))
        (root / "cifar-10-batches-bin" / f"{name}.bin").write_bytes(b"".join(records))
    shutil.make_archive(root / "cifar-10-binary", "gztar", root, "cifar-10-batches-bin")
    (root / "iris.data").write_bytes(IRIS)
    return root


@pytest.fixture
def server(folder, tmp_path, monkeypatch):
    """Serves `folder` in place of every real host. The first mirror has nothing."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    handler = functools.partial(Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as listener:
        address = f"http://127.0.0.1:{listener.server_port}/"

        def here(remote):
            data = (folder / remote.name).read_bytes()
            digest, mirrors = hashlib.sha256(data).hexdigest(), (address + "gone/", address)
            return dataclasses.replace(remote, size=len(data), sha256=digest, mirrors=mirrors)

        monkeypatch.setattr(classics, "_MNIST", tuple(map(here, classics._MNIST)))
        monkeypatch.setattr(classics, "_CIFAR", here(classics._CIFAR))
        monkeypatch.setattr(classics, "_IRIS", here(classics._IRIS))
        monkeypatch.setenv("SAMEDIFF_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(asked=asked, cache=tmp_path / "cache")
        listener.shutdown()


def check(parts, pixels):
    assert [len(part) for part in parts] == [10, 2]
    assert_array_equal(np.concatenate([part.features for part in parts]), pixels, strict=True)
    assert_array_equal(np.concatenate([part.labels for part in parts]), LABELS)
    assert parts[0].features.flags.writeable


def test_each_set_is_downloaded_once(server):
    for _ in range(2):
        server.asked.clear()
        check(load_mnist(), DIGITS[:, None])
        check(load_cifar10(), PIXELS)
        assert load_iris().labels.tolist() == [0, 2]
    assert not server.asked


def test_a_damaged_copy_in_the_cache_is_replaced(server):
    load_iris()
    (server.cache / "iris" / "iris.data").write_bytes(IRIS.replace(b"5.1", b"9.9"))
    assert load_iris().features[0, 0] == np.float32(5.1)


@pytest.mark.parametrize(
    ("sent", "message"),
    [(IRIS.upper(), "SHA-256"), (IRIS[:9], "but got 9"), (IRIS * 2, "more than the expected")],
    ids=["changed", "short", "long"],
)
def test_a_wrong_download_is_not_kept(server, folder, sent, message):
    (folder / "iris.data").write_bytes(sent)
    with pytest.raises(FileError, match=f"404.*{message}.*pass the folder"):
        load_iris()
    assert not list((server.cache / "iris").iterdir())


def test_folders_packed_and_unpacked(folder):
    check(load_mnist(folder), DIGITS[:, None])
    check(load_cifar10(folder), PIXELS)
    (folder / "cifar-10-binary.tar.gz").unlink()
    check(load_cifar10(folder), PIXELS)
    for path in list(folder.glob("*ubyte.gz")):
        plain = path.with_name(path.stem.replace("images-", "images."))
        plain.write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    check(load_mnist(folder.parent), DIGITS[:, None])


@pytest.mark.parametrize(
    ("load", "name"),
    [
        (load_mnist, "t10k-images-idx3-ubyte.gz"),
        (load_cifar10, "cifar-10-binary.tar.gz"),
        (load_iris, "iris.data"),
    ],
)
def test_a_damaged_or_missing_file_is_named(folder, load, name):
    shutil.rmtree(folder / "cifar-10-batches-bin")
    path = folder / name
    for data in (path.read_bytes()[:45], b"", idx(LABELS), idx(DIGITS)[:-1]):
        path.write_bytes(data)
        with pytest.raises(DataError, match=name):
            load(folder)
    path.unlink()
    with pytest.raises(FileError, match=name):
        load(folder)


def test_dl4js_iris_is_the_file_whose_checksum_we_hold(fixtures):
    iris = load_iris(fixtures / "datavec")
    names = ["Iris-setosa", "Iris-versicolor", "Iris-virginica"]
    rows = zip(iris.features.astype(str), iris.labels, strict=True)
    text = "".join(f"{','.join(row)},{names[label]}\n" for row, label in rows) + "\n"
    assert hashlib.sha256(text.encode()).hexdigest() == classics._IRIS.sha256
    assert len(text) == classics._IRIS.size
