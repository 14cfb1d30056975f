"""The limits of a request, and the error that carries a status other than 400."""

import math
from collections.abc import Iterable

from samediff.errors import DataError

MAX_BATCH, MAX_QUEUE, MAX_BODY = 32, 256, 16 << 20
"""The defaults of the limits that can be set."""

MAX_EXAMPLES = 10_000
MAX_FEATURES = 1 << 24
"""What a request's records or images may become. A small body can stand for very many."""
BODY_SECONDS = 60.0


class StatusError(DataError):
    """A request is refused with this HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def check_count(examples: int, shape: Iterable[int] = ()) -> None:
    """Refuse no examples, or too many of this shape, before they are made."""
    if not examples:
        raise DataError("The request has no examples. Send at least one.")
    most = min(MAX_EXAMPLES, max(MAX_FEATURES // math.prod(shape), 1))
    if examples > most:
        raise StatusError(
            413,
            f"A request to this model may have {most:,} examples, but this one has {examples:,}. "
            "Send them in parts.",
        )
