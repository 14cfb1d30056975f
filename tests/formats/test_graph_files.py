"""Graphs and custom layers in the native file: samples, every dtype, and damage."""

import contextlib
import json
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataSet, FormatError, SameDiff, SameDiffError, UnsupportedError, ops
from samediff.graph.intake import DTYPES
from tests.formats.test_bad_files import SAMPLES, edited, entries_of, zipped

GRAPH, CUSTOM = SAMPLES / "version-1-graph.samediff", SAMPLES / "version-1-custom.samediff"


def test_the_sample_graph_opens():
    """Never write these files again: they stand for those that users have."""
    sd, x = samediff.load(GRAPH), [[1.0, 2.0], [3.0, 4.0]]
    assert (sd.iteration, sd.epoch, sd.seed) == (1, 0, 7)
    # With w = (1, 2), the rows give 5 and 11. Their sum is doubled until it is over 40.
    got = sd.output({"x": x}, "running", "doubled", "sign", "dw", "picked", "flat")
    expected = [[5, 16], 64, 1, [16, 24], [3, 4], [1, 2, 3, 4]]
    assert [y.tolist() for y in got.values()] == expected
    # Nesterovs(0.5, momentum=0.5), with a velocity of (2, 4) so far, and l2=1.
    assert sd.fit(DataSet(x)).scores == [64 + 2.5]
    assert sd["w"].value.tolist() == [1 + 0.5 - 0.75 * 17, 2 + 1 - 0.75 * 26]
    assert sd["count"].value == 2


def test_the_sample_with_custom_layers_opens():
    net = samediff.load(CUSTOM)  # (x * gain + 1) ** 2 with gain = (2, 3), and an L1 loss.
    assert net.output([[1, 1]]).tolist() == [[9, 16]]
    assert net.score([[1, 1]], [[10, 10]]) == 7
    assert_allclose(net.gradient([[1, 1]], [[10, 10]]), [-6, 8])


def test_every_dtype_number_and_name_is_kept(tmp_path):
    sd, odd = SameDiff(), '@type/"層"\n'
    for name, dtype in DTYPES.items():
        sd.constant(name, np.array([[0, 1, 1]], dtype).T)
        sd.constant(f"one {name}", np.ones((), dtype))
        sd.constant(f"no {name}", np.ones((2, 0), dtype))
    ops.math.clip(sd["float32"] * np.inf, low=-np.inf, high=5).rename(odd)
    (sd["complex128"] * 2j).rename("turned")
    sd.save(tmp_path / "types.samediff")
    loaded = samediff.load(tmp_path / "types.samediff")
    for constant in sd.variables("constant"):
        assert_array_equal(loaded[constant.name].value, constant.value, strict=True)
    assert_array_equal(loaded[odd].eval().ravel(), [np.nan, 5, 5])
    assert_array_equal(loaded["turned"].eval().ravel(), [0, 2j, 2j])
    json.loads(entries_of(tmp_path / "types.samediff")["model.json"], parse_constant=pytest.fail)


def test_a_zip_cannot_hold_a_graph(tmp_path):
    with pytest.raises(UnsupportedError, match="not a SameDiff graph"):
        SameDiff().save(tmp_path / "graph.zip")


def test_all_unknown_ops_and_settings_are_listed(tmp_path):
    def edit(model):
        ours = [node for node in model["graph"]["nodes"] if "." in node["op"]]
        ours[0]["op"], ours[1]["attributes"]["later"] = "math.later", 1

    with pytest.raises(UnsupportedError, match=r"the op 'math.later', the setting 'later' of"):
        samediff.load(edited(GRAPH, tmp_path / "later", "model.json", edit))


def test_a_cycle_is_refused(tmp_path):
    def edit(model):
        node = model["graph"]["nodes"][0]
        node["after"] = node["outputs"]

    with pytest.raises(FormatError, match="depend on itself"):
        samediff.load(edited(GRAPH, tmp_path / "cycle", "model.json", edit))


@pytest.mark.parametrize(("sample", "entry"), [(GRAPH, "arrays"), (CUSTOM, "layers/0")])
def test_missing_arrays_are_named(sample, entry, tmp_path):
    entries = entries_of(sample) | {f"{entry}.safetensors": b""}
    with pytest.raises(FormatError, match=rf"^{entry}.safetensors in .* is damaged"):
        samediff.load(zipped(tmp_path / "bad", entries))


def places(item):
    for key in item if isinstance(item, dict) else range(len(item)):
        yield item, key
        if isinstance(item[key], dict | list):
            yield from places(item[key])


@pytest.mark.parametrize("sample", [GRAPH, CUSTOM])
def test_any_wrong_field_gives_our_error(sample, tmp_path):
    rng = random.Random(0)

    def edit(model):
        holder, key = rng.choice([*places(model)])
        holder[key] = rng.choice([None, -1, 0, 1, 10**30, 0.5, "x", [], [0], {}, {"value": 1}])

    for _ in range(400):
        with contextlib.suppress(SameDiffError):
            assert samediff.load(edited(sample, tmp_path / "bad", "model.json", edit)).summary()
