"""The guard and the server that the web applications share, over real connections."""

import asyncio
import http.client
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from samediff import ConfigError, UnsupportedError, web

pytest.importorskip("uvicorn")


async def hello(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"hello"})


def ask(server, path="/", method="GET", **headers):
    with closing(http.client.HTTPConnection(web.LOOPBACK, server.port)) as connection:
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        reply.text = reply.read().decode()
        return reply


@pytest.fixture(scope="module")
def guarded():
    with web.WebServer(hello, token="s&cret", open_paths=["/health"]) as server:
        yield server


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ("Bearer s&cret", 200),
        ("bearer s&cret", 200),
        ("Bearer s&cre", 401),
        ("Bearer é", 401),
        ("Basic s&cret", 401),
        ("", 401),
    ],
)
def test_a_program_sends_the_token_in_a_header(guarded, header, status):
    assert ask(guarded, Authorization=header).status == status
    assert ask(guarded, "/health", Authorization=header).status == 200


def test_a_browser_trades_the_token_for_a_cookie(guarded):
    reply = ask(guarded, guarded.link("/runs").removeprefix(guarded.url) + "&tab=2")
    assert (reply.status, reply.headers["location"]) == (303, "/runs?tab=2")
    cookie = reply.headers["set-cookie"].partition(";")[0]
    assert "cret" not in cookie
    assert ask(guarded, Cookie=f"other=1; {cookie}").text == "hello"
    assert ask(guarded, Cookie=cookie + "0").status == 401
    assert ask(guarded, "/?token=wrong").status == 401
    assert ask(guarded, "//x.test/?token=s%26cret").headers["location"] == "/x.test/"
    assert ask(guarded, method="POST", Cookie=cookie, Origin=guarded.url).status == 200
    assert ask(guarded, method="POST", Cookie=cookie, Origin="http://x.test").status == 403


def test_a_local_server_answers_only_to_its_own_names(monkeypatch):
    monkeypatch.delenv(web.TOKEN_VARIABLE, raising=False)
    with web.WebServer(hello, allowed_hosts=["Proxy.test"]) as server:
        for host in ("localhost", "localhost:1", "127.0.0.1:80", "[::1]:8", "proxy.test:443"):
            assert ask(server, Host=host).status == 200
        for host in ("x.test", "localhost.x.test", "127.0.0.1.x.test", "[", ""):
            assert ask(server, Host=host).status == 403


def test_the_token_may_come_from_the_environment(monkeypatch):
    monkeypatch.setenv(web.TOKEN_VARIABLE, "abc")
    with web.WebServer(hello) as server:
        assert (ask(server).status, ask(server, Authorization="Bearer abc").status) == (401, 200)
    monkeypatch.setenv(web.TOKEN_VARIABLE, "")
    with pytest.raises(ConfigError, match="not empty"):
        web.WebServer(hello)


def test_a_port_that_cannot_be_had_is_named(guarded):
    with pytest.raises(ConfigError, match=f"Port {guarded.port} of 127.0.0.1 is in use"):
        web.WebServer(hello, port=guarded.port)
    with pytest.raises(ConfigError, match="from 1 to 65535"):
        web.WebServer(hello, port=65536)


def test_stopping_answers_the_request_under_way():
    arrived = threading.Event()

    async def slow(scope, receive, send):
        if scope["type"] == "http":
            arrived.set()
            await asyncio.sleep(0.5)
            await hello(scope, receive, send)

    with ThreadPoolExecutor() as pool:
        with web.WebServer(slow, token="t") as server:
            reply = pool.submit(ask, server, Authorization="Bearer t")
            assert arrived.wait(60)
        assert reply.result().text == "hello"


def test_a_missing_extra_gives_the_install_command():
    with pytest.raises(UnsupportedError, match=r"needs no_such: pip install 'samediff\[ui\]'"):
        web.require("ui", "json", "no_such")
