"""A real standalone cluster on loopback: a master, two workers and a driver."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import samediff
from tests.spark.parts import JVM, noisy

pytestmark = pytest.mark.exhaustive

HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def test_killing_an_executor_in_a_round_changes_nothing(tmp_path):
    psutil, pyspark = pytest.importorskip("psutil"), pytest.importorskip("pyspark")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        pytest.skip("needs Java 17")
    home, port = Path(pyspark.__file__).parent, free_port()
    url = f"spark://{HOST}:{port}"
    env = os.environ | {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": HOST,
        "SPARK_DAEMON_JAVA_OPTS": f"{JVM} -Dspark.master.rest.enabled=false",
    }

    def start(name, *command):
        with (tmp_path / f"{name}.log").open("w") as log:
            root = Path(__file__).parents[2]
            process = psutil.Popen(command, env=env, cwd=root, stdout=log, stderr=subprocess.STDOUT)
        started.callback(end, process)
        return process

    def end(process):
        with suppress(psutil.NoSuchProcess):
            for each in (*process.children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()

    def daemon(name, kind, *options):
        command = home / "bin/spark-class", f"org.apache.spark.deploy.{kind}"
        return start(name, *command, "--host", HOST, "--webui-port", "0", *options)

    def wait_for(condition, process, name):
        deadline = time.monotonic() + 900
        while not condition():
            log = tmp_path / f"{name}.log"
            assert process.poll() is None, log.read_text()[-4000:]
            assert time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.2)

    with ExitStack() as started:
        master = daemon("master", "master.Master", "--port", str(port))
        wait_for(lambda: "ALIVE" in (tmp_path / "master.log").read_text(), master, "master")
        sizes = "--cores", "1", "--memory", "1g"
        workers = [
            daemon(name, "worker.Worker", *sizes, "--work-dir", tmp_path / name, url)
            for name in ("first", "second")
        ]
        driver = start("driver", sys.executable, "-m", "tests.spark.driver", url, tmp_path)
        wait_for((tmp_path / "stalled").exists, driver, "driver")
        pid = int((tmp_path / "stalled").read_text())
        # The script that starts a worker may leave a zombie shell under it.
        executors = [x for worker in workers for x in worker.children() if x.name() == "java"]
        assert len(executors) == 2
        (victim,) = [x for x in executors if pid in [y.pid for y in x.children(recursive=True)]]
        for orphan in victim.children(recursive=True):
            started.callback(end, orphan)
        victim.kill()
        assert driver.wait(900) == 0, (tmp_path / "driver.log").read_text()[-4000:]

    assert "Lost executor" in (tmp_path / "driver.log").read_text()
    assert (tmp_path / "retried").exists()
    calm, killed = (samediff.load(tmp_path / f"{name}.samediff") for name in ("calm", "killed"))
    assert (calm.params() != noisy().params()).mean() > 0.9
    assert killed.iteration == calm.iteration
    assert_array_equal(killed.params(), calm.params())
    assert_array_equal(killed.updater_state(), calm.updater_state())
