"""Each of DataVec's transforms: its JSON, read here, gives the table that DataVec gives."""

import json
import random
import re

import polars as pl
import pytest

from samediff.data import TransformProcess
from samediff.formats.dl4j import datavec

NAMES = [
    "key",
    "i",
    "n",
    "x",
    "f",
    "t",
    "text",
    "words",
    "date",
    "place",
    "digits",
    "dirty",
    "flag",
]


def rows(unreadable="7"):
    """Times run across the start of summer time in New York."""
    draw = random.Random(0)
    times = draw.sample(range(1_615_680_000_000, 1_615_730_000_000, 1001), 24)
    return [
        [
            draw.choice("aabbc"),
            str(draw.choice([-5, -3, -1, 1, 2, 4, 7])),
            str(draw.choice([-8, 3, 11, 100, -27])),
            str({0: 0.0, 1: 1.0}.get(at, round(draw.uniform(-2.5, 3), 3))),
            str(draw.choice([-0.75, 0.25, 0.5, 2.0])),
            str(time),
            draw.choice(["", "a1 b2", "7up", "é9\tx", "-3"]),
            draw.choice(["", "red", "blue,red,blue", "green,blue"]),
            f"{draw.randint(1, 28):02}/{draw.randint(1, 12):02}/2020 at 1{at % 10}:30",
            f"{draw.uniform(-60, 60):.2f},{draw.uniform(-170, 170):.2f}",
            draw.choice(["12", "-7", "300"]),
            draw.choice(["", unreadable, "3", "4", "5", "12"]),
            draw.random() < 0.5,
        ]
        for at, time in enumerate(times)
    ]


def plain(cell):
    """A cell in a form that Java's text and our values share."""
    if isinstance(cell, list):
        return [*map(plain, cell)]
    if isinstance(cell, bool) or cell in (None, "", "NaN") or cell != cell:
        return json.dumps(cell) if isinstance(cell, bool) else ""
    try:
        return float(cell)
    except ValueError:
        return [*map(float, cell.split(","))] if re.fullmatch(r"[-.\d]+,[-.\d]+", cell) else cell


def flat(cells):
    return [x for cell in cells for x in (flat(cell) if isinstance(cell, list) else [cell])]


def sequences(process, table):
    frame = process.apply(table).with_columns(pl.col(pl.Datetime).dt.epoch("ms")).collect()
    parts = (
        frame.partition_by("sequence", include_key=False) if process.schema.sequence else [frame]
    )
    return [[[*row] for row in part.rows()] for part in parts]


def comparable(sequences):
    return flat([[len(rows), plain(rows)] for rows in sequences if rows])


def roughly(x):
    return x if isinstance(x, str) else pytest.approx(x, rel=1e-6, abs=1e-6)


def check(name, case):
    assert "threw" not in case, case
    process = datavec.read(json.loads(case["json"]))
    assert TransformProcess.from_json(process.to_json()) == process
    if name == "offset in place":  # DataVec's schema loses the column that its rows keep.
        case["names"].append("sequenceOffset(-1,words)")
    assert [*process.schema] == case["names"]
    table = pl.DataFrame(rows("n/a") if "nvalid" in name else rows(), schema=NAMES, orient="row")
    ours, theirs = comparable(sequences(process, table)), comparable(case["sequences"])
    assert theirs
    assert ours == [*map(roughly, theirs)]


@pytest.mark.thorough
def test_every_transform_gives_datavecs_table(dl4j):
    cases = dl4j.ask("Tables", rows=rows(), dirty=rows("n/a"))
    assert len(cases) == 100
    for name, case in cases.items():
        print(name)  # The last one printed is the one that failed.
        check(name, case)
