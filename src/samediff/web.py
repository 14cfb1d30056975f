"""What the web applications share: a port, a guard in front of it, and a server behind it.

This module imports no web library until a server is made, so that `require` can say what is absent.
"""

import errno
import hmac
import ipaddress
import json
import os
import re
import signal
import socket
import threading
from collections.abc import Awaitable, Callable, Collection, MutableMapping
from importlib.util import find_spec
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from samediff.config import is_whole
from samediff.errors import ConfigError, SameDiffError, UnsupportedError

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE = "SAMEDIFF_TOKEN"
GRACE_SECONDS = 30
"""How long the requests under way may take, once a server is told to stop."""


def require(extra: str, *modules: str) -> None:
    """Give the install command of `extra`, if one of its `modules` is absent."""
    if absent := [name for name in modules if find_spec(name) is None]:
        raise UnsupportedError(
            f"samediff {extra} needs {', '.join(absent)}: pip install 'samediff[{extra}]'."
        )


class WebServer:
    """An ASGI application on a port, which is held from now until `stop` or the end of `run`.

    Port 0 picks a free one. Without `token`, that of the environment is used, if there is one.
    `Guard` says what `open_paths` and `allowed_hosts` do.
    """

    def __init__(
        self,
        app: App,
        *,
        host: str = LOOPBACK,
        port: int = 0,
        token: str | None = None,
        open_paths: Collection[str] = (),
        allowed_hosts: Collection[str] = (),
    ) -> None:
        import uvicorn

        self.token = _checked_token(os.environ.get(TOKEN_VARIABLE) if token is None else token)
        self._socket = _listen(host, port)
        address, self.port = self._socket.getsockname()[:2]
        self.is_local = _is_loopback(address)
        name = LOOPBACK if ipaddress.ip_address(address).is_unspecified else host
        self.url = f"http://[{name}]:{self.port}" if ":" in name else f"http://{name}:{self.port}"
        hosts = [host, *allowed_hosts] if self.is_local or allowed_hosts else None
        config = uvicorn.Config(
            Guard(app, self.token, port=self.port, hosts=hosts, open_paths=open_paths),
            interface="asgi3",
            ws="none",
            log_config=None,  # Logging belongs to the program that we are a part of.
            access_log=False,  # An address may hold the token.
            server_header=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._serve, name="samediff-web", daemon=True)

    def link(self, path: str = "/") -> str:
        """The address to open in a browser: it holds the token, if there is one."""
        return self.url + path + (f"?{urlencode({'token': self.token})}" if self.token else "")

    def run(self) -> None:
        """Serve until Ctrl-C, SIGTERM or `stop`, and return when the last reply has gone."""
        in_main = threading.current_thread() is threading.main_thread()
        # Uvicorn raises each signal again when it has shut down, which would end the process.
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        usual = {number: signal.signal(number, self._uvicorn.handle_exit) for number in numbers}
        try:
            self._serve()
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)

    def start(self) -> Self:
        """Serve in a thread, and return when requests are answered."""
        self._thread.start()
        while not self._uvicorn.started:
            self._thread.join(0.005)
            if not self._thread.is_alive():
                raise SameDiffError(f"The server for {self.url} failed to start. See its log.")
        return self

    def stop(self) -> None:
        """Take no more requests, answer those under way, and free the port."""
        self._uvicorn.should_exit = True
        if self._thread.is_alive():
            self._thread.join()
        elif not self._uvicorn.started:
            self._socket.close()

    def __enter__(self) -> Self:
        return self if self._thread.is_alive() else self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _serve(self) -> None:
        with self._socket:
            self._uvicorn.run([self._socket])


class Guard:
    """Lets through only the requests that are meant for this server and that hold its token.

    A program sends `Authorization: Bearer TOKEN`. A browser opens any page with `?token=TOKEN`,
    and is sent on to the same page with a cookie. `open_paths` need no token.

    Unless `hosts` is None, the Host header must be one of them or loopback. Otherwise a page of
    any site could reach a local server, by pointing its own name at 127.0.0.1.
    """

    def __init__(
        self,
        app: App,
        token: str | None,
        *,
        port: int,
        hosts: Collection[str] | None,
        open_paths: Collection[str],
    ) -> None:
        self._app, self._token, self._open_paths = app, token, open_paths
        self._hosts = None if hosts is None else {host.lower() for host in hosts}
        # Browsers show a cookie to every port of a host, so it does not hold the token itself.
        proof = hmac.new((token or "").encode(), b"%d" % port, "sha256").hexdigest()
        self._cookie = f"samediff-{port}={proof}"

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        answer = self._intercept(scope) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, send)

    def _intercept(self, scope: Message) -> App | None:
        """What answers in the application's place, if anything does."""
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        host, reads = headers.get("host", ""), scope["method"] in ("GET", "HEAD")
        if not self._is_ours(host):
            return refusal(403, f"This server does not answer to the Host header {host!r}.")
        if not reads and headers.get("origin", f"//{host}").partition("//")[2] != host:
            return refusal(403, f"This server takes no requests from pages of {headers['origin']}.")
        if self._token is None or scope["path"] in self._open_paths:
            return None
        query = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        if reads and _same(dict(query).get("token", ""), self._token):
            rest = urlencode([pair for pair in query if pair[0] != "token"])
            path = "/" + scope["raw_path"].decode("latin-1").lstrip("/\\")  # `//x` is a host.
            cookie = f"{self._cookie}; Path=/; HttpOnly; SameSite=Lax"
            return _reply(
                303, b"", {"location": path + (rest and f"?{rest}"), "set-cookie": cookie}
            )
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(given.strip(), self._token):
            return None
        if any(_same(part.strip(), self._cookie) for part in headers.get("cookie", "").split(";")):
            return None
        return refusal(
            401,
            "This server needs its token. Send the header `Authorization: Bearer TOKEN`, "
            "or in a browser add `?token=TOKEN` to the address.",
            {"www-authenticate": "Bearer"},
        )

    def _is_ours(self, host: str) -> bool:
        if self._hosts is None:
            return True
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return name in self._hosts or _is_loopback(name)


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> App:
    """An application that answers `{"error": message}`."""
    body = json.dumps({"error": message}).encode()
    return _reply(status, body, {"content-type": "application/json", **(headers or {})})


def _reply(status: int, body: bytes, headers: dict[str, str]) -> App:
    fields = {**headers, "content-length": str(len(body))}
    encoded = [(name.encode(), value.encode("latin-1")) for name, value in fields.items()]

    async def app(scope: Message, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": status, "headers": encoded})
        await send({"type": "http.response.body", "body": body})

    return app


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _checked_token(token: object) -> str | None:
    """An empty token is refused: it is most often a shell variable that was never set."""
    if token is None or (isinstance(token, str) and re.fullmatch("[!-~]+", token)):
        return token
    raise ConfigError(
        f"The token (or {TOKEN_VARIABLE}) must be ASCII text without spaces, and not empty. "
        "Make one with: python -c 'import secrets; print(secrets.token_urlsafe())'"
    )


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def _listen(host: str, port: int) -> socket.socket:
    if not is_whole(port, 0) or port > 65535:
        raise ConfigError(f"The port must be from 1 to 65535, or 0 for any, but got {port!r}.")
    if not isinstance(host, str) or not host:
        raise ConfigError(f"The host must be a name or an address, but got {host!r}.")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise ConfigError(
                f"Port {port} of {host} is in use. Choose another, or 0 for any free one."
            ) from None
        raise ConfigError(
            f"Cannot listen on port {port} of {host!r}: {error}. Choose an address of this "
            f"machine, such as {LOOPBACK}, and a port above 1023."
        ) from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
