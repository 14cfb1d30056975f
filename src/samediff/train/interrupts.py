"""Keeping Ctrl-C out of a training step."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


def _in_main_thread() -> bool:
    """Python runs signal handlers there alone, so other threads need no guard."""
    return threading.current_thread() is threading.main_thread()


class InterruptGuard:
    """While `installed`, holds Ctrl-C back inside `with guard:` and lets it through elsewhere.

    Between donating the old arrays and storing the new ones, an exception would lose the model.
    Installing is slow, so it is done once for all the steps of a `fit`.
    """

    def __init__(self) -> None:
        self._handler: Any = None
        self._depth = 0
        self._held = False

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Stand between SIGINT and its handler."""
        if not (_in_main_thread() and callable(handler := signal.getsignal(signal.SIGINT))):
            yield
            return
        if handler != self._on_signal:  # Ctrl-C can keep the last block from putting it back.
            self._handler = handler
        try:
            signal.signal(signal.SIGINT, self._on_signal)
            yield
        finally:
            signal.signal(signal.SIGINT, self._handler)

    def __enter__(self) -> None:
        self._depth += _in_main_thread()

    def __exit__(self, *_: object) -> None:
        if _in_main_thread():
            self._depth -= 1
            if self._held and not self._depth:
                self._held = False
                self._handler(signal.SIGINT, None)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._depth:
            self._held = True
        else:
            self._handler(number, frame)
