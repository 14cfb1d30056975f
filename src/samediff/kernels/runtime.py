"""Starting the engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    """What the engine runs on in this process."""

    instruction_set: str | None
    reason: str | None
    allocator: str


def start() -> None:
    """Start the engine."""


def status() -> Status:
    """Say which kernels are in use."""
    return Status(None, "This build has no CPU kernels.", "unchanged")
