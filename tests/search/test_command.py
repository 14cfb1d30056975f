"""`samediff search`."""

import csv
from unittest.mock import Mock

import numpy as np
import pytest

import samediff
from samediff import nn
from samediff.cli._model import Model
from samediff.cli._new_network import new_network
from samediff.cli._spaces import around
from samediff.search import Picker

datasets = pytest.importorskip("sklearn.datasets")
metrics = pytest.importorskip("sklearn.metrics")


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture
def iris(tmp_path):
    data = datasets.load_iris()
    rows = [[data.target_names[y], *x] for x, y in zip(data.data, data.target, strict=True)]
    return write(tmp_path / "iris.csv", [["species", *data.feature_names], *rows])


def test_a_table_gives_a_model_for_raw_rows_and_the_search_resumes(
    command, iris, study, stored, monkeypatch
):
    model = iris.with_name("iris.samediff")
    line = ["search", iris, "--label", "species", "--out", model, "--study", study, "--epochs", 9]
    with monkeypatch.context() as patch:  # Ctrl-C, after the trials.
        patch.setattr("samediff.cli._contest.retrained", Mock(side_effect=KeyboardInterrupt))
        command(*line, "--trials", 1, status=130)
    (first,) = stored()
    report = command(*line, "--trials", 2).out
    assert stored()[0] == first
    assert "Trials: 2 complete" in report
    assert "Training the best: 120 examples" in report
    assert "Evaluation on examples held out from training" in report
    best = min(stored(), key=lambda trial: trial.value)
    assert report.partition("\nTrial ")[2].splitlines()[1].split()[0] == str(best.number)
    saved, epochs = samediff.load(model), best.user_attrs["best_epoch"]
    assert saved.layers["0"].n_out == best.params["width"]
    assert saved.learning_rate == best.params["learning_rate"]
    assert saved.epoch == epochs + np.ceil(epochs / 4)
    predicted = [row["prediction"] for row in command("predict", model, iris).rows]
    assert np.mean(predicted == np.repeat(["setosa", "versicolor", "virginica"], 50)) > 0.8

    assert "on other examples" in command(*line, "--seed", 1, status=1).err


@pytest.mark.thorough
def test_the_search_beats_the_default_network_on_real_held_out_data(command, plain_study, tmp_path):
    x, y = datasets.load_diabetes(return_X_y=True)
    rows, names = np.c_[x, y], [*"abcdefghij", "progress"]
    known = write(tmp_path / "known.csv", [names, *rows[:340]])
    new = write(tmp_path / "new.csv", [names[:-1], *x[340:]])

    def error(*line):
        command(*line, known, "--out", model := tmp_path / f"{line[0]}.samediff")
        predicted = [float(row["prediction"]) for row in command("predict", model, new).rows]
        return metrics.root_mean_squared_error(y[340:], predicted)

    searched = error("search", "--trials", 3, "--metric", "rmse")
    assert searched < error("train")

    plain = plain_study(tmp_path / "search.study.db")
    assert plain.best_value == pytest.approx(searched, rel=0.3)  # It is in the labels' units.


@pytest.mark.parametrize(
    ("source", "per_step"),
    [
        (nn.VectorInput(3), False),
        (nn.ImageInput(16, 16, 1), False),
        (nn.SequenceInput(3), False),
        (nn.SequenceInput(3), True),
    ],
)
def test_the_first_trial_is_the_network_of_train(optuna, source, per_step):
    usual = new_network(source, ["a", "b"], examples=500, seed=3, per_step=per_step)
    space, first = around(Model(usual))
    net = space(Picker(trial := optuna.trial.FixedTrial(first)))
    assert trial.params == first
    assert (net.layers, net.updater, net.l2) == (usual.layers, usual.updater, usual.l2)
    assert np.array_equal(net.params(), usual.params())

    ranges = trial.distributions
    highest = {k: v.choices[-1] if hasattr(v, "choices") else v.high for k, v in ranges.items()}
    largest = space(Picker(optuna.trial.FixedTrial(highest)))
    assert largest.num_params > 2 * usual.num_params
    assert nn.Dropout(rate=0.4) in largest.layers.values()


@pytest.mark.thorough
def test_a_table_that_is_read_in_parts_is_judged_on_rows_that_chose_nothing(
    command, iris, monkeypatch
):
    monkeypatch.setattr("samediff.cli._lessons._MOST_BYTES", 100)
    options = ["--trials", 1, "--epochs", 2, "--method", "grid", "--metric", "f1"]
    result = command("search", iris, "--label", 1, "--out", iris.with_suffix(".zip"), *options)
    assert "scoring on 15 examples" in result.out
    assert result.figure("Examples") == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metric", "acuracy"], "--metric must be the name of a metric"),
        (["--metric", "r2"], "gives classes. Use one of: loss, accuracy"),
        (["--study", "iris.csv"], "it is an input of this command"),
        (["--study", "model.zip"], "Give each a file of its own"),
    ],
)
def test_a_mistake_is_refused_before_any_trial(command, iris, monkeypatch, options, message):
    monkeypatch.chdir(iris.parent)
    line = ["search", "iris.csv", "--label", "species", "--out", "model.zip", *options]
    assert message in command(*line, status=1).err
    assert [*iris.parent.iterdir()] == [iris]


def test_too_few_examples_are_refused(command, tmp_path):
    table = write(tmp_path / "few.csv", [["x", "y"], *([x / 7, "ab"[x % 2]] for x in range(20))])
    assert (
        "needs 40 examples" in command("search", table, "--out", tmp_path / "m.zip", status=1).err
    )
