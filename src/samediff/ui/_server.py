"""The page's server. It only reads, so all its routes are GETs."""

import json
from typing import Annotated, Any

from samediff import web
from samediff.errors import SameDiffError
from samediff.files import PathLike
from samediff.ui import _views
from samediff.ui._document import chart_library, document
from samediff.ui._export import standalone
from samediff.ui._library import Library, NotFoundError

PORT = 9000
_HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}


def serve(
    *runs: PathLike, host: str = web.LOOPBACK, port: int = PORT, token: str | None = None
) -> web.WebServer:
    """Show runs and searches from a thread of this process, as `samediff ui` does from its own.

    `runs` are files and folders, by default the current folder. Port 0 picks a free one. The result
    has `link()` and `stop()`, and is a context manager.
    """
    return server(Library(runs), host, port, token).start()


def server(library: Library, host: str, port: int, token: str | None) -> web.WebServer:
    web.require("ui", "fastapi", "plotly", "uvicorn")
    return web.WebServer(_application(library), host=host, port=port, token=token)


def _application(library: Library) -> web.App:
    from fastapi import FastAPI, Query, Request, Response
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import HTMLResponse

    app, page, plotly = FastAPI(openapi_url=None), document(), chart_library().encode()
    iteration = Query(ge=-(2**62), le=2**62)

    def reply(content: Any, status: int = 200) -> Response:
        return Response(json.dumps(content), status, _HEADERS, "application/json")

    @app.exception_handler(SameDiffError)
    def unreadable(_: Request, error: SameDiffError) -> Response:
        return reply({"error": str(error)}, 404 if isinstance(error, NotFoundError) else 503)

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> Response:
        faults = (f"`{fault['loc'][-1]}`: {fault['msg']}." for fault in error.errors())
        return reply({"error": " ".join(faults)}, 422)

    @app.get("/")
    def home() -> Response:
        return HTMLResponse(page, headers=_HEADERS)

    @app.get("/plotly.js")
    def charts() -> Response:
        return Response(plotly, 200, {"cache-control": "private, max-age=86400"}, "text/javascript")

    @app.get("/api/index")
    def index() -> Response:
        return reply(library.index())

    @app.get("/api/runs/{key}")
    def overview(key: str) -> Response:
        with library.run(key) as run:
            return reply(_views.overview(run))

    @app.get("/api/runs/{key}/scores")
    def scores(
        key: str, first: Annotated[int, iteration], last: Annotated[int, iteration]
    ) -> Response:
        with library.run(key) as run:
            return reply(_views.scores(run, first, last))

    @app.get("/api/runs/{key}/nodes/{node}")
    def one_node(key: str, node: int) -> Response:
        with library.run(key) as run:
            if not 0 <= node < len(run.nodes):
                raise NotFoundError(f"`node` must be below {len(run.nodes)}, but got {node}.")
            return reply(_views.node(run, node))

    @app.get("/api/runs/{key}/export")
    def exported(key: str) -> Response:
        return HTMLResponse(standalone(library, key), headers=_HEADERS)

    @app.get("/api/searches/{key}")
    def search(key: str) -> Response:
        return reply(library.search(key))

    return app
