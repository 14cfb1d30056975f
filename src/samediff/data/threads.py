"""Reading in threads while the caller works."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, repeat
from typing import TypeVar

_T = TypeVar("_T")
_PREFIX = "samediff-"


def read_ahead(items: Iterator[_T], name: str, depth: int) -> Iterator[_T]:
    """Yield the items, of which one thread makes up to `depth` before they are asked for."""
    return in_threads(repeat(partial(next, items, None)), name, threads=1, depth=depth)


def in_threads(
    reads: Iterator[Callable[[], _T | None]], name: str, *, threads: int, depth: int
) -> Iterator[_T]:
    """Yield what `reads` return, in order and up to a None, with `depth` of them under way."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix=_PREFIX + name)
    tasks, starter = map(pool.submit, reads), threading.current_thread()
    try:
        coming = deque(islice(tasks, depth))
        while coming and (item := coming.popleft().result()) is not None:
            coming.extend(islice(tasks, 1))
            yield item
    finally:
        # The garbage collector may end this in a worker, which must not wait for itself.
        closer = threading.current_thread()
        pool.shutdown(closer is starter or not closer.name.startswith(_PREFIX), cancel_futures=True)
