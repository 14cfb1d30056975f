"""Starting Spark."""

import os
import shutil
import sys
from collections.abc import Mapping
from typing import Any

from pyspark.sql import SparkSession

from samediff.errors import UnsupportedError


def session(master: str | None = None, config: Mapping[str, Any] | None = None) -> SparkSession:
    """The running session, or a new one whose workers use this Python, and so find samediff.

    Without `master`, it is the one given to `spark-submit`, or else "local[*]".
    `PYSPARK_PYTHON`, if it is set, names the workers' Python.
    """
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise UnsupportedError(
            "Spark needs Java 17 or later, but there is no `java` on the PATH. Install a JDK, such "
            "as openjdk-17-jre-headless, or set JAVA_HOME."
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder.config(map=dict(config or {}))
    return (builder if master is None else builder.master(master)).getOrCreate()
