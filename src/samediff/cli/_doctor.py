"""`samediff doctor`."""

import platform
from importlib import metadata

from samediff.cli._console import say_facts

_ABSENT = "not installed"
_REQUIRED = ("samediff", "jax", "jaxlib", "numpy", "polars", "safetensors")
_EXTRAS = {
    "draw": "pygraphviz",
    "fb": "flatbuffers",
    "hub": "huggingface-hub",
    "images": "pillow",
    "keras": "h5py",
    "onnx": "onnx",
    "plots": "matplotlib",
    "rl": "gymnasium",
    "search": "optuna",
    "serve": "fastapi-offline",
    "sklearn": "scikit-learn",
    "spark": "pyspark",
    "tensorboard": "tensorboard",
    "tensorflow": "tensorboard",
    "text": "tokenizers",
    "ui": "plotly",
    "yaml": "pyyaml",
}
_OPTIONAL = ("keras", "mlxtend", "onnxruntime", "torch")


def doctor() -> None:
    """Show the versions, the devices and the kernels in use."""
    import jax

    from samediff import kernels
    from samediff.cli._jvm import find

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
            ("Compile cache", status.compile_cache),
            ("Extras", "\n".join(map(_extra, _EXTRAS))),
            ("Java", "\n".join(f"{x} {find(x) or 'not found'}" for x in ("java", "mvn"))),
            ("Optional", "\n".join(f"{name} {_version(name)}" for name in _OPTIONAL)),
        ]
    )


def _extra(name: str) -> str:
    version = _version(package := _EXTRAS[name])
    fix = f" (pip install 'samediff[{name}]')" if version == _ABSENT else ""
    return f"{name}: {package} {version}{fix}"


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return _ABSENT
