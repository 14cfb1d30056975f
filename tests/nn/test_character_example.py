import re
import runpy
import sys
from pathlib import Path

import pytest

import samediff

EXAMPLE = Path(__file__).parents[2] / "examples" / "character_lstm.py"
LINE = "the quick brown fox jumps over the lazy dog\n"


@pytest.mark.thorough
def test_the_example_learns_to_write(tmp_path, monkeypatch, capsys):
    (tmp_path / "text.txt").write_text(LINE * 50)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "text.txt", "--epochs", "8"])
    runpy.run_path(str(EXAMPLE))
    printed = capsys.readouterr().out
    first, last = map(float, re.findall(r"Score: (\S+) at first, (\S+) at last", printed)[0])
    assert last < first / 10
    assert "over the lazy dog" in printed.partition("After epoch 8")[2]
    net = samediff.load("characters.zip")
    assert (net.iteration, net.class_names) == (8 * 20, sorted({*LINE}))
