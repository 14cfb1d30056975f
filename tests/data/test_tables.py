import gzip
import json
import os
import threading
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from samediff.data import Records, read_table, write_table
from samediff.data.tables import open_table, text
from samediff.errors import ConfigError, DataError, FileError


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text, "FIRST_BLOCK", 256)
    monkeypatch.setattr(text, "BLOCK", 1024)
    monkeypatch.setattr("samediff.data.tables.survey.SAMPLE_CELLS", 1)


def saved(content, name="t.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def rows(source, **options):
    return read_table(source, **options).collect().rows()


def column(cells, **options):
    content = "id;a\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells.split("|")))
    return read_table(saved(content), **options).collect()["a"].to_list()


def test_every_file_loses_its_header_on_every_pass():
    table = read_table([saved("width,height\n2,5\n", "a"), saved("width,height\n3,8\n4,9", "b")])
    assert table.collect().rows() == table.collect().rows() == [(2, 5), (3, 8), (4, 9)]


def test_a_pattern_joins_files_of_any_form_by_their_names():
    saved("w,h\n1,2\n", "part-1.csv")
    saved(gzip.compress("Title\nH;W\n4;3\n".encode("utf-16")), "part-2.csv.gz")
    saved("w,h\n", "part-3.csv")
    saved("w\th\n5.5\t6\n", "part-10.tsv")
    saved("", "_SUCCESS")
    assert rows("part-*") == rows(".") == [(1, 2), (3, 4), (5.5, 6)]
    files = read_table("part-*", file_column="file").select("file").collect()["file"]
    assert files.to_list() == ["part-1.csv", "part-2.csv.gz", "part-10.tsv"]
    with pytest.raises(DataError, match=r"b\.csv has no column 'h', unlike part-1\.csv"):
        read_table(["part-1.csv", saved("w\n1\n", "b.csv")])
    with pytest.raises(FileError, match="no file there"):
        read_table("*.parquet")


APRIL, MARCH = [date(2024, 4, 3), date(2024, 4, 25)], [date(2024, 3, 4), date(2024, 4, 25)]
AFTERNOON = [datetime(2024, 4, 25, 15, 4), datetime(2024, 4, 25)]
TYPED = {
    "1|n/a||NaN|-2": [1, None, None, None, -2],
    "9007199254740993|1": [9007199254740993, 1],
    "1,5|1.234|1.234.567,5": [1.5, 1234, 1234567.5],
    "$1,200.50|($3.25)|-$4": [1200.5, -3.25, -4],
    "12,5 %|50%": [0.125, 0.5],
    "TRUE|false|NA": [True, False, None],
    "007|12": ["007", "12"],
    "NA|None|": ["NA", "None", None],
    "2|3|5more|4|5more": ["2", "3", "5more", "4", "5more"],
    "1.2.10|1.3.11": ["1.2.10", "1.3.11"],
    "2024-04-03|2024/4/25": APRIL,
    "03/04/2024|25/04/2024": APRIL,
    "3/4/24|4/25/24": MARCH,
    "03.04.2024|25.04.24": APRIL,
    "3-Apr-24|Thursday, April 25th, 2024": APRIL,
    "2024-04-25T15:04:00|2024-04-25": AFTERNOON,
    "4/25/2024 3:04 PM|4/25/2024 12:00 AM": AFTERNOON,
    "2024-04-25 17:04+02:00|2024-04-25T00:00:00.000Z": AFTERNOON,
    "2024-04-25 15:04:00.000|2024-04-25 00:00:00.0": AFTERNOON,
    "9:30|11:59:01.5 pm": [time(9, 30), time(23, 59, 1, 500_000)],
}


@pytest.mark.parametrize("cells", TYPED)
def test_a_column_gets_its_type(cells):
    found = column(cells)
    assert found == TYPED[cells]
    assert type(found[0]) is type(TYPED[cells][0])


def test_what_is_stated_holds():
    assert column("03/04/2024", day_first=True) == APRIL[:1]
    assert column("03/04/2024", types={"A": "%m/%d/%Y"}) == MARCH[:1]
    assert column("1,234", decimal=".") == [1234]
    assert column("1|2", types={"a": "text"}) == ["1", "2"]
    assert column("yes|N", types={"a": "boolean"}) == [True, False]
    assert column("007|2", types={"a": pl.UInt8}) == [7, 2]
    assert column("-999|2", missing=["-999"]) == [None, 2]
    assert rows(saved("a:b\nc:d"), separator=":", header=False) == [("a", "b"), ("c", "d")]
    assert rows(saved('x,"y\n\nn,2020\nž,1'.encode("cp1250")), **STATED) == [("ž", 1)]


STATED = {"skip": 2, "header": True, "encoding": "cp1250"}


@pytest.mark.parametrize(
    ("cells", "types", "message"),
    [
        ("01/01/2024|03/04/2024", {}, "line 3, column 'a'.* could be 2024-04-03 or 2024-03-04"),
        ("24-03-04", {}, "could be 2004-03-24 or 2024-03-04"),
        ("2024-02-28|2024-02-30", {}, "line 3, column 'a': '2024-02-30' is not a date"),
        ("25/04/2024|26/04/2024|04/27/2024", {}, "line 4.* is not a date"),
        ("1|2|3..5", {}, "line 4, column 'a': '3..5' is not a number"),
        ("$1|$2|€3", {}, "line 4, column 'a': '€3' is not"),
        ("1|2.5", {"a": "integer"}, "line 3.*'2.5' is not a whole number"),
        ("1|300", {"a": pl.UInt8}, "line 3.*'300' .*UInt8"),
        ("2024-01-02 03:04", {"a": "date"}, "has a time of day"),
        ("1", {"b": "text"}, "has no column 'b'"),
    ],
)
def test_a_bad_cell_is_named(cells, types, message):
    with pytest.raises(DataError, match=message):
        column(cells, types=types)


@pytest.mark.parametrize(
    "options",
    [{"types": {"a": "flaot"}}, {"separator": "::"}, {"skip": -1}, {"encoding": "utf-9"}],
    ids=str,
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(ConfigError):
        column("1", **options)


def long_file(last="9,z", *, first="0,z"):
    middle = [f'{n},"a\nb"' if n % 50 == 7 else "" if n == 300 else f"{n},x^" for n in range(600)]
    return "\n".join(["n,t", first, *middle, last, ""])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
def test_blocks_change_neither_rows_nor_lines(encoding, end):
    content = long_file('9, "é" ')
    chunks = list(open_table(saved(content.replace("\n", end).encode(encoding))).chunks())
    middle = [(n, "a\nb" if n % 50 == 7 else "x^") for n in range(600) if n != 300]
    assert len(chunks) > 4
    assert pl.concat(chunk.frame for chunk in chunks).rows() == [(0, "z"), *middle, (9, "é")]
    starts = [n for n, line in enumerate(content.split("\n"), 1) if line[:1].isdigit()]
    assert np.concatenate([chunk.lines for chunk in chunks]).tolist() == starts


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("x,z", ", column 'n': 'x' is not"),
        ("2.5,z", ", column 'n': '2.5' .* State the column's type as number"),
        ("1,2,z", ", column 3: 'z' is outside"),
        ('1,"z', ": a quote is not closed"),
    ],
)
def test_a_fault_far_down_is_named_when_it_is_reached(last, message):
    table = read_table(saved(long_file(last)))
    assert table.head(2).collect().height == 2
    with pytest.raises(DataError, match=f"t.csv, line 615{message}"):
        table.select("n").collect()


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("rest", ["", "1,2\n"], ids=["alone", "beside a short row"])
def test_a_long_row_is_named_whatever_columns_are_read(rest):
    table = read_table(saved("a,b,c\n" + "1,2,3\n" * 500 + f"1,5,2,3\n{rest}"))
    with pytest.raises(DataError, match="line 502, column 4"):
        table.select("b").collect()


@pytest.mark.usefixtures("small_blocks")
def test_text_far_down_is_tidied_as_at_the_top():
    block = '1, a \n2,""\n3,e\N{COMBINING ACUTE ACCENT}\n'
    assert rows(saved("n,t\n" + block * 99)) == [(1, "a"), (2, None), (3, "é")] * 99


@pytest.mark.usefixtures("small_blocks")
def test_a_cell_far_down_settles_its_column():
    content = "day,price,late\n" + '03/04/2024,"1,234",\n' * 200 + '04/25/2024,"1,5",7\n'
    assert rows(saved(content))[0] == (MARCH[0], 1.234, None)
    assert read_table("t.csv").collect_schema()["late"] == pl.Int64
    assert open_table(saved(long_file("2.5,z")), integers=False).lazy().collect()[-1, "n"] == 2.5


@pytest.mark.usefixtures("small_blocks")
def test_a_query_is_that_of_polars():
    saved("a,b\n" + "".join(f"{n},{n % 7}\n" for n in range(500)))
    for query in [
        lambda frame: frame.filter(pl.col("b") == 3).select("a").head(40),
        lambda frame: frame.head(300).filter(pl.col("b") == 3),
        lambda frame: frame.select(pl.len()),
    ]:
        assert query(read_table("t.csv")).collect().equals(query(pl.scan_csv("t.csv")).collect())


def test_what_is_left_out_is_logged(caplog):
    read_table(saved("Parts\na,b\n1,2\n"))
    assert caplog.messages == ["Skipped line 1 of t.csv, above the table."]


def test_a_pipe_is_read():
    os.mkfifo("pipe")
    threading.Thread(target=saved, args=("a,b\n1,2\n", "pipe")).start()
    assert rows("pipe") == [(1, 2)]


FRAME = pl.DataFrame({"n": [1, None], "x": [0.5, 2.0], "t": ['a,"b', "é"], "d": APRIL})


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "jsonl.gz", "parquet", "arrow"])
def test_a_written_table_reads_back_by_its_content(suffix):
    write_table(FRAME, f"t.{suffix}")
    assert read_table(Path(f"t.{suffix}").rename("t")).collect().equals(FRAME)
    assert pl.concat(chunk.frame for chunk in open_table("t").chunks()).equals(FRAME)
    assert rows("t", types={"n": "text"})[0][0] == "1"


def test_text_stays_text_in_a_spreadsheet():
    write_table(pl.DataFrame({"=a": ["=1+1", " @x", "-1", "+b"], "n": [-1, 2, 3, 4]}), "t.csv")
    assert Path("t.csv").read_text() == "'=a,n\n'=1+1,-1\n' @x,2\n-1,3\n'+b,4\n"


@pytest.mark.usefixtures("small_blocks")
def test_a_failed_write_keeps_the_old_file():
    with pytest.raises(DataError, match="line 615"):
        write_table(saved(long_file("x,z")), saved("old", "t.parquet"))
    assert Path("t.parquet").read_text() == "old"


def test_frames():
    pd = pytest.importorskip("pandas")
    days = pd.to_datetime(["2024-04-25 15:04", None]).as_unit("s")
    frame = pd.DataFrame({"x": [1.5, np.nan], 0: pd.Categorical(["a", None]), "d": days})
    assert rows(frame) == [(1.5, "a", AFTERNOON[0]), (None, None, None)]
    assert rows([pl.DataFrame({"x": [1]}), pl.LazyFrame({"X": [np.nan]})]) == [(1,), (None,)]
    with pytest.raises(DataError, match=r"row 2, column 'x': '2\.5' is not a whole number"):
        rows(pl.DataFrame({"x": [1, 2.5]}, strict=False), types={"x": "integer"})
    with pytest.raises(ConfigError, match="`separator` does not apply to a frame"):
        read_table(frame, separator=";")


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"a": 1', "line 202 is not JSON"),
        ('{"a": 1, "b": 2}', "line 202: no record near the top has the key 'b'"),
        ('{"a": "x"}', "line 202, column 'a': 'x' is not"),
        ("[1]", "line 202: expected keys with values"),
        pytest.param('{"a":' + "[" * 99_999 + "]" * 99_999 + "}", "nested", id="deep"),
    ],
)
def test_a_bad_json_line_is_named(last, message):
    with pytest.raises(DataError, match=message):
        rows(saved('{"a": 1}\n' * 200 + f"\n{last}", "t.jsonl"))


def test_lists_of_records():
    records = [{"a": 1, "c": {"x": "p"}}, {"a": 2}]
    xml = '<all><row a="1"><c><x>p</x></c></row><row a="2"/></all>'
    assert rows(saved(json.dumps(records), "t.json")) == [(1, "p"), (2, None)]
    assert rows(saved(xml, "t.xml")) == [(1, "p"), (2, None)]


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_records_by_index(suffix, monkeypatch):
    monkeypatch.setattr("samediff.data.tables.records.GROUP", 8)
    monkeypatch.setattr("samediff.data.tables.writing.GROUP", 8)
    for part, numbers in enumerate([range(30), range(30, 50)]):
        write_table(pl.DataFrame({"n": numbers}), f"{part}.{suffix}")
    records = Records(f"*.{suffix}")
    assert (len(records), records[31], records[np.int64(-1)]) == (50, {"n": 31}, {"n": 49})
    assert records[[40, 3, 29, 3, 30]]["n"].to_list() == [40, 3, 29, 3, 30]
    assert records[45:20:-10]["n"].to_list() == [45, 35, 25]
    assert [row["n"] for row in records] == list(range(50))
    with pytest.raises(IndexError, match="no record 50"):
        records[50]
    with pytest.raises(DataError, match="neither Parquet nor Arrow"):
        Records(saved("a\n1\n"))
    with pytest.raises(DataError, match="cannot be read"):
        Records(saved(Path(f"0.{suffix}").read_bytes()[:-20], "cut"))


def test_records_match_columns_by_name_and_type():
    write_table(pl.DataFrame({"a": [1], "^b$": [2]}), "0.parquet")
    write_table(pl.DataFrame({"^B$": [3.5], "A": [4]}), "1.parquet")
    assert Records("*.parquet")[:].rows() == [(1, 2), (4, 3.5)]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_name_is_no_pattern(suffix):
    write_table(saved("*,^a$,^b$,a\n1,3-Apr-24,x,2\nn/a,25-Apr-24,y,3\n", "first"), f"t.{suffix}")
    assert rows(f"t.{suffix}", missing=["y"]) == [(1, APRIL[0], "x", 2), (None, APRIL[1], None, 3)]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("last", ["1,y\r2\n", "1,y\0\n"], ids=["cr", "nul"])
def test_control_characters_mean_the_same_far_down(last):
    top = rows(saved(f"a,b\n1,x\n{last}"))
    assert top[1] == (1, "y")
    assert rows(saved("a,b\n" + "1,x\n" * 500 + last))[499:] == top


PARIS = ZoneInfo("Europe/Paris")
IN_PARIS = pl.Datetime("us", "Europe/Paris")


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (
            ["12345678901234567.89", "$1,000.10"],
            pl.Decimal(30, 2),
            [Decimal("12345678901234567.89"), Decimal("1000.1")],
        ),
        (
            ["2024-01-01 12:00", "2024-01-01 11:00Z"],
            IN_PARIS,
            [datetime(2024, 1, 1, 12, tzinfo=PARIS)] * 2,
        ),
        ([datetime(2024, 1, 1, 12)], IN_PARIS, [datetime(2024, 1, 1, 11, tzinfo=UTC)]),
        ([datetime(2024, 4, 3, tzinfo=PARIS)], "date", APRIL[:1]),
        ([20240403], "%Y%m%d", APRIL[:1]),
        ([date(1970, 2, 1)], "number", [31]),
        (["01/02/0001"], "%d/%m/%Y", [date(1, 2, 1)]),
        (["2024-04-25 15:04:00"], "%F %X", AFTERNOON[:1]),
        (["2024-04-25 15:04"], "%F %-H:%M", AFTERNOON[:1]),
        (pl.Series(["1,5", "n/a"], dtype=pl.Categorical), "number", [1.5, None]),
        (pl.Series(["03/04/2024"], dtype=pl.Categorical), "%d/%m/%Y", APRIL[:1]),
        ([Decimal(1), Decimal(0)], "boolean", [True, False]),
    ],
)
def test_a_stated_type_keeps_the_value(cells, kind, expected):
    assert rows(pl.DataFrame({"a": cells}), types={"a": kind}) == [(x,) for x in expected]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([Decimal("1.5")], "integer"),
        ([Decimal("1.5")], "boolean"),
        (["1.5"], pl.Decimal),
        (["$12,345,678,901,234,567.89"], pl.Decimal(30, 2)),
        (["1e300"], pl.Float32),
        ([True], "date"),
        (["01/02/24"], "%d/%m/%Y"),
        (["2024-03-31 02:30"], IN_PARIS),
        ([[1.5]], pl.List(pl.Int64)),
        ([["x"]], pl.List(pl.Int64)),
    ],
)
def test_a_cast_that_would_change_a_value_is_refused(cells, kind):
    with pytest.raises(DataError, match="row 1, column 'a'"):
        rows(pl.DataFrame({"a": cells}), types={"a": kind})


def test_dates_and_numbers_make_no_column():
    with pytest.raises(DataError, match="disagree on column 'a'"):
        rows([pl.DataFrame({"a": APRIL}), pl.DataFrame({"a": [5]})])


def test_missing_values_in_typed_columns():
    columns = {
        "kind": pl.Series(["NA", "x"], dtype=pl.Categorical),
        "day": APRIL,
        "price": [Decimal("-9.0"), Decimal("1.0")],
    }
    found = rows(pl.DataFrame(columns), missing=["NA", "2024-04-03", "-9", "1.04"])
    assert found == [(None, None, None), ("x", APRIL[1], 1)]
    assert rows(pl.DataFrame({"a": pl.Series([np.nan], dtype=pl.Float16)})) == [(None,)]


def test_pythons_values_are_not_reinterpreted():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": [APRIL[0], 3], "b": [2**200, 1], "c": [Decimal("NaN"), 1]})
    assert rows(frame) == [("2024-04-03", str(2**200), None), ("3", "1", 1)]


@pytest.mark.usefixtures("small_blocks")
def test_json_loses_no_value():
    assert rows(saved('{"a": []}\n' * 200 + '{"a": [1.5]}', "t.jsonl"))[-1] == ([1.5],)
    assert rows(saved(json.dumps([{"a": 10**42}]), "t.json")) == [(str(10**42),)]
    with pytest.raises(DataError, match=r"line \d+, column 'a': '\[1\.5\]' is not"):
        rows(saved('{"a": [1]}\n' * 200 + '{"a": [1.5]}', "t.jsonl"))
    for name in ("t.json", "t.jsonl"):
        with pytest.raises(DataError, match=r"'a\.b' is both a key and a nested key"):
            rows(saved('{"a.b": 1, "a": {"b": 2}}', name), format=name[2:])
    for cell in (np.inf, [{"x": -np.inf}], b"x"):
        with pytest.raises(DataError, match=r"JSON cannot hold .* in column 'a'"):
            write_table(pl.DataFrame({"a": [cell]}), "t.jsonl")


def test_datavecs_delimited_files(fixtures):
    folder = fixtures / "datavec"
    iris = np.loadtxt(folder / "iris.dat", delimiter=",").tolist()
    assert [list(row) for row in rows(folder / "iris.dat")] == iris
    tabbed = folder / "iris_tab_delim.txt"
    assert [list(row) for row in rows(tabbed)] == np.loadtxt(tabbed).tolist()
    assert rows(folder / "tabbed.txt", header=False) == [("tabbed", "sequence")]
    assert rows(folder / "issue414.csv")[1] == (17, 0, 0, datetime(2016, 3, 27), 1, 95, 1, 0)
    steps = [(n, n + 1, n + 2) for start in (0, 100, 200) for n in range(start, start + 40, 10)]
    assert rows(folder / "csvsequence_*.txt") == steps
    assert rows(folder / "csvsequence test.txt") == steps[4:8]
    with pytest.raises(DataError, match=r"holder\.csv is empty"):
        read_table(folder / "testDir")


@pytest.mark.parametrize("kind", ["json", "xml", "yaml"])
def test_datavecs_documents(fixtures, kind):
    pytest.importorskip(kind)
    table = read_table(fixtures / "datavec" / kind / "*_[012].txt").select("a", "b", "c.x")
    assert table.collect().rows() == [
        ("aValue0", "bValue0", "cxValue0"),
        ("aValue1", None, "cxValue1"),
        ("aValue2", "bValue2", None),
    ]


def test_datavecs_lines(fixtures):
    folder = fixtures / "datavec"
    path = folder / "json/json_test_3.txt"
    lines = path.read_text().splitlines()
    assert rows(path) == [tuple(json.loads(line).values()) for line in lines]
    assert len(rows(folder / "JacksonLineSequenceRecordReaderTest")) == 4
    pattern = r"(?P<time>\S+ \S+) (?P<n>\d+) (?P<level>[A-Z]+) (?P<message>.*)"
    first = (datetime(2016, 1, 1, 23, 59, 59, 1000), 1, "DEBUG", "First entry message!")
    assert rows(folder / "logtestdata", pattern=pattern, skip=1)[0] == first
    with pytest.raises(DataError, match=r"line 1: .* does not fit the pattern"):
        read_table(folder / "logtestdata", pattern=pattern)
