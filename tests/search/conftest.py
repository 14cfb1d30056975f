from functools import partial

import pytest

from samediff import search
from tests.cli.conftest import run as command  # noqa: F401
from tests.search.toy import DATA, recorded


@pytest.fixture(autouse=True, scope="session")
def optuna():
    return pytest.importorskip("optuna")


@pytest.fixture
def study(tmp_path):
    return tmp_path / "search.db"


@pytest.fixture
def run(study):
    """Search a space of `toy` networks for the lowest of the scores that it gives them."""
    settings = {"epochs": 1, "metric": recorded, "maximize": False, "study": study}
    return partial(search.run, training=DATA, validation=DATA, **settings)


@pytest.fixture
def stored(optuna, study):
    """The trials, as any program reads them through Optuna."""
    return lambda: optuna.load_study(study_name=None, storage=f"sqlite:///{study}").trials
