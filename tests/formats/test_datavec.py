import json

import polars as pl
import pytest

import samediff
from samediff.data import TransformProcess
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.dl4j import datavec

SCHEMA = {"Schema": {"columns": [{"String": {"name": "s"}}, {"Boloean": {"name": "b"}}]}}


def read(*actions):
    return datavec.read({"initialSchema": SCHEMA, "actionList": [*actions]})


def test_the_process_of_alpha_reads_and_runs(fixtures):
    path = fixtures / "datavec/regression_test/100a/transformprocess_regression_100a.json"
    data = json.loads(path.read_text())
    process = datavec.read(data)
    recorded = data["actionList"][-1]["transform"]["AddConstantColumnTransform"]["inputSchema"]
    names = [x["name"] for meta in recorded["SequenceSchema"]["columns"] for x in meta.values()]
    ours = [name.replace(" (earlier)", "") for name in process.schema]
    assert ours == [*names, "sequenceOffset(1,testColSeq)", "someTextCol"]
    assert TransformProcess.from_json(process.to_json()) == process
    row = ["State1", "State2", 1.0, 2.0, 3, 4, 5, 6, "", "2020-01-01 05:00:00", "x", 0, 0]
    table = pl.DataFrame([row], schema=[*process.input_schema], orient="row")
    result = process.apply(table, columns=["takefirst(sum(Dbl))", "someTextCol"]).collect()
    assert {*result.rows()} == {(0, 2.0, "some values")}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (SCHEMA, "DataVec's Schema, .* `input_schema`"),
        ({"@class": "org.datavec.api.transform.schema.SequenceSchema"}, "SequenceSchema"),
        ({"@class": "org.datavec.api.transform.analysis.DataAnalysis"}, "data.analyze"),
        ({"transformList": [], "seed": 0}, "ImageLoader"),
    ],
)
def test_other_json_of_datavec_is_named(tmp_path, data, message):
    (path := tmp_path / "saved.json").write_text(json.dumps(data))
    with pytest.raises(UnsupportedError, match=rf"saved\.json.*{message}"):
        samediff.load(path)


def test_a_boolean_condition():
    test = {"ConditionFilter": {"condition": {"BooleanColumnCondition": {"columnName": "b"}}}}
    table = pl.DataFrame({"s": ["x", "y"], "b": [True, False]})
    assert read({"filter": test}).apply(table).collect().rows() == [("y", False)]


def test_all_that_is_missing_is_listed():
    own = {"@class": "com.example.RemoveColumnsTransform"}
    test = {"ConditionFilter": {"condition": {"@class": "com.example.Odd"}}}
    behind = {"ReplaceStringTransform": {"columnName": "s", "map": {"(?<=a)b": ""}}}
    with pytest.raises(UnsupportedError, match=r"example.Remove.*example.Odd.*\(\?<=a\)b"):
        read({"transform": own}, {"filter": test}, {"transform": behind})


def test_an_action_that_does_not_fit_is_named():
    with pytest.raises(FormatError, match=r"action 1, RemoveColumnsTransform.*no column 'z'"):
        read({"transform": {"RemoveColumnsTransform": {"columnsToRemove": ["z"]}}})
