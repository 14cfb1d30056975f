import gc
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


def _accepted_by_xla(*flags):
    """Flags come and go between releases, and an unknown one ends the process that reads it."""
    reader = [sys.executable, "-c", "from jaxlib import xla_client; xla_client.CompileOptions()"]

    def is_known(flag):
        env = os.environ | {"XLA_FLAGS": flag}
        return subprocess.run(reader, env=env, capture_output=True).returncode == 0

    return " ".join(filter(is_known, flags))


# The tests' arrays are tiny, so making good machine code would take most of their time.
# Workers and subprocesses inherit these settings.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
if "XLA_FLAGS" not in os.environ:
    os.environ["XLA_FLAGS"] = _accepted_by_xla(
        "--xla_cpu_use_fusion_emitters=false", "--xla_cpu_parallel_codegen_split_count=1"
    )

gc.set_threshold(50_000)  # Importing and tracing make many objects, and little garbage.


def pytest_configure(config):
    """Compile a program once, however many tests build the same network.

    Each worker has a cache of its own, because JAX may read an entry that is half written.
    """
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and not config.getoption("numprocesses", 0):
        cache = tempfile.TemporaryDirectory(prefix="samediff-jax-")
        config.add_cleanup(cache.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.05"


def pytest_ignore_collect(collection_path):
    """Helpers have no doctests, and one that skips would be left half imported."""
    if collection_path.suffix == ".py" and not collection_path.name.startswith("test_"):
        return collection_path.is_relative_to(Path(__file__).parent) or None
    return None


def pytest_collection_finish():
    gc.freeze()  # Spare each collection the objects of JAX's and PyTorch's modules.


def _fail_if_skipped(report):
    """With SAMEDIFF_NO_SKIPS set, as in CI, a missing peer, JVM or fixture is a failure."""
    if report.skipped and os.environ.get("SAMEDIFF_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"SAMEDIFF_NO_SKIPS forbids this skip: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


@pytest.fixture(autouse=True)
def _ctrl_c_interrupts():
    """A shell's background job ignores SIGINT, and PySpark takes it over."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def fixtures():
    """The folder of DL4J's recorded runs and files, which is read in place."""
    beside = Path(__file__).parents[2] / "shared" / "fixtures"
    folder = Path(os.environ.get("SAMEDIFF_FIXTURES", beside))
    if not folder.is_dir():
        pytest.skip(f"needs DL4J's recorded files in {folder}, or in SAMEDIFF_FIXTURES")
    return folder


@pytest.fixture(scope="session")
def dl4j():
    """Real DL4J on the JVM."""
    from tests.jvm.oracle import Oracle

    oracle = Oracle()
    yield oracle
    oracle.close()


@pytest.fixture
def compilations(monkeypatch):
    """A list that grows with each program that XLA compiles, or that is written for the kernels."""
    import jax

    from samediff.kernels.script import Script

    found, encode = [], Script.encoded

    def listen(event, duration, **_):
        found.extend([event] * ("backend_compile" in event))

    monkeypatch.setattr(Script, "encoded", lambda *given: found.append("script") or encode(*given))
    jax.monitoring.register_event_duration_secs_listener(listen)
    yield found
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def no_compiling(compilations):
    """Fail the test if anything is compiled inside `with no_compiling():`."""

    @contextmanager
    def watch():
        before = len(compilations)
        yield
        assert not compilations[before:]

    return watch
