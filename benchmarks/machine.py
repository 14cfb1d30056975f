"""What a run was made on."""

import platform
import re
import time
import timeit
from importlib import metadata
from pathlib import Path

import jax
import numpy as np

from benchmarks import with_dl4j
from benchmarks.contenders import CORES
from samediff import kernels

_PACKAGES = ("samediff", "jax", "torch", "keras", "onnxruntime")


def describe():
    instruction_set, device = kernels.status().instruction_set, jax.devices()[0]
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {d.name: d.version for d in metadata.distributions() if d.name in _PACKAGES}
    if "torch" in versions and any(x.startswith("nvidia") for x in metadata.requires("torch")):
        versions["torch"] += " (built for CUDA)"  # That build starts later and takes more memory.
    return {
        "cpu": name[1] if name else platform.machine(),
        "cores": CORES,
        "gpu": None if device.platform == "cpu" else device.device_kind,
        "kernels": instruction_set,
        "versions": {"Python": platform.python_version()}
        | dict(sorted(versions.items()))
        | {"DL4J": f"{with_dl4j.VERSION} ({with_dl4j.backend()})"},
    }


def peak_gflops(size=2048):
    """The best rate at which NumPy's BLAS or XLA multiplies two float32 matrices."""
    x = np.random.default_rng(0).random((size, size), np.float32)
    on_device, times = jax.device_put(x), []
    for multiply in (
        lambda: jax.numpy.matmul(on_device, on_device, precision="highest").block_until_ready(),
        lambda: x @ x,
    ):
        times += timeit.repeat(multiply, number=1, repeat=8)
    time.sleep(0.2)  # BLAS's threads spin for a while.
    return round(2 * size**3 / min(times) / 1e9)
