import json
import operator
import pickle
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

from samediff.data import Column, Schema, TableEncoder, TransformProcess, analyze, col, read_table
from samediff.errors import ConfigError, DataError, FormatError, UnsupportedError

SCHEMA = Schema({"shop": ["a", "b"], "n": Column("integer", min=0), "x": "number", "t": "datetime"})
START = TransformProcess(SCHEMA)
NAN = float("nan")


def at(hour):
    return datetime(2024, 1, 1, hour, tzinfo=UTC)


TABLE = pl.DataFrame(
    {
        "shop": ["b", "a", "b", "b"],
        "n": [7, -7, None, 2],
        "x": [1.0, NAN, 3.0, None],
        "t": [at(5), at(1), at(0), at(1)],
    }
)


def rows(process, table=TABLE, **options):
    """The result of the process after a trip through JSON, with the types that it promised."""
    result = TransformProcess.from_json(process.to_json()).apply(table, **options).collect()
    held = Schema.infer(result)
    for name in options.get("columns", process.schema):
        assert held[name].type == process.schema[name].type.replace("category", "text")
    return result.rows()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (col("n") // 2, [3, -4, None, 1]),
        (10 - col("n") / 2, [6.5, 13.5, None, 9]),
        (col("n") % 4, [3, 1, None, 2]),
        (col("n").minimum(3), [3, -7, None, 2]),
        (col("x") > 2, [False, False, True, False]),
        (col("n") != 7, [False, True, True, True]),
        (col("n").is_valid(), [True, False, False, True]),
        (col("n").is_in([2.0, 7.5]), [False, False, False, True]),
        (col("x").fill_missing(0), [1, 0, 3, 0]),
        (col("n").fill_missing(col("n").median()), [7, -7, 2, 2]),
        (col("x").fill_forward(), [1, 1, 3, 3]),
        (col("n").cum_sum(), [7, 0, None, 2]),
        (col("n").rolling("sum", 2), [7, 0, -7, 2]),
        (col("shop").rolling("join", 2), ["b", "ba", "ab", "bb"]),
        (col("shop").map({"b": "a"}).index(), [0, 0, 0, 0]),
        (col("shop").map({"b": 2.5}, 0), [2.5, 0, 2.5, 2.5]),
        (col("shop").upper() + col("n").cast("text"), ["B7", "A-7", None, "B2"]),
        ((col("n") > 0).choose("up", col("shop")).index(), [2, 0, 1, 2]),
        (col("shop").count_words(["a", "c"], strict=False), [[0, 0], [1, 0], [0, 0], [0, 0]]),
        (col("t") + timedelta(hours=2), [at(7), at(3), at(2), at(3)]),
        (col("t") - datetime(2024, 1, 1), [18_000_000, 3_600_000, 0, 3_600_000]),
        (col("t") >= at(1), [True, True, False, True]),
        (col("t").cast(Column("datetime", zone="Asia/Tokyo")).time_part("hour"), [14, 10, 9, 10]),
        (col("t").format_time("%H:%M %d.%m.%y").parse_time("%F", "%H:%M %d.%m.%y"), [*TABLE["t"]]),
        (float("inf"), [float("inf")] * 4),
    ],
    ids=lambda value: "" if isinstance(value, list) else repr(value),
)
def test_formulas(formula, expected):
    assert rows(START.with_columns(y=formula).select("y")) == [(y,) for y in expected]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            lambda p: p.drop("shp"),
            r"Step 1 \(drop\): There is no column 'shp'. Did you mean 'shop'",
        ),
        (lambda p: p.drop("x").with_columns(y=col("x")), "Step 2 .* no column 'x'"),
        (lambda p: p.with_columns(y=col("shop") * 2), "column 'shop' is category"),
        (lambda p: p.with_columns(y=lambda row: 1), "Expected a formula"),
        (lambda p: p.with_columns(y=pl.col("x")), "Expected a formula"),
        (lambda p: p.filter(col("n")), "Expected boolean"),
        (lambda p: p.filter(col("n") == "7"), "Expected one type"),
        (lambda p: p.filter(0 < col("n") < 3), "Combine conditions"),
        (lambda p: p.filter(col("shop").matches("(")), "not a regular expression"),
        (lambda p: p.with_columns(y=col("t").cast(Column("datetime", zone="Mars"))), "time zone"),
        (lambda p: p.with_columns(y=col("n") // 0), "other than 0"),
        (lambda p: p.with_columns(y=sum([col("n")] * 101)), "nest 100 deep"),
        (lambda p: p.rename({"n": "x"}), "two columns"),
        (lambda p: p.one_hot("n"), "no known range"),
        (lambda p: p.reduce("shop", y=col("x")), "one value for a group"),
        (lambda p: p.slice_sequences(1), "Add `to_sequence`"),
        (lambda p: p.join("o", Schema({"n": "text"}), on="n"), "The key 'n'"),
        (lambda p: p.apply(TABLE, tables={"o": TABLE}), "`tables` of apply"),
        (lambda p: Schema({"a": Column("integer", pattern="x")}), "`pattern` of Column"),
    ],
)
def test_a_step_is_checked_as_it_is_added(step, message):
    with pytest.raises(ConfigError, match=message):
        step(START)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_a_bad_cell_is_named_when_the_process_runs(engine):
    table = TABLE.with_columns(shop=pl.Series(["b", "a", "b", "c"]))
    result = START.filter(col("n") > 0).one_hot("shop").apply(table)
    with pytest.raises(DataError, match="Row 4 of the table: column 'shop' is 'c'") as caught:
        result.collect(engine=engine)
    assert caught.value.row == 3
    assert len(rows(START.drop_invalid("shop").one_hot("shop"), table)) == 3


def test_a_filter_protects_the_steps_after_it():
    table = TABLE.with_columns(n=pl.Series([0, 1, 2, 9]))
    process = START.filter(col("n") != 0).filter(8 // col("n") > 0).select("n")
    assert rows(process, table) == [(1,), (2,)]


def test_an_unreadable_cell_is_an_error_unless_a_step_tests_it():
    table, process = pl.DataFrame({" N": ["1", "x", "", "2.0"]}), TransformProcess({"n": "integer"})
    for options in ({}, {"filters": False}):
        with pytest.raises(DataError, match="Row 2 of the table: column ' N' is 'x'"):
            rows(process.drop_invalid() if options else process, table, **options)
    assert rows(process.drop_invalid(), table) == [(1,), (2,)]
    with pytest.raises(DataError, match=r"lacks the columns \['n'\]"):
        process.apply(pl.DataFrame({"m": [1]}))


def test_names_are_not_patterns():
    table = pl.DataFrame({"*": [1], "^.*$": [2], "": [3]})
    process = TransformProcess(Schema.infer(table)).with_columns(y=col("*") + col("^.*$"))
    assert rows(process, table) == [(1, 2, 3, 3)]


def test_prediction_needs_no_label_and_drops_no_row():
    process = START.drop_missing("x").one_hot("shop").with_columns(x=col("x").log())
    assert (process.row_by_row, process.keeps_rows) == (True, False)
    features = ["shop[a]", "shop[b]"]
    assert process.inputs_for(features) == ["shop", "x"]
    assert process.inputs_for(features, filters=False) == ["shop"]
    raw = TABLE.select("shop")
    assert rows(process, raw, columns=features, filters=False) == [(0, 1), (1, 0), (0, 1), (0, 1)]
    assert rows(process, columns=features, row_index="row") == [(0, 0, 1), (2, 0, 1)]
    centred = START.with_columns(x=col("x") - col("x").mean())
    assert (centred.row_by_row, centred.keeps_rows) == (False, True)


def test_reduce_and_sort():
    process = START.reduce("shop", total=col("n").sum(), big=(col("n") > 2).choose(col("x")).max())
    assert rows(process) == [("b", 9, 1.0), ("a", -7, None)]
    assert rows(START.reduce(n=col("n").count(), all=col("n").size())) == [(3, 4)]
    assert rows(START.sort("n", descending=True).select("n")) == [(7,), (2,), (-7,), (None,)]


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("inner", [("b", 2)] * 3),
        ("left", [("b", 2), ("a", None), ("b", 2), ("b", 2)]),
        ("right", [("b", 2)] * 3 + [("c", 3)]),
        ("full", [("b", 2), ("a", None), ("b", 2), ("b", 2), ("c", 3)]),
    ],
)
def test_join(how, expected):
    other = pl.DataFrame({"shop": ["b", "c"], "size": [2, 3]})
    process = START.join("shops", Schema.infer(other), on="shop", how=how).select("shop", "size")
    assert rows(process, tables={"shops": other}) == expected


def test_sequences():
    p = START.to_sequence("shop", order_by="t")
    assert rows(p.with_columns(n=col("n").shift(-1)).select("n")) == [
        *[(0, 2), (0, 7), (0, None), (1, None)]
    ]
    p = p.select("n")
    assert rows(p.filter(col("n").size() > 1).slice_sequences(-2)) == [(0, 2), (0, 7)]
    assert rows(p.split_sequences(col("n") == 7)) == [(0, None), (0, 2), (1, 7), (2, -7)]
    assert rows(p.slice_sequences(0, 2).pad_sequences(2, {"n": 0}).from_sequence()) == [
        *[(None,), (2,), (-7,), (0,)]
    ]


def test_windows():
    hour, total = timedelta(hours=1), {"n": col("n").sum()}
    process = START.reduce_windows("t", total, size=2 * hour, empty=True)
    assert rows(process) == [(at(0), at(2), -5), (at(2), at(4), 0), (at(4), at(6), 7)]
    process = START.reduce_windows("t", total, size=4 * hour, every=2 * hour, offset=hour)
    assert rows(process.filter(col("window_start") >= at(1)).drop("window_end")) == [
        *[(at(1), -5), (at(3), 7), (at(5), 7)]
    ]


def test_an_empty_window_has_no_rows():
    n = col("n")
    formulas = {"size": n.size(), "sum": n.fill_missing(5).sum(), "at": col("window_start").first()}
    process = TransformProcess({"n": "integer"}).reduce_windows("n", formulas, size=1, empty=True)
    table = pl.DataFrame({"n": [1, 3]})
    assert rows(process, table) == [(1, 2, 1, 1, 1), (2, 3, 0, 0, 2), (3, 4, 1, 3, 3)]
    assert rows(process, table.clear()) == []


A = col("^a$")  # Polars would take this name for a pattern.
IN_PARIS = Column("datetime", zone="Europe/Paris")


def computed(formula, cells, kind=None):
    table = pl.DataFrame({"^a$": cells})
    process = TransformProcess({"^a$": kind} if kind else Schema.infer(table))
    return [y for (y,) in rows(process.with_columns(y=formula).select("y"), table)]


@pytest.mark.parametrize(
    ("formula", "cells", "kind", "expected"),
    [
        (A.sum(), [2**62, 2**62, -(2**62)], None, [2**62] * 3),
        (A.product(), [-(2**62), 2], None, [-(2**63)] * 2),
        (A.product(), [2**62] * 20 + [0], None, [0] * 21),
        (A.rolling("product", 2), [2, 3, None], None, [2, 6, 3]),
        (A.median(), [1, NAN, 3.0], None, [2] * 3),
        (A.log10().floor(), [1000, None], None, [3, None]),
        (A % 2, [3.0, None], None, [1, None]),
        (A, pl.Series([2**63 + 1], dtype=pl.UInt64), "text", [str(2**63 + 1)]),
        (A, [Decimal(10**16 + 1)], "integer", [10**16 + 1]),
        (A, [time(1, 2, 3, 500)], "text", ["01:02:03.000500"]),
        (A.parse_time("%d/%m/%Y", "%d/%m/%y"), ["01/01/24"], None, [at(0)]),
        (A.parse_time("%F").time_part("year"), ["0001-01-01", " 2024-01-01"], None, [1, 2024]),
        (A.count_words(["a\0b"]), ["a\0b"], None, [[1]]),
    ],
)
def test_values_at_the_edges(formula, cells, kind, expected):
    assert computed(formula, pl.Series(cells, strict=False), kind) == expected


@pytest.mark.parametrize(
    "formula",
    [
        *(A + A, -2 - A - A, A * 4, A.sum(), A.cum_sum(), A.product()),
        *(A.rolling("sum", 2), A.rolling("product", 2), datetime(2024, 1, 1) + A),
    ],
    ids=repr,
)
def test_integers_do_not_wrap_around(formula):
    with pytest.raises(DataError, match="outside the range"):
        computed(formula, [2**62, 2**62])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([17 * 10**17], "datetime"),
        (["24-03-04"], "datetime"),
        ([datetime(2024, 3, 31, 2, 30)], IN_PARIS),
        (pl.Series([2**63], dtype=pl.UInt64), "integer"),
    ],
)
def test_a_value_that_its_type_lacks_is_named(cells, kind):
    with pytest.raises(DataError, match="Row 1 of the table: column"):
        computed(A, cells, kind)


def test_vectors_of_two_lengths_are_refused():
    with pytest.raises(DataError, match="vectors of one length"):
        computed(A + A.shift(), [[1.0], [1.0, 2.0]])


def test_pandas_times_keep_their_instant():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"t": pd.to_datetime(["2024-01-01 12:00"]).tz_localize("Europe/Paris")})
    process = TransformProcess({"t": IN_PARIS}).with_columns(t=col("t").time_part("hour"))
    assert rows(process, table) == [(12,)]
    assert TableEncoder.fit(table, process=process).transform(table).features.tolist() == [[12]]


def test_a_value_on_an_edge_is_in_the_upper_bin():
    kinds = pl.Series(["", "x", "x"], dtype=pl.Categorical)
    columns = analyze(pl.DataFrame({"a": [0.0, 49, 98], "b": kinds}), bins=2).columns
    assert columns["a"].histogram == ((0, 49, 1), (49, 98, 2))
    assert (columns["b"].missing, columns["b"].unreadable) == (1, 0)


def test_merge_sequences():
    first = pl.DataFrame({"id": ["p", "q", "p"], "step": [1, 1, 4]})
    second = pl.DataFrame({"id": ["r", "p"], "step": [0, 2]})
    process = TransformProcess(Schema({"step": "integer"}, sequence="id"))
    merged = rows(process.merge_sequences("more", order_by="step"), first, tables={"more": second})
    assert merged == [("p", 1), ("p", 2), ("p", 4), ("q", 1), ("r", 0)]


def test_a_spreadsheets_file(tmp_path):
    (path := tmp_path / "t.csv").write_text("X;Shop\n1,5;a\n2,25;b\n", encoding="utf-16")
    assert rows(START, path, columns=["shop", "x"]) == [("a", 1.5), ("b", 2.25)]


def test_a_schema_tells_the_reader_what_the_cells_are(tmp_path):
    text = "code;n;x;t\n1.50;1.200;n/a;24.12.2024 10:00\n2;oops;1.234,5;2024-12-24T10:00+02:00\n"
    (path := tmp_path / "t.csv").write_text(text)
    berlin = Column("datetime", zone="Europe/Berlin")
    process = TransformProcess({"code": "text", "n": "integer", "x": "number", "t": berlin})
    process = process.with_columns(t=col("t").time_part("hour"))
    for source in (path, read_table(path)):
        assert rows(process, source, columns=["code", "x", "t"]) == [
            *[("1.50", None, 10), ("2", 1234.5, 9)]
        ]
        assert rows(process.drop_invalid("n").select("n"), source) == [(1200,)]
        with pytest.raises(DataError, match=r"t\.csv, line 3, column 'n': 'oops'"):
            rows(process, source)
    found = analyze(path, process.input_schema).columns
    assert (found["n"].unreadable, found["x"].missing, found["x"].unreadable) == (1, 1, 0)


def test_a_step_names_the_file_and_line_of_a_bad_cell(tmp_path):
    (tmp_path / "1.csv").write_text("shop,n\na,1\nc,0\n")
    (tmp_path / "2.csv").write_text("shop,n\na,1\n\nb,2\n\nb,3\nd,4\n")
    process = TransformProcess({"shop": ["a", "b"], "n": "integer"}).filter(col("n") > 0)
    with pytest.raises(DataError, match=r"2\.csv, line 7: column 'shop' is 'd'"):
        rows(process.sort("n", descending=True).one_hot("shop"), tmp_path)


def test_a_table_without_a_header_has_the_schemas_columns_in_order(tmp_path, caplog):
    (path := tmp_path / "t.csv").write_text("b,7,1.5,1704070800000\na,-1,2.5,1704067200000\n")
    for source in (path, read_table(path).collect()):
        assert rows(START, source) == [("b", 7, 1.5, at(1)), ("a", -1, 2.5, at(0))]
        assert rows(START, source, columns=["x"]) == [(1.5,), (2.5,)]
        assert analyze(source, SCHEMA).columns["n"].outside == 1
    assert "column 4, holds numbers, which are read as milliseconds" in caplog.text
    assert rows(TransformProcess({"column_2": "integer"}), path) == [(7,), (-1,)]
    with pytest.raises(DataError, match="no header and 4 columns, but the schema has 1"):
        TransformProcess({"n": "integer"}).apply(path)
    path.write_text("2024,2023\n1,2\n")
    assert rows(TransformProcess({"2023": "integer", "2024": "integer"}), path) == [(2, 1)]


def test_padded_times():
    table = pl.DataFrame({"s": ["2024-01-01 05:00:00", " 2024-01-01 01:00:00\t", " ", None]})
    process = TransformProcess({"s": "text"}).with_columns(s=col("s").parse_time("%F %T"))
    assert rows(process, table) == [(at(5),), (at(1),), (None,), (None,)]
    with pytest.raises(DataError, match=r"Row 3 of the table: .* 'soon'"):
        rows(process, table.with_columns(pl.col("s").replace(" ", "soon")))


def test_version_1_still_loads():
    text = (Path(__file__).parent / "samples" / "transform-process-1.json").read_text()
    process = TransformProcess.from_json(text)
    assert rows(process) == [(0, 1, 14, 5), (0, 1, 4, 1)]
    assert pickle.loads(pickle.dumps(process)) == process
    with pytest.raises(UnsupportedError, match="version 2"):
        TransformProcess.from_json(json.dumps(json.loads(text) | {"version": 2}))
    with pytest.raises(UnsupportedError, match="needs eval, run"):
        TransformProcess.from_json(text.replace("multiply", "eval").replace("one_hot", "run"))
    for damaged in (text[:-9], "[" * 10**5, text.replace('"hour"', "3"), "{}"):
        with pytest.raises(FormatError):
            TransformProcess.from_json(damaged)


def test_analysis():
    table = TABLE.with_columns(n=pl.Series(["7", "-7", "", "?"]))
    found = analyze(table, SCHEMA, bins=2)
    n, x, t = (found.columns[name] for name in "nxt")
    assert (found.rows, n.valid, n.outside, n.missing, n.unreadable) == (4, 1, 1, 1, 1)
    assert x.statistics == pytest.approx(
        {"min": 1, "median": 2, "max": 3, "mean": 2, "std": 2**0.5}
    )
    assert (x.missing, x.histogram) == (2, ((1, 2, 1), (2, 3, 1)))
    assert (t.statistics["max"], t.distinct) == (at(5), 3)
    assert [*found.columns["shop"].commonest.items()] == [("b", 3), ("a", 1)]
    assert analyze(TABLE, Schema({"x": "number"}, sequence="shop")).sequences.statistics["max"] == 3
    assert "No values." in analyze(TABLE.clear()).to_html()


def test_text_stays_text_on_the_page(tmp_path):
    text, tags, texts = '"><script src=x></script>&amp;', [], []
    table = pl.DataFrame({text: [text], "flag": [True], "vector": [[1.0]], "bytes": [b"x"]})
    analyze(table).save_html(tmp_path / "page.html", title=text)
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert "script" not in tags
    assert [x.strip() for x in texts].count(text) == 5  # Title, heading, link, card and value.


@pytest.mark.parametrize("op", [operator.truediv, operator.floordiv, operator.mod])
@pytest.mark.parametrize("by", [49, -0.1, float("inf")])
def test_floats_divide_as_in_python(op, by):
    xs = [49.0, 98.0, -7.0, 1e17]
    table = pl.DataFrame({"x": [*xs, None], "v": [xs] * 5})
    process = TransformProcess(Schema.infer(table)).with_columns(by=col("x").count() * 0 + by)
    process = process.with_columns(
        a=op(col("x"), by), b=op(col("x"), col("by")), v=op(col("v"), by)
    )
    expected = [op(x, by) for x in xs]
    assert rows(process.select("a", "b", "v"), table) == [
        (y, y, expected) for y in (*expected, None)
    ]
