import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff.data import TableEncoder


@pytest.fixture
def datasets():
    return pytest.importorskip("sklearn.datasets")


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.samediff"


@pytest.fixture
def archive(tmp_path):
    def archive(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return tmp_path / "data.npz"

    return archive


def labelled(labels):
    return [["a", "b", "kind"], *([i, i % 3, label] for i, label in enumerate(labels))]


def test_the_defaults_learn_iris(run, write, model, datasets):
    iris = datasets.load_iris()
    species = iris.target_names[iris.target]
    data = write([[*iris.feature_names, "species"], *np.column_stack([iris.data, species])])

    result = run("train", data, "--out", model)
    assert "last column ('species')" in result.err
    assert "Task: classification" in result.out
    assert "Training: 120 examples" in result.out
    assert "held out" in result.out
    assert result.figure("Examples") == 30
    assert result.figure("Accuracy") >= 0.9

    net = samediff.load(model)
    assert net.class_names == ["setosa", "versicolor", "virginica"]
    assert (net.feature_names, net.label_name) == (iris.feature_names, "species")
    predicted = [row["prediction"] for row in run("predict", model, data).rows]
    assert np.mean(predicted == species) >= 0.96
    assert list(net.predict(iris.data)) == predicted


def test_regression_answers_in_the_labels_units(run, write, tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 2)) * [1, 500] + [0, 1e4]
    price = 1e6 + x @ [3000, -4]
    data, model = write([["price", "a", "b"], *np.column_stack([price, x])]), tmp_path / "m.zip"
    result = run("train", data, "--label", "PRICE", "--out", model, "--epochs", 30)
    assert "Task: regression" in result.out
    predicted = [float(row["prediction"]) for row in run("predict", model, data).rows]
    assert np.sqrt(np.mean((predicted - price) ** 2)) < 0.2 * price.std()


def test_images_are_judged_on_the_files_test_examples(run, archive, model, datasets):
    digits = datasets.load_digits()
    x, y = digits.images, digits.target
    data = archive(x_train=x[:1600], y_train=y[:1600], x_test=x[1600:], y_test=y[1600:])
    result = run("train", data, "--out", model, "--epochs", 6)
    assert "convolutional" in result.out
    assert result.figure("Examples") == 197
    assert result.figure("Accuracy") > 0.8
    assert run("evaluate", model, data).figure("Accuracy") == result.figure("Accuracy")


@pytest.mark.parametrize("channels_last", [False, True])
def test_sequences_with_a_label_at_each_step(run, archive, model, channels_last):
    x = np.random.default_rng(0).normal(size=(32, 2, 5))
    mask = np.arange(5) <= np.arange(32)[:, None] % 5
    signs = np.where(x[:, 0] > 0, 1, -1)
    x = x.swapaxes(1, 2) if channels_last else x
    data = archive(x=x, y=np.where(mask, signs, 99), features_mask=mask)
    result = run("train", data, "--out", model, "--epochs", 100)
    assert "into -1, 1\n" in result.out
    assert result.figure("Examples") == mask.sum()

    rows = run("predict", model, data).rows
    assert [[int(row["example"]), int(row["step"])] for row in rows] == np.argwhere(mask).tolist()
    assert np.mean([int(row["prediction"]) for row in rows] == signs[mask]) > 0.9


@pytest.mark.parametrize(
    ("x", "y", "task", "shape"),
    [
        ((3, 6), np.eye(6)[[0, 5] * 4], "classification", (8, 6)),
        ((3, 6), np.linspace(0, 1, 96).reshape(8, 2, 6), "regression", (8, 2, 6)),
        ((5, 6, 3), np.array(["cat", "dog"] * 4), "classification", (8, 2)),
        ((3, 5, 6), np.linspace(0, 1, 16).reshape(8, 2), "regression", (8, 2)),
    ],
)
def test_the_network_fits_the_shapes(run, archive, model, x, y, task, shape):
    x = np.random.default_rng(0).normal(size=(8, *x))
    result = run("train", archive(x=x, y=y), "--out", model, "--epochs", 1)
    assert f"Task: {task}" in result.out
    assert samediff.load(model).output(x).shape == shape


@pytest.mark.parametrize(
    ("labels", "classify", "classes"),
    [
        (["10", "2.0", "2", "-1"] * 8, None, [-1, 2, 10]),
        (["007", "012"] * 16, None, ["007", "012"]),
        (["a", "A"] * 16, None, ["A", "a"]),
        (range(100, 164, 2), None, None),
        ([0.5, 1.5] * 16, None, None),
        ([0.5, 1.5] * 16, True, ["0.5", "1.5"]),
        (["aa", "Aa"] * 16, True, ["Aa", "aa"]),
        ([0, 1] * 16, False, None),
    ],
)
def test_the_labels_choose_the_task_unless_told(write, labels, classify, classes):
    task = {None: None, True: "classification", False: "regression"}[classify]
    assert TableEncoder.fit(write(labelled(labels)), label="kind", task=task).class_names == classes


def test_training_goes_on_with_what_the_model_saved(run, write, model):
    run("train", write(labelled(["x", "y", "z", "z"] * 8)), "--out", model, "--epochs", 2)
    more = write([["KIND", "b", "a"], *[["z", 500, 900]] * 32])
    result = run("train", more, "--model", model, "--out", model, "--epochs", 3, "--seed", 7)
    assert "Evaluation on the training examples" in result.out
    net = samediff.load(model)
    assert (net.epoch, net.seed, net.class_names) == (5, 7, ["x", "y", "z"])
    assert_allclose(net.normalizer.mean, [15.5, 31 / 32])
    refused = run("train", more, "--model", model, "--out", model, "--task", "regression", status=1)
    assert "not built for regression" in refused.err


def test_the_seed_decides_the_result(run, write, model):
    def trained(seed):
        run("train", write(labelled("xy" * 16)), "--out", model, "--epochs", 1, "--seed", seed)
        return samediff.load(model).params()

    first = trained(1)
    assert_array_equal(trained(1), first)
    assert not np.array_equal(trained(2), first)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["cat", "dog", "cat", "Cat"], [], "line 5, column 'kind': the label 'Cat' looks like"),
        (["cat", "n/a", "dog"], [], "line 3, column 'kind': the label 'n/a' looks like a missing"),
        ([1.5, 2.5, "3..5"], [], "line 4, column 'kind': '3..5' is not a number"),
        ([1.5, "", 2.5], [], "line 3, column 'kind': the cell is empty"),
        (["cat", "dog"], ["--task", "regression"], "line 2, column 'kind': 'cat' is not"),
        (["1 kg", "2 kg", "3 kg", "4 kg", "5 kg"], [], "the label '1 kg' is not a plain number"),
        (["cat", "cat"], [], "only one class"),
        (["cat", "dog"], ["--label", "[red]kind"], "no column '[red]kind'"),
    ],
)
def test_bad_labels_are_named(run, write, model, labels, options, message):
    assert message in run("train", write(labelled(labels)), "--out", model, *options, status=1).err
    assert not model.exists()


def test_several_classes_at_once_are_refused_before_training(run, archive, model):
    data = archive(x=np.eye(2), y=[[1, 0, 0], [1, 0, 1]])
    result = run("train", data, "--out", model, "--task", "classification", status=1)
    assert "array 'y', example 1: the label must mark exactly one class" in result.err
    assert not model.exists()


@pytest.mark.parametrize("out", ["model.h5", "missing/model.zip", "folder.zip", "data.zip"])
def test_out_is_checked_before_training(run, write, tmp_path, out):
    (tmp_path / "folder.zip").mkdir()
    result = run("train", write(labelled("xy"), "data.zip"), "--out", tmp_path / out, status=1)
    assert out in result.err
    assert not result.out
