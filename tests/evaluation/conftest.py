import pytest


@pytest.fixture
def metrics():
    return pytest.importorskip("sklearn.metrics")
