"""Seeded damage to each of DL4J's kinds of file gives our errors or a result, and nothing else."""

import json
import random
import struct
import warnings
import zipfile

import numpy as np
import pytest

from samediff import ConfigError, DataSet, FormatError, SameDiffError, UnsupportedError, formats
from samediff.cli._description import describe
from samediff.data import ImageScaler, Standardizer
from samediff.formats import archive
from samediff.formats.dl4j.binary import array_bytes, row_bytes
from tests.formats.test_bad_files import places, zipped
from tests.formats.test_dl4j_oddities import OLD, PARAMS, old_layer
from tests.jvm.test_saved_files import NORMALIZERS, several, single

VALUES = [None, -1, 0, 10**12, 10**400, 1.5, "x", "NaN", "dense", [], [[]], {}, {"a": {}}, True]


def refused(path, content, read=formats.read):
    path.write_bytes(content)
    try:
        with warnings.catch_warnings(action="ignore"):
            read(path)
    except (FormatError, UnsupportedError) as error:
        return str(path) in str(error) or pytest.fail(f"It does not name the file: {error}")
    return False


def binary_file(kind):
    if kind in NORMALIZERS:
        normalizer = NORMALIZERS[kind][0]()
        return normalizer.fit(several() if hasattr(normalizer, "inputs") else single(several()))
    return {"array": PARAMS[:12].reshape(3, 4), "single": single(several()), "multi": several()}[
        kind
    ]


@pytest.mark.parametrize("kind", ["array", "single", "multi", *NORMALIZERS])
def test_binary_files(tmp_path, kind):
    formats.save(binary_file(kind), path := tmp_path / "file.bin")
    content, rng = path.read_bytes(), random.Random(0)
    assert all(refused(path, content[: rng.randrange(len(content))]) for _ in range(30))
    assert refused(path, content + b"more")
    for _ in range(200):
        damaged, start = bytearray(content), rng.randrange(len(content))
        patch = rng.choice([rng.randbytes(1), b"\0", b"\1", b"\xff" * 8, b"\x7f\xff\xff\xff"])
        damaged[start : start + len(patch)] = patch
        refused(path, damaged)


def spoil(path, data, rounds, read=formats.read):
    rng, count = random.Random(0), 0
    for _ in range(rounds):
        holder, key = rng.choice(list(places(copy := json.loads(json.dumps(data)))))
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = rng.choice(VALUES)
        count += refused(path, json.dumps(copy).encode(), read)
    return count


def test_old_configurations(tmp_path):
    def vertex(conf, preprocessor=None):
        return {"LayerVertex": {"layerConf": conf, "preProcessor": preprocessor}}

    window = {"kernelSize": [2, 2], "stride": [1, 1], "padding": [0, 0]}
    flatten = {"cnnToFeedForward": {"inputHeight": 1, "inputWidth": 1, "numChannels": 3}}
    graph = {
        "networkInputs": ["x"],
        "networkOutputs": ["b"],
        "vertexInputs": {"a": ["x"], "m": ["a"], "b": ["m"]},
        "vertices": {
            "a": vertex(old_layer("convolution", 1, 3, **window)),
            "m": {"MergeVertex": {}},
            "b": vertex(OLD["confs"][1], flatten),
        },
    }
    for config in (OLD, graph):
        assert not refused(tmp_path / "net.json", json.dumps(config).encode())
        assert spoil(tmp_path / "net.json", config, 200, describe) > 20


def test_evaluations(fixtures, tmp_path):
    def shortened(java):
        if isinstance(java, dict):
            return {key: shortened(value) for key, value in java.items()}
        long_curve = isinstance(java, list) and len(java) > 50
        return java[:2] + java[-2:] if long_curve else java

    moon = fixtures / "replay/MLPMoon/evaluation/2.EvaluationCalibration.json"
    for path in [*fixtures.glob("dl4j/eval_100b/*"), moon]:
        java = shortened(json.loads(path.read_text()))
        java |= {"underlying": [shortened(java["underlying"][0])]} if "underlying" in java else {}
        assert spoil(tmp_path / "result.json", java, 120) > 10


def test_declared_sizes_are_checked_before_anything_is_allocated(tmp_path, monkeypatch):
    array = array_bytes(PARAMS)
    (tmp_path / "x").write_bytes(array.replace(b"\0" * 7 + b"\r\0\5", b"\0\0\1" + bytes(6) + b"\5"))
    with pytest.raises(FormatError, match="expected 4,398,046,511,104 more bytes, but it has 52"):
        formats.read(tmp_path / "x")

    huge = {"confs": [old_layer("dense", 10**5, 10**4)]}
    entries = {"configuration.json": json.dumps(huge), "coefficients.bin": row_bytes(PARAMS)}
    content = bytearray(zipped(tmp_path / "x", entries).read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 4 * 10**9)
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(FormatError, match=r"coefficients\.bin in .* claims 4,000,000,000 bytes"):
        formats.read(tmp_path / "x")

    (tmp_path / "x").write_text(json.dumps({"confs": [old_layer("dense", 10**5, 10**5)]}))
    with pytest.raises(FormatError, match="at most 2,147,483,647 parameters"):
        formats.read(tmp_path / "x")

    monkeypatch.setattr(archive, "MAX_ATTACHED_BYTES", 100)
    entries |= {"configuration.json": json.dumps(OLD), "a": bytes(60), "b": bytes(60)}
    with pytest.raises(FormatError, match=r"b in .* 100 bytes in all"):
        formats.read(zipped(tmp_path / "x", entries, zipfile.ZIP_STORED))


def test_save_names_what_it_cannot_write(tmp_path):
    for value, name, error, message in [
        ([1, 2], "x.bin", ConfigError, "got a list first"),
        (PARAMS, "x.npy", ConfigError, r"End the name with \.bin"),
        (np.zeros((0, 2)), "x.bin", UnsupportedError, "not empty"),
        (np.array(["a"]), "x.bin", SameDiffError, "got text"),
        (DataSet(PARAMS), "x.zip", ConfigError, r"A DataSet is saved as a \.bin"),
        (Standardizer(), "x.bin", ConfigError, "Only a fitted"),
        (Standardizer(channels_last=True), "x.bin", UnsupportedError, "channels-first"),
        (ImageScaler(labels=True), "x.bin", UnsupportedError, "only for the features"),
    ]:
        with pytest.raises(error, match=message):
            formats.save(value, tmp_path / name)
    assert not any(tmp_path.iterdir())
