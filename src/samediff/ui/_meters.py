"""Speed and memory."""

import mmap
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jax

SPEED = "examples per second"


class Speedometer:
    """Counts steps, and the seconds in `fit` that they took."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.steps, self.examples, self.seconds = 0, 0, 0.0
        self.resume()

    def resume(self) -> None:
        self._since = time.perf_counter()

    def lap(self) -> None:
        """Count the time so far."""
        now = time.perf_counter()
        self.seconds, self._since = self.seconds + now - self._since, now

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.lap()
        try:
            yield
        finally:
            self.resume()

    def take(self) -> dict[str, float]:
        """The speed since the last call."""
        counts = {"iterations per second": self.steps, SPEED: self.examples}
        speeds = {name: count / self.seconds for name, count in counts.items()}
        self.reset()
        return speeds


def memory() -> dict[str, float]:
    """The bytes in use, as far as the system and the device tell."""
    found: dict[str, float] = {}
    if (pages := Path("/proc/self/statm")).exists():
        found["memory"] = int(pages.read_text().split()[1]) * mmap.PAGESIZE
    elif sys.platform == "darwin":
        import resource

        found["peak memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if "bytes_in_use" in (device := jax.local_devices()[0].memory_stats() or {}):
        found["device memory"] = device["bytes_in_use"]
    return found
