"""The study's file."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from samediff.errors import ConfigError, FileError, FormatError, UnsupportedError
from tests.search.toy import DATA, line, recorded, toy

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def sample(study):
    """A study of format version 1, whose trials had x = 0.5 and x = 0.25, and one failed."""
    with closing(sqlite3.connect(study)) as database:
        database.executescript((SAMPLES / "version-1.sql").read_text())
    (folder := study.with_name("search.db.models")).mkdir()
    return Path(shutil.copy(SAMPLES / "version-1.samediff", folder / "trial-1.samediff"))


def test_a_study_of_version_1_resumes(run, sample):
    result = run(lambda pick: toy(1 + pick.number("x", 0, 1)), trials=4)
    assert result.best_values == {"x": 0.25}
    assert recorded(result.best_model, None) == 0.25
    assert "Trials: 3 complete, 1 failed" in str(result)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"maximize": True}, "the lowest recorded, but this is for the highest recorded"),
        ({"metric": "mae"}, "the lowest recorded, but this is for the lowest mae"),
        ({"validation": DATA[:1]}, "on other examples"),
        ({"space": lambda pick: pick.choice("x", [1, 2])}, "Give it a new name"),
    ],
)
def test_a_study_takes_no_trials_of_another_search(run, sample, stored, settings, message):
    before = stored()
    with pytest.raises(ConfigError, match=message):
        run(**{"space": line, "trials": 4} | settings)
    assert stored()[:3] == before
    assert sample.exists()


def test_a_missing_model_is_named(run, sample):
    sample.unlink()
    with pytest.raises(FileError, match=r"trial-1\.samediff, but is missing"):
        run(line, trials=4)


def test_a_later_version_is_refused(run, sample, plain_study, study):
    plain = plain_study(study)
    plain.set_user_attr("samediff_format", 2)
    with pytest.raises(UnsupportedError, match="format version 2"):
        run(line, trials=4)


def test_other_files_are_left_as_they_are(run, tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n" * 50)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE orders (id)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in before:
        with pytest.raises(FormatError, match="not a study"):
            run(line, trials=1, study=path)
    for path in (tmp_path, tmp_path / "absent" / "search.db"):
        with pytest.raises(FileError, match=tmp_path.name):
            run(line, trials=1, study=path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_damaged_study_is_named(run, sample, study):
    whole = study.read_bytes()
    study.write_bytes(whole[: len(whole) // 2])
    with pytest.raises((FormatError, FileError), match=r"search\.db"):
        run(line, trials=4)


def test_a_path_is_not_read_as_a_url(run, tmp_path):
    run(line, trials=1, study=(path := tmp_path / "é {x} 100%20#1?.db"))
    assert path.stat().st_size


def test_another_storage_holds_the_study(run, optuna, study, tmp_path):
    def journal():
        backend = optuna.storages.journal.JournalFileBackend(str(tmp_path / "journal.log"))
        return optuna.storages.JournalStorage(backend)

    for trials in (1, 2):
        result = run(line, trials=trials, storage=journal())
    plain = optuna.load_study(study_name="search", storage=journal())
    assert (len(plain.trials), plain.best_params) == (2, result.best_values)
    assert not study.exists()
