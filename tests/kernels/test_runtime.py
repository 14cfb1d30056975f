import json
import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pytest

from samediff import kernels
from samediff.errors import ConfigError
from samediff.kernels import allocator, library, runtime

NATIVE = Path(__file__).parents[2] / "native"


@pytest.fixture
def restart(monkeypatch):
    """Forget this process's choice of kernels, before the test and after it."""

    def forget():
        runtime._start.cache_clear()
        runtime._choose.cache_clear()

    monkeypatch.delenv("SAMEDIFF_KERNELS", raising=False)
    forget()
    yield
    forget()


def assert_runs_on_xla(reason):
    status = kernels.status()
    assert status.instruction_set is None
    assert reason in status.reason

    def convolve(x, w):
        return kernels.conv2d(x, w, stride=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1))

    # JAX remembers how it lowered a primitive, so these shapes appear in no other test.
    operands = np.ones((1, 5, 5, 7), "float32"), np.ones((2, 2, 7, 11), "float32")
    lowered = jax.jit(convolve).lower(*operands)
    assert "custom_call" not in lowered.as_text()
    assert (lowered.compile()(*operands) == 28).all()


@pytest.mark.usefixtures("restart")
class TestChoice:
    def test_takes_the_fastest(self, instruction_set):
        assert instruction_set == list(library.runnable())[-1]
        assert kernels.status().reason is None

    @pytest.mark.parametrize("cap", library.INSTRUCTION_SETS)
    def test_setting_caps_it(self, monkeypatch, installed, cap):
        monkeypatch.setenv("SAMEDIFF_KERNELS", cap)
        wanted = cap if cap in installed else list(installed)[-1]
        assert kernels.status().instruction_set == wanted

    def test_off(self, monkeypatch):
        monkeypatch.setenv("SAMEDIFF_KERNELS", "off")
        assert_runs_on_xla("SAMEDIFF_KERNELS is set to off")

    @pytest.mark.parametrize(
        "variable", ["SAMEDIFF_KERNELS", "SAMEDIFF_MALLOC", "SAMEDIFF_COMPILE_CACHE"]
    )
    def test_unknown_setting_is_named(self, monkeypatch, variable):
        monkeypatch.setenv(variable, "avx3")
        with pytest.raises(ConfigError, match=f"{variable}='avx3'"):
            kernels.start()

    def test_without_libraries(self, monkeypatch, tmp_path):
        monkeypatch.setattr(kernels, "__path__", [str(tmp_path)])
        assert_runs_on_xla("without a C++ compiler")

    def test_damaged_library(self, monkeypatch, tmp_path):
        (tmp_path / "libsamediff_portable.so").write_text("not a library")
        monkeypatch.setattr(kernels, "__path__", [str(tmp_path)])
        assert_runs_on_xla("did not load")

    @pytest.mark.usefixtures("installed")
    def test_library_from_an_older_build(self, monkeypatch):
        monkeypatch.setattr(library, "HANDLERS", ("newer_kernel",))
        assert_runs_on_xla("reinstall samediff")

    @pytest.mark.usefixtures("installed")
    @pytest.mark.parametrize("version", [(0, 1), (99, 0)])
    def test_other_ffi_version(self, monkeypatch, version):
        monkeypatch.setattr(library, "_jaxlib_ffi_version", lambda: version)
        assert_runs_on_xla("upgrade JAX")

    def test_threads_start_it_once(self):
        with ThreadPoolExecutor(8) as threads:
            statuses = list(threads.map(lambda _: kernels.status(), range(8)))
        assert all(status is statuses[0] for status in statuses)


def test_allocator_can_be_left_alone(monkeypatch):
    monkeypatch.setenv("SAMEDIFF_MALLOC", "off")
    monkeypatch.setattr(allocator, "ctypes", None)
    assert allocator.keep_freed_memory() == "unchanged (SAMEDIFF_MALLOC=off)"


COUNT_FAULTS = """
import json, resource
import numpy as np
from samediff import DataSet, MultiLayerNetwork, kernels, nn

layers = [nn.Conv2D(128, 1, activation="tanh"), nn.GlobalPool("avg"), nn.Output(2)]
net = MultiLayerNetwork(nn.ImageInput(200, 200, 8), layers)  # An activation takes 80 MB.
data = DataSet(np.ones((4, 8, 200, 200), "float32"), [0, 1, 0, 1])
faults = []
for _ in range(9):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    net.fit(data)
    faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
print(json.dumps([kernels.status().allocator, sorted(faults)[4]]))
"""


def test_steps_fault_no_pages_in():
    environment = {**os.environ, "SAMEDIFF_MALLOC": "on"}
    output = subprocess.check_output([sys.executable, "-c", COUNT_FAULTS], env=environment)
    tuning, faults = json.loads(output)
    if platform.libc_ver()[0] == "glibc":
        assert tuning == "glibc keeps freed memory"
        assert faults < 2000  # A fresh activation alone would be 20,000.
    else:
        assert tuning == "unchanged (not glibc)"


@pytest.mark.parametrize("compiler", ["exit 1", 'exec c++ -Wfatal-errors -Dconstexpr=@ "$@"'])
def test_build_succeeds_without_a_usable_compiler(tmp_path, compiler):
    if not shutil.which("cmake"):
        pytest.skip("needs CMake")
    script = tmp_path / "compiler"
    script.write_text(f"#!/bin/sh\n{compiler}\n")
    script.chmod(0o755)

    def cmake(*arguments):
        options = {"cwd": tmp_path, "env": {**os.environ, "CXX": str(script)}, "text": True}
        return subprocess.check_output(["cmake", *arguments], stderr=subprocess.STDOUT, **options)

    output = cmake("-S", NATIVE, "-B", "build", f"-DPython_EXECUTABLE={sys.executable}")
    assert "XLA alone" in output
    cmake("--build", "build")
    cmake("--install", "build", "--prefix", "installed")
    assert not (tmp_path / "installed").exists()


AFFINITIES = """
import os, time, numpy as np
from samediff import MultiLayerNetwork, nn
before = os.sched_getaffinity(0)
net, x = MultiLayerNetwork(nn.VectorInput(300), [nn.Output(400)]), np.ones((64, 300), "float32")
for _ in range(20):
    net.fit(x, np.arange(64), progress=False), net.output(x)
time.sleep(0.5)
print(all(os.sched_getaffinity(int(n)) == before for n in os.listdir("/proc/self/task")))
"""


@pytest.mark.skipif(platform.system() != "Linux", reason="Only there do helpers move.")
def test_helpers_that_share_a_core_stay_free_to_use_all(instruction_set):
    crowded = os.environ | {"NPROC": str(4 * os.cpu_count())}
    command = [sys.executable, "-c", AFFINITIES]
    assert subprocess.check_output(command, env=crowded, text=True) == "True\n"
