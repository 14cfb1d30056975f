"""Checks on an op's data, which a graph carries through its compiled code."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from samediff.errors import DataError

CAME = "<the value>"
"""In the text of a problem, this stands for the first value that fails."""


class Check(NamedTuple):
    ok: Any
    problem: str
    came: Any


Checks = list[Check]

_COLLECTED: ContextVar[Checks | None] = ContextVar("checks", default=None)


def require(ok: Any, problem: str, values: Any = None) -> None:
    """Fail with the sentence `problem` unless all of `ok` is true. `values` has its shape.

    Call it in the op itself, never inside a JAX loop or branch. On arrays it raises at once, and in
    a graph when the run ends. In a network's compiled step it does nothing.
    """
    came = 0 if values is None or not values.size else values.ravel()[jnp.argmin(ok)]
    report(Check(jnp.all(ok), problem, came))


def report(check: Check) -> None:
    if (checks := _COLLECTED.get()) is not None:
        checks.append(check)
    elif not isinstance(check.ok, jax.core.Tracer) and not check.ok:
        raise DataError(filled(check.problem, check.came))


def filled(problem: str, came: Any) -> str:
    return problem.replace(CAME, f"{float(came):.16g}")


@contextmanager
def collecting() -> Iterator[Checks]:
    """Gather what `require` is given, instead of raising."""
    checks: Checks = []
    token = _COLLECTED.set(checks)
    try:
        yield checks
    finally:
        _COLLECTED.reset(token)
