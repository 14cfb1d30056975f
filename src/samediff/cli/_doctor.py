"""`samediff doctor`."""

import platform
from importlib import metadata

from samediff.cli._console import say_facts

_REQUIRED = ("samediff", "jax", "jaxlib", "numpy", "polars", "safetensors")
_OPTIONAL = ("keras", "mlxtend", "onnxruntime", "scikit-learn", "torch")


def doctor() -> None:
    """Show the versions, the devices and the kernels in use."""
    import jax

    from samediff import kernels

    kernels.start()
    status = kernels.status()
    lowering = f"tuned for this CPU ({status.instruction_set})"
    if status.instruction_set is None:
        lowering = f"XLA alone. {status.reason}"
    say_facts(
        [
            *((name, _version(name)) for name in _REQUIRED),
            ("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
            ("Devices", ", ".join(f"{d.device_kind} {d.id}" for d in jax.devices())),
            ("Kernels", lowering),
            ("Allocator", status.allocator),
            ("Optional", "\n".join(f"{name} {_version(name)}" for name in _OPTIONAL)),
        ]
    )


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
