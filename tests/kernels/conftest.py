import os
import re
import shutil
import subprocess
from pathlib import Path

import jax
import pytest

from samediff import kernels
from samediff.errors import UnsupportedError
from samediff.kernels import runtime
from samediff.kernels.library import Library, runnable

NATIVE = Path(__file__).parents[2] / "native"


SANITIZERS = ["-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
TILES = {"portable": [], "avx2": ["-mavx2", "-mfma"], "avx512": ["-march=skylake-avx512"]}
EMULATED = ["-DSAMEDIFF_EMULATE_AVX512"]
"""The 16-lane tiles without AVX-512's instructions, so that any processor runs them."""


def _built(path, flags):
    usual = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-Wno-psabi"]
    # As one translation unit, XLA's headers are parsed once.
    source = "".join(f'#include "{file}"\n' for file in sorted(NATIVE.glob("*.cc")))
    command = ["c++", *usual, *flags, "-isystem", jax.ffi.include_dir(), "-x", "c++", "-"]
    env = os.environ | {"LD_PRELOAD": ""}
    subprocess.run([*command, "-o", path], input=source, text=True, check=True, env=env)
    return path


@pytest.fixture(scope="session")
def installed():
    """The path of each installed library that this processor runs."""
    try:
        return runnable()
    except UnsupportedError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def libraries(installed, tmp_path_factory):
    """The kernels for every instruction set that this processor runs, and AVX-512's tiles."""
    paths, folder = dict(installed), tmp_path_factory.mktemp("native")
    if "libasan" in os.environ.get("LD_PRELOAD", ""):  # As in `make test-sanitized`
        builds = {f"sanitized_{name}": SANITIZERS + TILES[name] for name in paths}
        return [Library(name, _built(folder / name, flags)) for name, flags in builds.items()]
    if "avx512" not in paths and shutil.which("c++"):
        paths["emulated_avx512"] = _built(folder / "emulated.so", EMULATED)
    return [Library(name, path) for name, path in paths.items()]


@pytest.fixture
def instruction_set():
    """The name of the kernels in use."""
    status = kernels.status()
    return status.instruction_set or pytest.skip(status.reason)


@pytest.fixture
def on_each_library(libraries, monkeypatch):
    """Compile a function, as a model's step is, for each library. It must call `handlers`."""

    def run(function, *arguments, handlers):
        for library in libraries:
            monkeypatch.setattr(runtime, "active_library", lambda library=library: library)
            lowered = kernels.jit(lambda *given: function(*given)).lower(*arguments)
            prefix = f"@samediff_{library.instruction_set}_"
            assert {*re.findall(rf"{prefix}(\w+)", lowered.as_text())} == {*handlers}
            yield lowered.compile()(*arguments)

    return run
