"""Where the steps of one `fit` run, and how exactly."""

# Parts of JAX that this file needs have no annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from samediff import kernels
from samediff.config import is_whole, one_of
from samediff.errors import ConfigError

_T = TypeVar("_T")
_AXIS = "examples"
_PRECISION = one_of('"full" or "bfloat16"', ("full", "bfloat16"))

Devices = Literal["all"] | int | Sequence[Any] | None
Precision = Literal["full", "bfloat16"]


@dataclass(frozen=True)
class Mode:
    """The `devices` and the `precision` of a `fit`. Neither stays with the model."""

    mesh: Mesh | None = None
    """Each of its devices has all of the state, and a share of every batch."""
    bfloat16: bool = False

    @classmethod
    def of(cls, devices: Devices, precision: Precision) -> "Mode":
        """Check what a user gave."""
        bfloat16 = _PRECISION.check(precision, "`precision`") == "bfloat16"
        if devices is None or (chosen := _chosen(devices)) == jax.local_devices()[:1]:
            return cls(None, bfloat16)
        return cls(Mesh(chosen, _AXIS), bfloat16)

    @property
    def everywhere(self) -> NamedSharding | None:
        """Where the state belongs."""
        return None if self.mesh is None else NamedSharding(self.mesh, PartitionSpec())

    def compile(self, step: Callable[..., _T], options: dict[str, Any]) -> Callable[..., _T]:
        """Prepare `step(state, *lesson)`, which gives the next state in the place of the old."""
        settings: dict[str, Any] = {"bfloat16": self.bfloat16, "compiler_options": options}
        if self.mesh is None:
            return kernels.jit(step, donate_argnums=0, **settings)
        shares, count = NamedSharding(self.mesh, PartitionSpec(_AXIS)), self.mesh.size

        def send(x: Any) -> Any:
            return jax.device_put(x, shares if x.ndim and len(x) % count == 0 else self.everywhere)

        def split(x: Any) -> Any:
            """Only compiled code can have shares of unequal size."""
            return jax.lax.with_sharding_constraint(x, shares) if x.ndim else x

        compiled = kernels.jit(
            lambda state, lesson: step(state, jax.tree.map(split, lesson)),
            mesh=self.mesh,
            donate_argnums=0,
            out_shardings=self.everywhere,
            **settings,
        )
        return lambda state, lesson: compiled(state, jax.tree.map(send, lesson))


PLAIN = Mode()


def _chosen(devices: Any) -> list[Any]:
    kernels.start()
    there: list[Any] = jax.local_devices()
    if isinstance(devices, str) and devices == "all":
        return there
    if is_whole(devices, 1) and devices <= len(there):
        return there[:devices]
    is_list = isinstance(devices, list | tuple) and all(x in there for x in devices)
    if is_list and 0 < len(devices) == len({*devices}):
        return [*devices]
    raise ConfigError(
        f'`devices` must be "all", a count from 1 to {len(there)}, or a list of different ones '
        f"among jax.local_devices(), but got {devices!r}. `samediff doctor` lists the devices."
    )
