"""`TableEncoder` and `TableIterator`, against arithmetic by hand and scikit-learn."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import ConfigError, DataError
from samediff.data import Schema, TableEncoder, TableIterator, TransformProcess, col, read_table
from samediff.data.encoding import profile
from samediff.data.tables import frames

CSV = "Unit Size,colour,day,sold\n1,red,1970-01-08,yes\n,blue,1970-01-01,no\n5,red,,yes\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="t.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(frames, "CHUNK_CELLS", 70)


def test_each_kind_of_column(write):
    encoder = TableEncoder.fit(write(CSV), label="SOLD")
    data, turn = encoder.transform(write(CSV)), 2 * np.pi * 7 / 365.2425
    expected = [
        [1, 0, 0, 1, 7, np.sin(turn), np.cos(turn), 0, 1, 0],
        [3, 1, 1, 0, 0, 0, 1, 0, 1, 0],
        [5, 0, 0, 1, 3.5, 0, 0, 0, 0, 1],
    ]
    assert_allclose(data.features, expected)
    assert (data.labels.tolist(), encoder.class_names) == ([1, 0, 1], ["no", "yes"])
    scaled = encoder.standardizer().transform(data.features)
    assert_allclose(scaled[:, [0, 1, 4]], [[-1, 0, 1], [0, 1, -1], [1, 0, 0]])


@pytest.mark.parametrize(
    "raw",
    [
        {"day": "1970-01-08", "COLOUR": "Red ", "unit_size": 1},
        [{"day": dt.date(1970, 1, 8), "colour": "red", "Unit Size": "1", "more": [1]}],
        {"day": [dt.datetime(1970, 1, 8)], "colour": np.array(["red"]), "unitsize": [1.0]},
        [[1, "red", "8 Jan 1970"]],
        [(1, "red", "1970-01-08", "?")],
        pl.LazyFrame({"colour": ["red"], "day": ["1970-01-08"], "UNIT SIZE": [True]}),
        "colour;day;unit size\nred;08.01.1970;1,0\n",
        "1,red,1970-01-08\n",
    ],
    ids=["record", "records", "columns", "rows", "labelled", "lazy", "german", "no-header"],
)
def test_any_form_of_a_row_gives_the_same_features(write, raw):
    encoder = TableEncoder.fit(write(CSV), label="sold")
    raw = write(raw, "new.csv") if isinstance(raw, str) else raw
    found = encoder.transform(raw, labels=False)
    assert_array_equal(found.features, encoder.transform(write(CSV)).features[:1])
    assert found.labels is None


def test_records_may_differ_in_spelling_and_type():
    encoder = TableEncoder.fit({"a": [1, 3], "zip": ["007", "12"]})
    records = [{"a": 5, "zip": 12}, {"A": "6", "ZIP": "007"}, {"zip": "new"}, {"a": np.nan}]
    found = encoder.transform(records).features
    assert found.tolist() == [[5, 0, 1], [6, 1, 0], [2, 0, 0], [2, 0, 0]]


def test_text_is_scikit_learns_bag_of_words(small_chunks):
    text = pytest.importorskip("sklearn.feature_extraction.text")
    words = np.random.default_rng(0).choice(["Good", "good", "bad,", "très", "x9", "so"], (90, 4))
    notes = [*map(" ".join, words), "once only", ""]
    peer = text.TfidfVectorizer(binary=True, use_idf=False, min_df=2)
    found = TableEncoder.fit({"note": notes}).transform({"note": notes}).features
    assert_allclose(found, peer.fit_transform(notes).toarray())


def test_statistics_do_not_depend_on_the_chunks(small_chunks):
    x, y = np.random.default_rng(0).normal([[1.7e9], [0]], [[1], [5]], (2, 200))
    scaler = TableEncoder.fit(pl.DataFrame({"x": x, "y": y}), label="y").standardizer()
    assert_allclose([scaler.mean - 1.7e9, scaler.std], [[x.mean() - 1.7e9], [x.std()]], atol=1e-5)
    assert_allclose([scaler.label_mean, scaler.label_std], [[y.mean()], [y.std()]])


def test_rare_categories_share_a_feature_and_counts_stay_bounded(monkeypatch, small_chunks):
    monkeypatch.setattr(profile, "MOST_CATEGORIES", 2)
    monkeypatch.setattr(profile, "_MOST_COUNTED", 10)
    encoder = TableEncoder.fit({"c": [x for n in range(99) for x in ("a", "b", f"r{n}")]})
    assert encoder.feature_names == ["c = a", "c = b", "c is other"]
    assert encoder.transform({"c": ["r1", "new", "b"]}).features.argmax(1).tolist() == [2, 2, 1]


def test_the_spellings_of_a_category_are_one():
    table = {"c": ["New York", "new\N{NO-BREAK SPACE}york", "New York", "a", "A"]}
    encoder = TableEncoder.fit(table)
    assert encoder.feature_names == ["c = A", "c = New York", "c = a"]
    assert encoder.transform(table).features.argmax(1).tolist() == [1, 1, 1, 2, 0]


def test_identifiers_are_left_out_unless_stated():
    n = range(30)
    table = {"customerId": [*n], "code": [f"A-{i}" for i in n], "year": [*n], "paid": [*n]}
    table |= {"shop_id": [i % 3 for i in n], "none": [None] * 30}
    encoder = TableEncoder.fit(table)
    assert encoder.feature_names == ["year", "paid", "shop_id"]
    assert "code: left out, since it looks like an identifier" in encoder.summary()
    assert encoder.transform({"year": 1, "paid": 2, "shop_id": 3}).features.tolist() == [[1, 2, 3]]
    kinds = {"customerid": "number", "year": "ignore", "paid": "ignore", "shop_id": "category"}
    names = ["customerId", "shop_id = 0", "shop_id = 1", "shop_id = 2"]
    assert TableEncoder.fit(table, kinds=kinds).feature_names == names


def test_times_of_day(write):
    path = write("at,when\n06:00,1970-01-01 18:00\n")
    encoder = TableEncoder.fit(path)
    assert_allclose(
        encoder.transform(path).features[0, [0, 1, 2, 3, -2]], [0.25, 1, 0, 0.75, -1], atol=1e-9
    )


def test_a_process_filters_in_training_but_not_in_prediction(write):
    schema = Schema({"cm": "integer", "keep": "boolean", "kg": "number"})
    process = TransformProcess(schema).filter(col("keep")).drop("keep")
    process = process.with_columns(m=col("cm") / 100, heavy=col("kg") > 5).drop("cm", "kg")
    path = write("kg,keep,CM\n9,true,150\n1,false,900\n2,true,50\n")
    encoder = TableEncoder.fit(path, label="heavy", process=process)
    data = encoder.transform(path)
    assert (data.features.tolist(), data.labels.tolist()) == ([[1.5], [0.5]], [1, 0])
    assert encoder.transform(path, labels=False).features.tolist() == [[1.5], [9], [0.5]]
    assert encoder.transform({"cm": 200}, labels=False).features.tolist() == [[2]]
    with pytest.raises(DataError, match=r"t\.csv, line 3.*1\.5"):
        encoder.transform(write("cm\n1\n1.5\n"), labels=False)
    with pytest.raises(ConfigError, match="predicts each row by itself"):
        TableEncoder.fit(path, process=process.sort("m"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,y\n1.5,p\nx,q\n2,p\n3,q\nz,p\n", {}, "line 3, column 'a': 'x' is not a number"),
        ("a,y\n1,p\n1e39,q\n", {}, "line 3, column 'a': 1e+39 is too large"),
        ("a,y\n1,p\n2,\n", {}, "line 3, column 'y': the cell is empty"),
        ("id,y\n1,p\n2,q\n", {}, "'id' is left out, since it looks like an identifier"),
        ("y\np\nq\n", {}, "needs features beside the label"),
        ("a,y\n1,p\n2,q\n", {"kinds": {"b": "text"}}, "has no column 'b'"),
        ("a,y\n1,p\n2,q\n", {"kinds": {"a": "words"}}, "The choices are: number, category"),
        ("a,y\n1,p\n2,q\n", {"kinds": {"y": "text"}}, "is the label"),
    ],
)
def test_what_cannot_be_fitted_is_named(write, text, options, message):
    with pytest.raises((DataError, ConfigError), match=re.escape(message)):
        TableEncoder.fit(write(text), label="y", **options)


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({"a": 1, "y": "p"}, "lacks columns that the model needs: 'b'"),
        ({"a": 1, "b": "big", "y": "p"}, "row 1, column 'b': 'big' is not a number"),
        ({"a": 1, "b": 1, "y": "r"}, "row 1, column 'y': the model does not know the label 'r'"),
        ({"a": [1], "b": [1, 2]}, "columns of one length"),
        ([[1, 2, 3, 4]], "in this order: a, b, y"),
        ([[1, 2, "p"], [1]], "rows of one length"),
        ([1, 2, "p"], "Put a single row in a list"),
    ],
)
def test_what_cannot_be_encoded_is_named(raw, message):
    encoder = TableEncoder.fit({"a": [1, 2], "b": [3, 4], "y": ["p", "q"]}, label="y")
    with pytest.raises(DataError, match=re.escape(message)):
        encoder.transform(raw)


@pytest.mark.parametrize("shuffle_buffer", [2, 20, 1000])
def test_a_shuffled_epoch_has_each_row_once_and_can_be_resumed(shuffle_buffer, small_chunks):
    table = pl.DataFrame({"x": np.arange(103.0), "y": np.arange(103) + 0.5})
    encoder = TableEncoder.fit(table, label="y")
    batches = TableIterator(
        table, encoder, batch_size=10, shuffle=True, shuffle_buffer=shuffle_buffer
    )

    def rows(*position):
        epoch = [*batches.epoch(*position)]
        assert all((x.labels == x.features + 0.5).all() for x in epoch)
        return [x.features[:, 0].tolist() for x in epoch]

    first = rows(0)
    assert [*map(len, first)] == [10] * 10 + [3]
    assert np.sort(order := np.concatenate(first)).tolist() == [*range(103)] != order.tolist()
    assert (order <= np.arange(103) + shuffle_buffer).all()  # No row comes before it was read.
    assert rows(0, 4) == first[4:]
    assert rows(1) != first


def test_batches_in_the_files_order(write):
    table = read_table(write("x\n1\n2\n3\n4\n5\n"))
    batches = TableIterator(table, TableEncoder.fit(table), batch_size=2, drop_last=True)
    assert [x.features.tolist() for x in batches] == [[[1], [2]], [[3], [4]]]
    with pytest.raises(ConfigError, match="is for shuffle=True"):
        TableIterator(table, batches.encoder, shuffle_buffer=5)


def test_a_pandas_frame_with_dates_as_text_and_one_of_its_rows(write):
    frame = pytest.importorskip("pandas").read_csv(write(CSV))
    encoder = TableEncoder.fit(frame, label="sold")
    assert encoder == TableEncoder.fit(write(CSV), label="sold")
    assert encoder.transform(frame.iloc[1], labels=False).features[0, :5].tolist() == [
        3,
        1,
        1,
        0,
        0,
    ]


def test_the_result_of_read_table_keeps_its_options_and_lines(write):
    table = read_table(
        write("day,x,y\n03/04/1970,-9,a\n\n04/04/1970,2,\n"), day_first=True, missing=["-9"]
    )
    features = TableEncoder.fit(table, kinds={"y": "ignore"}).transform(table).features
    assert features[:, [0, -1]].tolist() == [[92, 1], [93, 0]]
    with pytest.raises(DataError, match=r"t\.csv, line 4, column 'y'"):
        TableEncoder.fit(table, label="y")


def test_a_name_is_no_pattern():
    table = {"^a$": [1.0, None], "^b$": ["1970-01-02", "1970-01-04"], "^y$": ["p", "q"]}
    encoded = TableEncoder.fit(table, label="^y$").transform(table)
    assert encoded.features[:, :3].tolist() == [[1, 0, 1], [1, 1, 3]]
    assert encoded.labels.tolist() == [0, 1]


def test_pythons_and_numpys_values_keep_their_kind():
    table = {"x": [1, 2.5], "day": np.array(["1970-01-02", "1970-01-04"], "datetime64[ns]")}
    assert TableEncoder.fit(table).transform(table).features[:, :2].tolist() == [[1, 1], [2.5, 3]]


def test_classes_too_long_for_floats_stay_apart():
    table = {"x": [0.5, 1.5] * 2, "y": [10**17 + 1, 10**17 + 2] * 2}
    assert TableEncoder.fit(table, label="y").class_names == [10**17 + 1, 10**17 + 2]


def test_numbers_do_not_stand_for_dates():
    numbers = {"a": [1, 2]}
    with pytest.raises(DataError, match="cannot be taken as a date"):
        TableEncoder.fit(numbers, kinds={"a": "date"}, process=TransformProcess({"a": "integer"}))
