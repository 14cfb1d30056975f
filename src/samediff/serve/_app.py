"""The routes."""

from functools import partial
from importlib import metadata
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from samediff.serve import _openapi, _protocol
from samediff.serve._limits import StatusError
from samediff.serve._predict import Prediction
from samediff.serve._service import Service, refusal

_LIVE, _READY = ("/health", "/v2/health/live"), ("/ready", "/v2/health/ready")
OPEN_PATHS = (*_LIVE, *_READY)
"""Probes need no token."""


def application(service: Service) -> FastAPI:
    """The bodies are read by hand, since their form depends on the model of the moment."""
    version = metadata.version("samediff")
    app: FastAPI = FastAPIOffline(title="samediff serve", version=version, redoc_url=None)
    infer_one = partial(_protocol.Inference, service.name)

    def check(request: Request) -> None:
        name, wanted = request.path_params["name"], request.path_params.get("version")
        if name != service.name or wanted not in (None, _protocol.VERSION):
            raise StatusError(
                404, f"This server has only version {_protocol.VERSION} of {service.name!r}."
            )

    @app.post("/predict", tags=["Prediction"])
    async def predict(request: Request) -> Response:
        """Records, images or arrays in, through the saved preprocessing, and predictions out."""
        return await service.answer("predict", request, Prediction)

    async def infer(request: Request) -> Response:
        """Tensors in and out, in JSON or in binary."""
        check(request)
        return await service.answer("v2", request, infer_one)

    async def model_metadata(request: Request) -> dict[str, Any]:
        """The name, type and shape of each input and output."""
        check(request)
        return _protocol.metadata(service.ready_model(), service.name)

    async def model_ready(request: Request) -> dict[str, Any]:
        """200 once the model is compiled, and 503 until then."""
        check(request)
        return {"name": service.name, **await ready()}

    async def server_metadata() -> dict[str, Any]:
        """The server's version and extensions."""
        return {"name": "samediff", "version": version, "extensions": ["binary_tensor_data"]}

    async def live() -> dict[str, bool]:
        """200 as long as the server runs."""
        return {"live": True}

    async def ready() -> dict[str, bool]:
        """200 once the model is compiled, and 503 until then."""
        service.ready_model()
        return {"ready": True}

    protocol: Any = ["Open Inference Protocol"]
    for path in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        shown = "version" not in path
        app.post(f"{path}/infer", tags=protocol, include_in_schema=shown)(infer)
        app.get(path, tags=protocol, include_in_schema=shown)(model_metadata)
        app.get(f"{path}/ready", tags=protocol, include_in_schema=shown)(model_ready)
    app.get("/v2", tags=protocol)(server_metadata)
    for paths, probe in ((_LIVE, live), (_READY, ready)):
        for path in paths:
            app.get(path, tags=["Health"])(probe)

    @app.get("/metrics", tags=["Health"], response_class=Response)
    async def metrics() -> Response:
        """Requests, batches and reloads, for Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    @app.exception_handler(StatusError)
    async def refused(_: Request, error: StatusError) -> Response:
        return refusal(error.status, str(error))

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}: {request.method} {request.scope['path']}. /docs has the routes."
        return refusal(error.status_code, message, error.headers)

    routes = app.openapi()
    app.openapi = lambda: _openapi.completed(routes, service.ready_model(), service.name)  # type: ignore[method-assign]
    return app
