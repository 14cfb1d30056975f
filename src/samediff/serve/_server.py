"""`ModelServer`: starting, reloading and stopping."""

import copy
import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, Self

from samediff import web
from samediff.config import FLAG, Accepts, is_whole, whole
from samediff.errors import ConfigError, SameDiffError, UnsupportedError
from samediff.files import PathLike, as_path
from samediff.serve._limits import MAX_BATCH, MAX_BODY, MAX_QUEUE

if TYPE_CHECKING:
    from samediff.serve._model import Model

_log = logging.getLogger("samediff.serve")
_WATCH_SECONDS = 0.5
_NAME = Accepts("text without a slash", lambda v: isinstance(v, str) and v != "" and "/" not in v)
_BATCH = Accepts("a whole number from 1 to 4096", lambda v: is_whole(v, 1) and v <= 4096, int)
_NAMES = Accepts(
    "a list of names",
    lambda v: isinstance(v, list | tuple | set) and all(isinstance(x, str) for x in v),
    tuple,
)


class ModelServer:
    """A model behind HTTP. The port is held from now on; `start`, `run` or `with` serves.

    Args:
        model: A file that `samediff.load` opens; or a network or graph, which is copied.
        name: Its name in the inference protocol. By default the file's stem, or "model".
        port: 0 picks a free one, which `url` then tells.
        token: What clients must send as `Authorization: Bearer`. By default `SAMEDIFF_TOKEN`.
        allowed_hosts: The names, beside loopback and `host`, that a Host header may have.
        max_batch: The most examples that are computed at once. 1 turns batching off.
        max_queue: The most requests that await a reply. Any more get 503.
        max_body: The most bytes in a request. A larger one gets 413.
        watch: Whether to load the file again when it changes.
        outputs: For a graph, the variables to give. By default those that nothing reads.
        weights: The file that goes with a Keras model's JSON.
    """

    def __init__(
        self,
        model: Any,
        *,
        name: str | None = None,
        host: str = web.LOOPBACK,
        port: int = 8000,
        token: str | None = None,
        allowed_hosts: Collection[str] = (),
        max_batch: int = MAX_BATCH,
        max_queue: int = MAX_QUEUE,
        max_body: int = MAX_BODY,
        watch: bool = True,
        outputs: Sequence[str] = (),
        weights: PathLike | None = None,
    ) -> None:
        web.require("serve", "fastapi", "fastapi_offline", "orjson", "prometheus_client", "uvicorn")
        from samediff.serve import _app, _loading, _service

        outputs = _NAMES.check(outputs, "`outputs`")
        self._watches = FLAG.check(watch, "`watch`")
        self._file: _loading.ModelFile | None = None
        self._given: Model | None = None
        if isinstance(model, str | os.PathLike):
            more = None if weights is None else as_path(weights).expanduser().absolute()
            self._file = _loading.ModelFile(as_path(model).expanduser().absolute(), more, outputs)
        elif weights is not None:
            raise ConfigError("`weights` goes with the path of a Keras model. Leave it out.")
        else:
            self._given = _loading.served(copy.deepcopy(model), outputs, "`model`")
        if name is None:
            name = self._file.path.stem if self._file else "model"
        self._service = _service.Service(
            _NAME.check(name, "The model's name"),
            _BATCH.check(max_batch, "`max_batch`"),
            whole(1).check(max_queue, "`max_queue`"),
            whole(1).check(max_body, "`max_body`"),
        )
        self._web = web.WebServer(
            _app.application(self._service),
            host=host,
            port=port,
            token=token,
            open_paths=_app.OPEN_PATHS,
            allowed_hosts=_NAMES.check(allowed_hosts, "`allowed_hosts`"),
        )
        self._watcher = threading.Thread(target=self._watch, name="samediff-watch", daemon=True)
        self._loading, self._stopped = threading.Lock(), threading.Event()
        self._stamp: object = None
        # A plain flag, since a signal's handler may take no lock.
        self._has_started = self._is_stopping = False

    @property
    def url(self) -> str:
        """The address, such as `http://127.0.0.1:8000`."""
        return self._web.url

    def start(self) -> Self:
        """Serve in threads, and return when the model is compiled. `/health` answers before."""
        if self._has_started or self._is_stopping:
            raise ConfigError("A ModelServer starts only once. Make another.")
        self._has_started = True
        try:
            self._service.batcher.start()
            self._web.start()
            self._load()
        except BaseException:
            self.stop()
            raise
        if self._file and self._watches:
            self._watcher.start()
        if not self._web.is_local and self._web.token is None:
            _log.warning("Anyone who reaches this machine can use the model. Set a token.")
        if (model := self._service.model) is not None:
            _log.info("Serving %s at %s, with its docs at /docs.", self._service.name, self.url)
            if not model.batches:
                _log.info("Requests are not batched, since the model may mix examples.")
        return self

    def run(self) -> None:
        """Serve until Ctrl-C, SIGTERM or `stop`, and return when the last reply has gone."""

        def signalled(*_: object) -> None:
            self._is_stopping = True

        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        usual = {number: signal.signal(number, signalled) for number in numbers}
        try:
            if not self._has_started:
                self.start()
            while not self._is_stopping:
                time.sleep(0.1)
        finally:
            for number, handler in usual.items():  # A second signal does not wait.
                signal.signal(number, handler)
            self.stop()

    def reload(self) -> None:
        """Load the file again and compile it, while the old model serves. An error leaves that."""
        if self._file is None:
            raise ConfigError("`reload` needs a server that was given the path of a file.")
        try:
            self._load()
        except Exception:
            self._service.metrics.reloads.labels("failed").inc()
            raise
        self._service.metrics.reloads.labels("loaded").inc()
        gc.collect()  # The old model has cycles, and its weights are large.

    def stop(self) -> None:
        """Take no more requests, answer those under way, and free the port."""
        self._is_stopping = True
        self._stopped.set()
        self._web.stop()
        self._service.close()
        if self._watcher.is_alive():
            self._watcher.join()

    def __enter__(self) -> Self:
        return self if self._has_started else self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _load(self) -> None:
        with self._loading:
            self._stamp = self._file and self._file.stamp()
            model, old = self._file.open() if self._file else self._given, self._service.model
            assert model is not None
            for _ in model.warm_up(self._service.max_batch):
                if self._is_stopping:
                    return
            if old is not None and old.has_run and not model.has_run:
                raise UnsupportedError("The new model fails on trial inputs, unlike the old one.")
            self._service.model = model

    def _watch(self) -> None:
        """A file is loaded when it has stayed the same for one round, and so is likely whole."""
        assert self._file is not None
        seen = self._stamp
        while not self._stopped.wait(_WATCH_SECONDS):
            before, seen = seen, self._file.stamp()
            if seen != before or seen == self._stamp:
                continue
            try:
                self.reload()
            except Exception as error:
                trace = not isinstance(error, SameDiffError)
                _log.warning("The old model goes on serving. %s", error, exc_info=trace)
            else:
                _log.info("Loaded %s again.", self._file.path)
