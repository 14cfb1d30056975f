import shutil
from pathlib import Path

import pytest

from samediff import ui
from tests.ui.parts import MARKUP


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.db"


@pytest.fixture
def sample(path):
    """A run database of the first version: 8 steps of a small convolutional network."""
    return shutil.copy(Path(__file__).with_name("samples") / "version-1.db", path)


@pytest.fixture
def server(tmp_path):
    """A server for the test's folder."""
    for module in ("fastapi", "plotly", "uvicorn"):
        pytest.importorskip(module)
    with ui.serve(tmp_path, port=0) as server:
        yield server


@pytest.fixture
def study(tmp_path):
    """A search that Optuna itself has stored. Trial 1 is pruned, and trial 2 fails."""
    optuna = pytest.importorskip("optuna")
    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path}/search.db")
    sampler = optuna.samplers.RandomSampler(0)
    study = optuna.create_study(
        storage=storage, study_name=MARKUP, direction="maximize", sampler=sampler
    )
    for number, value in enumerate([0.5, 0.99, None, 0.75, 0.25]):
        trial = study.ask()
        trial.suggest_float("rate", 1e-4, 1, log=True)
        trial.suggest_int("width", 2, 50)
        trial.suggest_categorical("kind", [MARKUP, "relu"])
        if value is None:
            trial.set_user_attr("error", MARKUP)
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            continue
        trial.report(float("nan"), 1)
        trial.report(value, 2)
        pruned = {"state": optuna.trial.TrialState.PRUNED}
        study.tell(trial, **(pruned if number == 1 else {"values": value}))
    yield study
    storage.remove_session()
    storage.engine.dispose()
