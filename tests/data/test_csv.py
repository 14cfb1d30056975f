import bz2
import gzip
from pathlib import Path

import numpy as np
import pytest

from samediff.data import read_table
from samediff.data.tables import open_table
from samediff.errors import DataError

CLEAN = "width,height,kind\n1.5,20,bolt\n-2.25,3000,écrou\n4,0.5,bolt\n"
SEMICOLONS = CLEAN.replace(",", ";")
ROWS = CLEAN.partition("\n")[2]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, **options):
    Path("t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return open_table("t.csv", **options)


def rows(table):
    return table.lazy().collect().rows()


def assert_clean(table):
    assert rows(table) == [(1.5, 20, "bolt"), (-2.25, 3000, "écrou"), (4, 0.5, "bolt")]


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "  " + CLEAN.replace(",", "   "),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped, decimal commas": SEMICOLONS.replace(".", ",").replace("3000", "3.000"),
    "grouped by spaces": CLEAN.replace("3000", "3\N{NARROW NO-BREAK SPACE}000"),
    "grouped, decimal points": CLEAN.replace("3000", '"3,000"'),
    "quoted decimal commas": 'width,height,kind\n"1,5",20,bolt\n"-2,25",3000,écrou\n4,",5",bolt',
    "exponents and signs": CLEAN.replace("3000", "+3E3").replace("-", "\N{MINUS SIGN}"),
    "header spelling": CLEAN.replace("width,height", " WIDTH ,Height"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n  \n"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "title": "Parts, as measured\n\n" + CLEAN,
    "padded titles": "Parts;;\nExported;2024;\n;;\n" + SEMICOLONS,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace("bolt", ' "bolt" '),
    "row labels": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "separate accents": CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"]},
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("form", SAME)
def test_an_ordinary_file_reads_like_the_clean_one(form):
    table = read(SAME[form])
    assert [table.column(name) for name in ("width", "height", "kind")] == table.names
    assert_clean(table)


@pytest.mark.parametrize(
    "content", [ROWS, "Parts\n" + ROWS, ROWS.replace(",", ";").replace(".", ",")]
)
def test_without_a_header_the_first_row_is_data(content):
    table = read(content)
    assert not table.has_header
    assert table.column("3") == "column_3"
    assert_clean(table)


def test_what_is_left_out_is_reported():
    assert read(CLEAN).notes == []
    assert "lines 1 to 2" in read(SAME["padded titles"]).notes[0]
    assert "first column" in read(SAME["row labels"]).notes[0]


def test_a_header_of_numbers():
    assert read("0,1,2,kind\n0.5,1,2,bolt\n").names == ["0", "1", "2", "kind"]
    assert not read("0,1,2\n3,4,5\n").has_header
    assert not read("True,False,bolt\nTrue,True,nut\n").has_header
    assert read("e1,e2\n3,4\n").names == ["e1", "e2"]
    assert read("400,410,kind\n1,2,bolt\n", expected=["Kind"]).names == ["400", "410", "kind"]


def test_a_quoted_comma_stays_in_its_field():
    assert rows(read('12,"bolt, zinc",0.25')) == [(12, "bolt, zinc", 0.25)]


def test_one_column_and_truth_values():
    assert rows(read("on\nTRUE\nfalse\n2\n")) == [(1,), (0,), (2,)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n3,n/a\n", "t.csv, line 4, column 'b': 'n/a' is not a number"),
        ('a,b,c\n1,2,"x\ny"\n,4,z\n', "line 4, column 'a': the cell is empty"),
        ("a,b\n1,2\n3\n", "line 3, column 'b': the cell is empty"),
        ("a,b\n1,2\n3,NaN\n", "line 3, column 'b': 'NaN'"),
        ("a,b\n1,2\n3,-inf\n", "line 3, column 'b': '-inf'"),
        ("a,b\n1,2\n3,1e40\n", "line 3, column 'b': '1e40' is too large"),
        ("a,b\n1,x\n3,y\n", "line 2, column 'b'.* nor is the rest"),
        ("a,b\ncm,kg\n3,4\n", "line 2, column 'a'.* units"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3, column 3: '5' is outside"),
        ("a\nbolt\nnut, zinc\npin\nnail\n", "line 3, column 2: 'zinc' is outside"),
        ("1,2\n3,4,5\n6,7\n", "line 2, column 3: '5' is outside"),
        ("1,,3\n4,5,6\n7,8,9\n", "line 1, column 2: the cell is empty"),
        ("?,2,3\n4,5,6\n", "line 1, column 1: '\\?'"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quote is not closed"),
        ('a,b,c\n1,2,5" bolt\n3,4,6" bolt\n', "line 2: a quote"),
        ("a;b\n1;2\n1,234;5\n", "line 3, column 'a': '1,234' could be 1234 or"),
        ("a;b\n1;2\n1.234;5\n", "'1.234' could be 1234 or"),
        ("a;b\n1,5;2,5\n3.5;4\n", "line 3, column 'a': '3.5' .* decimal comma"),
        ("a,b\n", "no rows"),
        (" \n,,\n", "is empty"),
        ("", "is empty"),
        pytest.param(bz2.compress(b"a,b\n1,2\n"), "neither text nor", id="bzip2"),
        pytest.param(gzip.compress(b"a,b\n1,2\n")[:-9], "cut short", id="cut gzip"),
    ],
)
def test_a_fault_is_named_by_its_place(content, message):
    with pytest.raises(DataError, match=message):
        [chunk.numbers(chunk.frame.columns[:2]) for chunk in read(content).chunks()]


def test_columns_by_name():
    table = read("x,X,Sepal Length,a,a\n1,2,3,4,5\n")
    found = [table.find(name) for name in ("x", "X", "sepal_length", "b")]
    assert found == ["x", "X", "Sepal Length", None]
    with pytest.raises(DataError, match="2 columns that 'a' could mean"):
        table.find("a")
    with pytest.raises(DataError, match="Did you mean 'width'"):
        read(CLEAN).column("widht")
    with pytest.raises(DataError, match="no header, so give a number from 1 to 3"):
        read(ROWS).column("kind")


def test_a_last_row_of_totals_is_kept_with_a_remark(tmp_path, caplog):
    (path := tmp_path / "t.csv").write_text("item,n\nnut,1\nbolt,2\nTotal,3\n")
    assert read_table(path).collect()["n"].to_list() == [1, 2, 3]
    assert "line 4, starts with 'Total'" in caplog.text


def test_the_fences_of_markdown_are_no_rows(tmp_path):
    (path := tmp_path / "t.csv").write_text("```csv\nitem,n\nnut,1\nbolt,2\n```\n")
    assert read_table(path).collect().rows() == [("nut", 1), ("bolt", 2)]


def test_an_npy_file_is_named_as_one(tmp_path):
    np.save(path := tmp_path / "x.npy", np.ones((2, 2)))
    with pytest.raises(DataError, match="read_npy"):
        read_table(path)
