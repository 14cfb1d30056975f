"""Checks on an op's data, which a graph carries through its compiled code."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp

from samediff.errors import DataError

Checks = list[tuple[Any, str]]

_COLLECTED: ContextVar[Checks | None] = ContextVar("checks", default=None)


def require(ok: Any, problem: str) -> None:
    """Fail with the sentence `problem` unless all of `ok` is true.

    Call it in the op itself, never inside a JAX loop or branch. On arrays it raises at once, and in
    a graph when the run ends. In a network's compiled step it does nothing.
    """
    ok = jnp.all(ok)
    if (checks := _COLLECTED.get()) is not None:
        checks.append((ok, problem))
    elif not isinstance(ok, jax.core.Tracer) and not ok:
        raise DataError(problem)


@contextmanager
def collecting() -> Iterator[Checks]:
    """Gather what `require` is given, instead of raising."""
    checks: Checks = []
    token = _COLLECTED.set(checks)
    try:
        yield checks
    finally:
        _COLLECTED.reset(token)
