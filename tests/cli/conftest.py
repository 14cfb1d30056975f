import csv
import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from samediff.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    def figure(self, name):
        """The number that follows `name` at the start of a line."""
        (line,) = (line for line in self.out.splitlines() if line.startswith(f"{name} "))
        return float(line.split()[1].replace(",", ""))


@pytest.fixture(scope="session")
def run():
    """Run the command in this process, and check its exit status."""

    def run(*arguments, status=0):
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            code = main([str(argument) for argument in arguments])
        out.seek(0)
        result = Result(code, out.read(), err.getvalue())
        assert result.status == status, result
        return result

    return run


@pytest.fixture
def write(tmp_path):
    """Write rows, or text, to a file and return its path."""

    def write(rows, name="data.csv"):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            file.write(rows) if isinstance(rows, str) else csv.writer(file).writerows(rows)
        return tmp_path / name

    return write
