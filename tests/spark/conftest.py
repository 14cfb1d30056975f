import os
import shutil

import pytest

from tests.spark.parts import QUICK


@pytest.fixture(scope="module")
def spark():
    """One session for all. It runs a task at a time, so that few processes import JAX."""
    pytest.importorskip("pyspark")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        pytest.skip("needs Java 17")
    from samediff.spark import session

    started = session("local[1]", QUICK)
    yield started
    started.stop()
