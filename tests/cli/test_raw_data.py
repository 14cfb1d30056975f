"""The command on tables that are more than numbers, and on images."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import samediff
from benchmarks import streaming
from samediff.cli import _lessons
from samediff.data import TransformProcess
from samediff.data.encoding import encoder


def shop(count):
    """An order is good if its review says so and it is not from Rome."""
    rng = np.random.default_rng(0)
    city, mood = rng.choice(["Oslo", "Rome", "Lima"], count), rng.choice(["fine", "poor"], count)
    return pl.DataFrame(
        {
            "order_id": rng.permutation(count),
            "city": city,
            "review": [f"it was {word} on day {n}" for n, word in enumerate(mood)],
            "day": [dt.date(2024, 1, 1) + dt.timedelta(n % 60) for n in range(count)],
            "price": [None if n % 9 == 0 else n % 7 + 0.5 for n in range(count)],
            "verdict": np.where((mood == "fine") & (city != "Rome"), "good", "bad"),
        }
    )


@pytest.fixture(scope="module")
def trained(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    shop(200).write_csv(folder / "shop.csv", separator=";", date_format="%d.%m.%Y")
    model = folder / "shop.samediff"
    return model, run("train", folder / "shop.csv", "--out", model, "--epochs", 25)


def test_train_says_what_it_did_with_each_column(run, trained):
    model, result = trained
    for said in (
        "'order_id': left out, since it looks like an identifier",
        "'city': a category of 3 values",
        "'review': text, by its 6 most common words",
        "'day': a date",
        "'price': a number; where it is missing",
    ):
        assert said in result.err
    assert result.figure("Accuracy") > 0.9
    assert "city: a category of 3 values" in run("inspect", model).out


def test_a_process_and_an_encoder_are_files_of_their_own(run, trained, tmp_path):
    process = TransformProcess({"a": "integer", "b": "text"}).drop("b")
    for value, said in ((process, "to ['a']"), (samediff.load(trained[0]).preprocessing, "city:")):
        samediff.save(value, path := tmp_path / "steps.json")
        assert samediff.load(path) == value
        assert said in run("inspect", path).out


def test_inspect_reads_datavecs_json(run, fixtures):
    path = next(x for x in (fixtures / "datavec").rglob("*.json") if "actionList" in x.read_text())
    assert "DataVec transform process" in run("inspect", path).out


def test_predict_needs_only_the_model_and_raw_rows(run, write, trained):
    text = "REVIEW,Price,day,City\nFine!,,3 Feb 2024,oslo\npoor,2,2024-01-05,Rome\npoor,1,,Bern\n"
    result = run("predict", trained[0], write(text))
    assert [row["prediction"] for row in result.rows] == ["good", "bad", "bad"]
    assert "line 4, column 'City': the cell is unlike any in training" in result.err
    doubtful = write("review,price,day,city\nfine,1,03/04/2024,Oslo\n")
    assert "line 2, column 'day'" in run("predict", trained[0], doubtful, status=1).err
    assert len(run("predict", trained[0], doubtful, "--day-first").rows) == 1


def test_a_header_of_numbers_can_be_stated(run, write):
    data = write("2023,2024\n" + "".join(f"{n}.5,{n % 2}\n" for n in range(6)))
    result = run("train", data, "--header", "--epochs", 1, "--out", data.with_suffix(".samediff"))
    assert "('2024') as the label" in result.err
    assert result.figure("Examples") == 6


def test_evaluate_takes_several_files_of_other_formats(run, trained, tmp_path):
    table = shop(200).rename({"verdict": "truth"}).with_columns(pl.col("truth").str.to_uppercase())
    table[:50].write_parquet(first := tmp_path / "a.parquet")
    table[50:].write_parquet(second := tmp_path / "b.parquet")
    result = run("evaluate", trained[0], first, second, "--label", "truth")
    assert result.figure("Examples") == 200
    assert result.figure("Accuracy") > 0.9


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:The .onnx file lacks")
def test_a_converted_model_finds_its_preprocessing_beside_it(run, trained, tmp_path):
    shop(20).write_ndjson(data := tmp_path / "new.jsonl")
    onnx = tmp_path / "shop.onnx"
    assert f"written to {onnx}.preprocessing.json" in run("convert", trained[0], onnx).err
    before, after = (run("predict", model, data).rows for model in (trained[0], onnx))
    assert [float(row["p_good"]) for row in after] == pytest.approx(
        [float(row["p_good"]) for row in before], abs=1e-5
    )
    samediff.load(trained[0]).transfer(resize={"0": 2}).save(tmp_path / "other.samediff")
    run("convert", tmp_path / "other.samediff", tmp_path / "other.onnx")
    (tmp_path / "other.onnx").replace(onnx)
    with pytest.warns(UserWarning, match="has changed since"):
        run("predict", onnx, data, status=1)


def test_a_table_too_large_for_memory_is_streamed(run, tmp_path, monkeypatch):
    monkeypatch.setattr(_lessons, "_MOST_BYTES", 1000)
    monkeypatch.setattr(encoder, "_VALUES_AT_A_TIME", 64 * 16)
    shop(200).write_parquet(data := tmp_path / "shop.parquet")
    model = tmp_path / "shop.zip"
    result = run("train", data, "--out", model, "--epochs", 15, "--column", "day=ignore")
    assert "read anew in each epoch" in result.err
    assert f"written to {model}.preprocessing.json" in result.err
    assert (result.figure("Examples"), samediff.load(model).iteration) == (40, 15 * 160 / 32)
    predicted = [row["prediction"] for row in run("predict", model, data).rows]
    assert np.mean(predicted == shop(200)["verdict"].to_numpy()) > 0.9


@pytest.mark.parametrize("streamed", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_an_image_folder(run, tmp_path, monkeypatch, streamed):
    image = pytest.importorskip("PIL.Image")
    monkeypatch.setattr(_lessons, "_MOST_BYTES", 1 if streamed else 1 << 20)
    for colour in ("red", "blue"):
        (folder := tmp_path / "images" / colour).mkdir(parents=True)
        (folder / "notes.txt").touch()
        for n in range(20 + 5 * streamed):
            image.new("RGB", (4 + n % 3, 4), colour).save(folder / f"{n}.png")
    model, root = tmp_path / "model.samediff", tmp_path / "images"
    result = run("train", root, "--out", model, "--epochs", 5)
    assert "RGB, 5 wide and 4 high" in result.err
    assert result.figure("Accuracy") == 1

    files = [root / "red" / "0.png", root / "blue" / "1.png"]
    found = [(row["prediction"], row["file"]) for row in run("predict", model, *files).rows]
    assert found == [("red", str(files[0])), ("blue", str(files[1]))]
    (root / "red").rename(root / "RED")  # Now it sorts first.
    assert run("evaluate", model, root).figure("Accuracy") == 1
    files[1].write_bytes(b"not a picture")
    assert "1.png" in run("predict", model, root, status=1).err
    assert "--label does not apply" in run("evaluate", model, root, "--label", "a", status=1).err


@pytest.mark.exhaustive
def test_the_streaming_benchmark_reports_each_job(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["streaming", "0.001"])
    streaming.main()
    assert len(capsys.readouterr().out.splitlines()) == 6
