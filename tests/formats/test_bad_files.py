"""Damaged, foreign and unsupported files, and saves that fail."""

import contextlib
import errno
import json
import random
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

import samediff
from samediff import (
    ConfigError,
    FormatError,
    MultiLayerNetwork,
    SameDiffError,
    UnsupportedError,
    formats,
    nn,
)
from samediff.data import Standardizer
from samediff.formats import archive
from tests.networks import perturbed

SAMPLES = Path(__file__).parent / "samples"
both_samples = pytest.mark.parametrize("sample", ["version-1.samediff", "version-1.zip"])


def entries_of(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def zipped(path, entries, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, content in entries.items():
            file.writestr(name, content)
    return path


def edited(source, target, entry, edit):
    entries = entries_of(source)
    edit(data := json.loads(entries[entry]))
    return zipped(target, entries | {entry: json.dumps(data)})


@both_samples
def test_a_file_cut_anywhere_is_named(tmp_path, sample):
    content = (SAMPLES / sample).read_bytes()
    for size in range(0, len(content), 37):
        (tmp_path / "cut").write_bytes(content[:size])
        with pytest.raises(FormatError, match=r"cut is (cut short|not a model)"):
            samediff.load(tmp_path / "cut")


@both_samples
def test_a_cut_entry_is_named(tmp_path, sample):
    entries = entries_of(SAMPLES / sample)
    for name, content in entries.items():
        with pytest.raises(FormatError, match=rf"{name} in .*cut is damaged"):
            samediff.load(zipped(tmp_path / "cut", entries | {name: content[:-3]}))


@both_samples
def test_flipped_bits_give_our_errors_or_the_same_parameters(tmp_path, sample):
    content, rng = (SAMPLES / sample).read_bytes(), random.Random(0)
    for _ in range(400):
        damaged = bytearray(content)
        damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
        (tmp_path / "flipped").write_bytes(damaged)
        with contextlib.suppress(SameDiffError), warnings.catch_warnings(action="ignore"):
            assert formats.read(tmp_path / "flipped").values["0_b"].tolist() == [0, 0.5]


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


@pytest.mark.parametrize("entry", ["model.json", "configuration.json", "samediff.json"])
def test_any_value_in_the_json_gives_our_errors_or_a_model(tmp_path, entry):
    source = tmp_path / ("model.samediff" if entry == "model.json" else "model.zip")
    perturbed("residual").save(source)
    rng, refused = random.Random(0), 0

    def spoil(data):
        holder, key = rng.choice(list(places(data)))
        holder[key] = rng.choice([None, -1, 0, 10**12, 1.5, "x", "conv", [], [[]], {}, True])

    for _ in range(250):
        try:
            samediff.load(edited(source, tmp_path / "spoiled", entry, spoil)).summary()
        except SameDiffError:
            refused += 1
    assert refused > 50


def test_foreign_files_are_told_apart(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    np.savez(tmp_path / "arrays.npz", x=[1])
    zipped(tmp_path / "other.zip", {"model.json": "{}"})
    zipped(tmp_path / "app.zip", {"configuration.json": '{"port": 80}'})
    for name, message in {
        "table.csv": "not a model.*starts with b'a,b",
        "arrays.npz": r"a zip, but not a model.*\['x.npy'\]",
        "other.zip": "some other program's",
        "app.zip": "expected a network",
        "absent.zip": "Cannot read .*absent.zip: no such file",
        "": "Cannot read",
    }.items():
        with pytest.raises(SameDiffError, match=message):
            samediff.load(tmp_path / name)


def test_limits_on_size_and_nesting(tmp_path, monkeypatch):
    entries = entries_of(SAMPLES / "version-1.zip")
    for name, content, message in [
        ("coefficients.bin", bytes(1 << 20), "expected at most 1,072 bytes"),
        ("configuration.json", '{"a":' + "[" * 80 + "]" * 80 + "}", "nested more than 64"),
        ("configuration.json", "[" * 100_000, "configuration.json in"),
    ]:
        with pytest.raises(FormatError, match=message):
            samediff.load(zipped(tmp_path / "large", entries | {name: content}))
    monkeypatch.setattr(archive, "MAX_TEXT_BYTES", 100)
    with pytest.raises(FormatError, match="at most 100 bytes"):
        samediff.load(SAMPLES / "version-1.zip")


def test_a_layer_larger_than_its_file_is_refused_before_it_is_allocated(tmp_path):
    def enlarge(config):
        config["confs"][0]["layer"]["nout"] = 10**12

    with pytest.raises(FormatError, match=r"coefficients.bin.*calls for 3,000,000,000,000"):
        samediff.load(
            edited(SAMPLES / "version-1.zip", tmp_path / "m", "configuration.json", enlarge)
        )


def test_what_a_later_release_wrote_asks_for_an_upgrade(tmp_path):
    def newer_layer(model):
        model["network"]["layers"][0]["layer"]["@type"] = "os.system"
        model["network"]["defaults"]["clip"] = 1

    for edit, message in [
        (lambda model: model.update(version=2), "format version 2.*Upgrade"),
        (newer_layer, "'os.system', the setting 'clip'"),
    ]:
        with pytest.raises(UnsupportedError, match=message):
            samediff.load(
                edited(SAMPLES / "version-1.samediff", tmp_path / "m", "model.json", edit)
            )


def test_all_that_a_dl4j_file_needs_is_listed_at_once(tmp_path):
    def demand(config):
        first, second, _, fourth, *_ = (conf["layer"] for conf in config["confs"])
        config["confs"][0]["optimizationAlgo"] = "HESSIAN_FREE"
        first |= {"constraints": [{"@class": "example.Orthogonal", "params": ["W"]}]}
        first["iupdater"]["@class"] = "example.Lion"
        second["poolingType"] = "PNORM"
        fourth["@class"] = "com.example.ConvolutionLayer"

    perturbed("cnn").save(tmp_path / "cnn.zip")
    with pytest.raises(UnsupportedError) as caught:
        samediff.load(edited(tmp_path / "cnn.zip", tmp_path / "m", "configuration.json", demand))
    wanted = ["HESSIAN_FREE", "Orthogonal", "Lion", "PNORM", "example.Conv"]
    assert [name for name in wanted if name not in str(caught.value)] == []


def test_a_zip_refuses_by_layer_what_dl4j_would_compute_otherwise(tmp_path):
    for kind, layers, message in [
        (nn.ImageInput(3, 3, 1), [nn.Conv2D(2, 1, activation="softmax")], "softmax on images"),
        (nn.SequenceInput(3), [nn.Dense(2)], "end with RnnOutput"),
        (nn.SequenceInput(3), [nn.RnnOutput(2, bias=False)], "bias=False"),
        (nn.VectorInput(3), [nn.Merge()], "only a ComputationGraph"),
    ]:
        with pytest.raises(UnsupportedError, match=f"Layer '0'.*{message}"):
            MultiLayerNetwork(kind, layers).save(tmp_path / "model.zip")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".samediff", ".zip"])
@pytest.mark.parametrize("failure", ["disk full", "interrupt", "normalizer"])
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch, suffix, failure):
    (path := tmp_path / f"model{suffix}").write_bytes(b"the old model")
    net = perturbed("l2")

    def fail(_):
        raise KeyboardInterrupt if failure == "interrupt" else OSError(errno.ENOSPC, "No space")

    if failure == "normalizer":
        net.normalizer = Standardizer()
    else:
        monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(KeyboardInterrupt if failure == "interrupt" else SameDiffError):
        net.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"the old model"]


def test_saving_keeps_links_and_permissions_and_names_bad_paths(tmp_path):
    net, real, link = perturbed("l2"), tmp_path / "real.zip", tmp_path / "link.ZIP"
    real.touch(0o600)
    link.symlink_to(real)
    net.save(link)
    assert link.is_symlink()
    assert (zipfile.is_zipfile(real), real.stat().st_mode & 0o777) == (True, 0o600)
    with pytest.raises(SameDiffError, match=r"Cannot write .*absent.*folder exists"):
        net.save(tmp_path / "absent" / "model.zip")
    with pytest.raises(ConfigError, match=r"'\.h5'.*\.samediff"):
        net.save(tmp_path / "model.h5")


@pytest.mark.parametrize("second", [nn.Dense(3), nn.Activation("tanh")])
def test_leading_layers_that_dl4j_throws_on_are_refused(second, tmp_path):
    net = MultiLayerNetwork(nn.ImageInput(4, 4, 2), [nn.Dropout(rate=0.2), second, nn.Output(2)])
    with pytest.raises(UnsupportedError, match=r"Layer '1'.*dropout=nn.Dropout"):
        net.save(tmp_path / "model.zip")
