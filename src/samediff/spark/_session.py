"""Starting Spark."""

import logging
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
    "spark.pyspark.python" in `config`, or else `PYSPARK_PYTHON`, names another Python for them.
    """
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise UnsupportedError(
            "Spark needs Java 17 or later, but there is no `java` on the PATH. Install a JDK, such "
            "as openjdk-17-jre-headless, or set JAVA_HOME."
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    config = dict(config or {})
    builder = SparkSession.builder.config(map=config)
    spark = (builder if master is None else builder.master(master)).getOrCreate()
    if (context := getattr(spark, "sparkContext", None)) is None:  # Spark Connect
        return spark
    if python := config.get("spark.pyspark.python"):  # Only spark-submit would read it.
        context.pythonExec = os.fspath(python)
    if master not in (None, context.master):
        logging.getLogger("samediff").warning(
            "`master` is %r, but a session is running on %r, and stays there. Stop it first.",
            master,
            context.master,
        )
    return spark
