"""The way of a request: admitted, read, checked, batched and answered."""

import asyncio
import json
import logging
import time
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from samediff.arrays import Array
from samediff.errors import SameDiffError
from samediff.serve import _limits
from samediff.serve._batching import Batcher
from samediff.serve._limits import StatusError
from samediff.serve._metrics import Metrics
from samediff.serve._model import Job, Model

_log = logging.getLogger("samediff.serve")
_T = TypeVar("_T")
_QUICK_BYTES = 1 << 14
"""Up to this size, work takes less time than handing it to a thread."""
_LONGEST_MESSAGE = 2000


class Exchange(Protocol):
    job: Job

    def reply(self, results: list[Array]) -> tuple[bytes, dict[str, str]]: ...


Reader = Callable[[Model, bytes, Mapping[str, str]], Exchange]


class Service:
    """`model` is None until the first has loaded, and may be replaced at any time."""

    def __init__(self, name: str, max_batch: int, max_queue: int, max_body: int) -> None:
        self.name, self.max_batch = name, max_batch
        self.model: Model | None = None
        self.metrics = Metrics()
        self.batcher = Batcher(max_batch, self.metrics.batch)
        self._max_queue, self._max_body, self._queue = max_queue, max_body, 0
        self.metrics.queue.set_function(lambda: self._queue)
        # Few threads, since each may be decoding a large image.
        self._threads = ThreadPoolExecutor(4, "samediff-requests")

    def close(self) -> None:
        self._threads.shutdown()
        self.batcher.close()

    def ready_model(self) -> Model:
        if self.model is None:
            raise StatusError(503, "The model is still loading. Try again when /ready gives 200.")
        return self.model

    async def answer(self, api: str, request: Request, read: Reader) -> Response:
        start = time.perf_counter()
        try:
            response = await self._admitted(request, read)
        except SameDiffError as error:
            response = refusal(getattr(error, "status", 400), str(error))
        except ClientDisconnect:
            response = refusal(400, "The connection was closed before the body's end.")
        except Exception:
            _log.exception("A request to %s failed.", self.name)
            response = refusal(500, "The server failed on this request. See its log.")
        self.metrics.request(api, response.status_code, time.perf_counter() - start)
        return response

    async def _admitted(self, request: Request, read: Reader) -> Response:
        self._check_size(int(request.headers.get("content-length", 0)))
        self.ready_model()
        if self._queue >= self._max_queue:
            raise StatusError(
                503, f"{self._queue} requests are waiting, which is the limit. Try again later."
            )
        self._queue += 1
        try:
            body, model = await self._body(request), self.ready_model()
            is_quick = len(body) <= _QUICK_BYTES and not (
                model.records or model.loader or model.tokenizer
            )
            exchange = await self._call(is_quick, read, model, body, request.headers)
            del body
            results = await asyncio.wrap_future(self.batcher.submit(exchange.job))
            is_quick = sum(y.nbytes for y in results) <= _QUICK_BYTES
            content, headers = await self._call(is_quick, exchange.reply, results)
            return Response(content, headers=headers)
        finally:
            self._queue -= 1

    async def _call(self, is_quick: bool, function: Callable[..., _T], *arguments: Any) -> _T:
        if is_quick:
            return function(*arguments)
        return await asyncio.wrap_future(self._threads.submit(function, *arguments))

    async def _body(self, request: Request) -> bytes:
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "deflate"):
            raise StatusError(415, f"Content-Encoding must be gzip or deflate, not {encoding!r}.")
        body = bytearray()
        try:
            async with asyncio.timeout(_limits.BODY_SECONDS):
                async for part in request.stream():
                    body += part
                    self._check_size(len(body))
        except TimeoutError:
            raise StatusError(
                408, f"The body must arrive within {_limits.BODY_SECONDS:g} seconds."
            ) from None
        return (
            bytes(body) if encoding == "identity" else await self._call(False, self._inflated, body)
        )

    def _inflated(self, body: bytes) -> bytes:
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Either header will do.
        try:
            self._check_size(len(whole := inflater.decompress(body, self._max_body + 1)))
        except zlib.error:
            whole = b""
        if not inflater.eof or inflater.unused_data:
            raise StatusError(400, "The body is not compressed as its Content-Encoding says.")
        return whole

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            raise StatusError(
                413, f"The body may have {self._max_body:,} bytes, but has more. Send it in parts."
            )


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """Every error has the form that the inference protocol prescribes."""
    fields = {**(headers or {}), **({"retry-after": "1"} if status == 503 else {})}
    body = json.dumps({"error": message[:_LONGEST_MESSAGE]})
    return Response(body, status, fields, "application/json")
