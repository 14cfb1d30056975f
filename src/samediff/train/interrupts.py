"""Keeping Ctrl-C out of a training step."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self


class InterruptGuard:
    """While entered, holds Ctrl-C back during each `call`, and lets it through at other times.

    Between donating the old arrays and storing the new ones, an exception would lose the model.
    """

    def __init__(self) -> None:
        self._handler: Any = None
        self._holding = False
        self._held = False

    def __enter__(self) -> Self:
        # Python runs signal handlers in the main thread alone, so others need no guard.
        in_main_thread = threading.current_thread() is threading.main_thread()
        if in_main_thread and callable(handler := signal.getsignal(signal.SIGINT)):
            self._handler = handler
            signal.signal(signal.SIGINT, self._on_signal)
        return self

    def __exit__(self, *_: object) -> None:
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)

    def call(self, function: Callable[[Any], None], argument: Any) -> None:
        """Run `function(argument)` to its end."""
        self._holding = True
        try:
            function(argument)
        finally:
            self._holding = False
            if self._held:
                self._held = False
                self._handler(signal.SIGINT, None)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._holding:
            self._held = True
        else:
            self._handler(number, frame)
