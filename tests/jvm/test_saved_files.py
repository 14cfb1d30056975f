"""Arrays, data sets, normalizers, evaluations and extra entries, through real DL4J."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import DataSet, MultiLayerNetwork, data, evaluation, nn
from samediff.data.dataset import PARTS, each
from samediff.formats import save
from samediff.formats.dl4j.binary import JAVA_TYPES
from samediff.graph.intake import DTYPES


@pytest.fixture
def ask(dl4j, tmp_path):
    def ask(task, **request):
        paths = {"from": str(tmp_path / "ours.bin"), "to": str(tmp_path / "theirs")}
        return dl4j.ask("Saved", task=task, **paths, **request)

    return ask


def assert_same_parts(ours, theirs, parts=PARTS, atol=0):
    for part in parts:
        expected = theirs[part] if isinstance(theirs, dict) else each(getattr(theirs, part))
        for x, y in zip(each(getattr(ours, part)), expected, strict=True):
            assert (x is None) == (y is None)
            if x is not None:
                assert_allclose(x, y, atol=atol)


@pytest.mark.parametrize("dtype", JAVA_TYPES)
def test_arrays_of_every_type(ask, tmp_path, dtype):
    values = np.arange(24).reshape(2, 3, 4) * 5 - (0 if dtype.startswith("u") else 10)
    for array in (values, values[0, :1], values[1, 0], values[1, 1, 1, ...]):
        array = array.astype(DTYPES[dtype])
        save(array, tmp_path / "ours.bin")
        answer = ask("array")
        assert answer["type"] == JAVA_TYPES[dtype]
        assert_array_equal(answer["values"], array.astype(float), strict=True)
        back = samediff.load(tmp_path / "theirs")
        assert (back.dtype, back.shape, back.flags.writeable) == (array.dtype, array.shape, True)
        assert back.tobytes() == array.tobytes()


def test_a_compressed_array(ask, tmp_path):
    save(array := np.arange(600, dtype="float32").reshape(20, 30), tmp_path / "ours.bin")
    ask("array", gzip=True)
    assert b"COMPRESSED" in (tmp_path / "theirs").read_bytes()
    assert_array_equal(samediff.load(tmp_path / "theirs"), array, strict=True)


def several(dtype="float32"):
    rng = np.random.default_rng(0)
    shapes = (6, 3, 4), (6, 2, 3, 5), (6, 2), (6, 3)
    steps, images, first, second = (rng.normal(9, 3, shape).astype(dtype) for shape in shapes)
    first[:, 1] = 0.5
    mask = (np.arange(4) < rng.integers(1, 5, (6, 1))).astype(dtype)
    return DataSet([steps, images], [first, second], features_mask=[mask, None])


def single(multi):
    return DataSet(multi.features[0], multi.labels[0], multi.features_mask[0])


def test_data_sets(ask, tmp_path):
    save(multi := several(), tmp_path / "ours.bin")
    assert_same_parts(multi, ask("data", multi=True))
    assert_same_parts(multi, samediff.load(tmp_path / "theirs"))

    x, mask = multi.features[0], multi.features_mask[0]
    for one in (single(multi), DataSet(x, x, labels_mask=mask)):
        save(one, tmp_path / "ours.bin")
        assert_same_parts(one, ask("data", multi=False))
        with pytest.warns(UserWarning, match="label names or metadata are in Java serialization"):
            assert_same_parts(one, samediff.load(tmp_path / "theirs"))


RANGE = {"low": -1, "high": 2}
NORMALIZERS = {
    "standardize": (lambda: data.Standardizer(labels=True), "NormalizerStandardize"),
    "min_max": (lambda: data.MinMaxScaler(**RANGE, labels=True), "NormalizerMinMaxScaler"),
    "image": (lambda: data.ImageScaler(**RANGE, max_pixel=15), "ImagePreProcessingScaler"),
    "multi_standardize": (data.MultiStandardizer, "MultiNormalizerStandardize"),
    "multi_min_max": (
        lambda: data.MultiMinMaxScaler(**RANGE, labels=True),
        "MultiNormalizerMinMaxScaler",
    ),
    "hybrid": (
        lambda: data.HybridNormalizer(
            inputs=[data.MinMaxScaler(**RANGE), data.Standardizer()],
            outputs=[None, data.Standardizer()],
        ),
        "MultiNormalizerHybrid",
    ),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", NORMALIZERS)
def test_normalizers_fit_and_scale_alike_and_cross_both_ways(ask, tmp_path, kind, dtype):
    make, java_class = NORMALIZERS[kind]
    multi = several(dtype)
    if "Multi" not in java_class:
        multi = DataSet(multi.features[:1], multi.labels[:1], multi.features_mask[:1])
    raw = multi if "Multi" in java_class else single(multi)
    ours = make().fit(iter([raw[:2], raw[2:]]))
    save(multi, tmp_path / "data.bin")
    save(ours, tmp_path / "ours.bin", dtype=dtype)
    answer = ask("normalizer", kind=kind, data=str(tmp_path / "data.bin"))
    assert answer["class"] == java_class

    theirs, scaled = samediff.load(tmp_path / "theirs"), ours.transform(raw)
    assert type(theirs) is type(ours)
    for expected in (answer["ours"], answer["theirs"], theirs.transform(raw)):
        assert_same_parts(scaled, expected, PARTS[:2], atol=1e-5)
    assert_same_parts(ours.revert(scaled), answer.get("reverted", raw), PARTS[:2], atol=1e-5)


def test_evaluations_of_every_class(ask, tmp_path):
    rng = np.random.default_rng(0)
    labels, scores = np.eye(3)[rng.integers(3, size=40)], rng.dirichlet([1, 1, 1], 40)
    (folder := tmp_path / "theirs").mkdir()
    ask("evaluations", labels=labels, scores=scores)
    for name, ours in {
        "top": evaluation.Evaluation("abc", top_n=2),
        "costs": evaluation.Evaluation(costs=[1, 2, 3]),
        "binary": evaluation.EvaluationBinary(threshold=[0.2, 0.3, 0.4]),
        "calibration": evaluation.EvaluationCalibration(bins=4, histogram_bins=5),
        "regression": evaluation.RegressionEvaluation("abc"),
        "roc": evaluation.ROC(),
        "roc_binary": evaluation.ROCBinary(steps=8),
        "roc_classes": evaluation.ROCMultiClass(),
    }.items():
        batch = (labels[:, :1], scores[:, :1]) if name == "roc" else (labels, scores)
        theirs = samediff.load(folder / name)
        assert (type(theirs), str(theirs)) == (type(ours), str(ours.add(*batch)))
        if (empty := folder / f"empty_{name}").exists():
            assert str(samediff.load(empty).add(*batch)) == str(ours)
        assert theirs.merge(ours).count == 80


def test_java_reads_the_class_names_and_its_own_objects_come_back(ask, tmp_path):
    net = MultiLayerNetwork(nn.VectorInput(2), [nn.Output(3)])
    net.class_names = ["é\0", "🐈", "x" * 70_000]
    net.save(model := tmp_path / "model.zip")

    def texts(key, **more):
        answer = ask("objects", model=str(model), key=key, **more)
        return ["".join(map(chr, codes)) for codes in answer["code_points"]]

    assert texts("samediff.classNames") == net.class_names
    texts("notes", add="kept")
    with warnings.catch_warnings(action="error"):
        samediff.load(model).save(tmp_path / "model.samediff")
        samediff.load(tmp_path / "model.samediff").save(model)
    assert texts("notes") == ["kept"]
