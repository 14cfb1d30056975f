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
def plain_study(optuna):
    """Open a study as any program does through Optuna. With no pool, nothing is left to close."""
    from sqlalchemy import NullPool

    def load(path):
        storage = optuna.storages.RDBStorage(f"sqlite:///{path}", {"poolclass": NullPool})
        return optuna.load_study(study_name=None, storage=storage)

    return load


@pytest.fixture
def stored(plain_study, study):
    return lambda: plain_study(study).trials
