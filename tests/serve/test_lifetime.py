"""Starting, reloading and stopping, in Python and as the command."""

import re
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import samediff
from samediff import ConfigError, FormatError, NumericalError, SameDiff, UnsupportedError, cli
from samediff.data import TableEncoder
from samediff.serve import ModelServer
from tests.serve.tools import Client, held, iris_network, serving, times, wait_until


@pytest.fixture
def path(tmp_path):
    times(2).save(path := tmp_path / "model.samediff")
    return path


def test_a_changed_file_is_loaded_and_no_request_is_dropped(path):
    def ask_until_changed(number):
        while (found := client.values([number])) != [3 * number]:
            assert found == [2 * number]
            assert not gave_up.wait(0.02)

    gave_up = threading.Event()
    with serving(path, max_batch=2) as client, ThreadPoolExecutor() as pool:
        askers = [pool.submit(ask_until_changed, number) for number in (1, 2, 3)]
        try:
            times(3).save(path)
            for asker in askers:
                asker.result(120)
        finally:
            gave_up.set()
        path.write_bytes(path.read_bytes()[:300])
        wait_until(lambda: client.metric("samediff_reloads_total", result="failed") == 1)
        assert client.values([1]) == [3]
        times(4).save(path)
        wait_until(lambda: client.values([1]) == [4])


def test_a_request_keeps_the_model_that_took_it_and_the_old_one_is_freed(path):
    with serving(path, max_batch=1, watch=False) as client, ThreadPoolExecutor() as pool:
        times(3).save(path)
        old = weakref.ref(client.server._service.model)
        with held(client, pool, [1]) as first:
            client.server.reload()
            second = pool.submit(client.values, [1])
        assert (first.result().json["predictions"], second.result()) == ([{"value": 2}], [3])
        client.server.reload()
        assert old() is None


@pytest.mark.filterwarnings("ignore:The format of", "ignore:.* is not used, since")
def test_a_broken_model_leaves_the_old_one_serving(tmp_path):
    path = tmp_path / "model.zip"
    times(2).save(path)
    diverged = SameDiff()
    (diverged.placeholder("x", (None, 1)) * diverged.var("w", [np.nan])).rename("y")
    diverged.save(tmp_path / "diverged.samediff")
    with serving(path, max_batch=1, watch=False) as client:

        def refused(error, message):
            with pytest.raises(error, match=message):
                client.server.reload()
            assert client.values([1]) == [2]

        (tmp_path / "diverged.samediff").replace(path)
        refused(NumericalError, "'w' holds NaN")
        samediff.save(np.ones(3), tmp_path / "array.bin")
        (tmp_path / "array.bin").replace(path)
        refused(UnsupportedError, "holds a ndarray")
        path.unlink()
        refused(FileNotFoundError, "model.zip")
        net = iris_network()
        net.preprocessing = TableEncoder.fit({"x": [*"abcd"] * 3})
        net.save(path)
        times(5).save(path)
        refused(FormatError, "was not written for")


def test_it_is_live_before_it_is_ready(path, monkeypatch):
    server = ModelServer(path, port=0, max_batch=1)
    client, load, statuses = Client(server.url), server._load, []

    def ask_and_load():
        statuses.extend(client.ask(route).status for route in ("/health", "/ready"))
        statuses.append(client.ask("/predict", [1]).status)
        load()

    monkeypatch.setattr(server, "_load", ask_and_load)
    with server:
        assert [*statuses, client.ask("/ready").status] == [200, 503, 503, 200]


def test_only_probes_need_no_token(path):
    with serving(path, max_batch=1, token="secret") as client:
        assert client.address.startswith("127.0.0.1:")
        for route in ("/health", "/ready", "/v2/health/live", "/v2/health/ready"):
            assert client.ask(route).status == 200
        for route in ("/metrics", "/docs", "/openapi.json", "/v2/models/model"):
            assert client.ask(route).status == 401
        assert client.ask("/predict", [1]).status == 401
        assert client.predict([1], {"Authorization": "Bearer secret"}) == [{"value": 2}]


def test_stopping_answers_the_requests_that_wait(path):
    with serving(path, max_batch=1) as client, ThreadPoolExecutor() as pool:
        with held(client, pool, [1]) as first:
            second = pool.submit(client.values, [2])
            wait_until(lambda: client.metric("samediff_queue") == 2)
            stopped = pool.submit(client.server.stop)
            wait_until(lambda: client.server._web._socket.fileno() == -1)
        assert (first.result().status, second.result(), stopped.result()) == (200, [4], None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_batch": 0}, "`max_batch`"),
        ({"max_body": 1.5}, "`max_body`"),
        ({"name": "a/b"}, "without a slash"),
        ({"allowed_hosts": "proxy"}, "a list of names"),
        ({"outputs": ["0"]}, "only for a graph"),
        ({"weights": "w.h5"}, "`weights`"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(ConfigError, match=message):
        ModelServer(times(2), port=0, **settings)


def test_the_command_fails_on_a_file_that_is_no_model(tmp_path, capsys):
    (path := tmp_path / "model.zip").write_text("hello")
    assert cli.main(["serve", str(path), "--port", "0"]) == 1
    assert capsys.readouterr().err.startswith(f"Error: {path}")


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_the_command_serves_until_sigterm(path):
    command = [sys.executable, "-m", "samediff", "serve", path, "--port", "0", "--max-batch", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = (re.match(r"Serving model at (\S+),", line) for line in process.stderr)
            assert Client(next(filter(None, said))[1]).values([21]) == [42]
            process.send_signal(signal.SIGTERM)
            assert (process.wait(120), process.stderr.read()) == (0, "")
        finally:
            process.kill()
