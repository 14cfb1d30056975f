"""DL4J on the JVM, which trains the zip that samediff saves. `jvm/` has its side."""

import functools
import os
import platform
import subprocess
from pathlib import Path

import numpy as np

VERSION = "1.0.0-M2.1"
_PROJECT = Path(__file__).parent / "jvm"


def backend():
    """ND4J's fastest build for this CPU."""
    if platform.machine() != "x86_64":
        return "linux-arm64"
    flags = Path("/proc/cpuinfo").read_text().split()
    vectors = "-avx512" if "avx512vl" in flags else "-avx2" if "avx2" in flags else ""
    return f"linux-x86_64-onednn{vectors}"


def environment():
    """DL4J's OpenBLAS predates AMD's AVX-512, and by itself would use half the vector width."""
    return {"OPENBLAS_CORETYPE": "SkylakeX"} if backend().endswith("avx512") else {}


@functools.cache
def _classpath():
    listing = _PROJECT / "target" / "classpath.txt"
    settings = {"dl4j.version": VERSION, "backend": backend(), "mdep.outputFile": listing}
    options = [f"-D{name}={value}" for name, value in settings.items()]
    goals = ["compile", "dependency:build-classpath"]
    subprocess.run(["mvn", "-B", "-q", *options, *goals], cwd=_PROJECT, check=True)
    return f"{listing.with_name('classes')}{os.pathsep}{listing.read_text()}"


def command(case):
    """Add what Java reads to the case's folder, and return the command that serves it."""
    case.workload().network().save(case.folder / "model.zip")
    np.save(case.folder / "one_hot.npy", case.one_hot(case.data()[1]))
    options = ["-XX:+UseParallelGC", f"-XX:ErrorFile={case.folder}/crash.log", "-cp", _classpath()]
    return ["java", *options, "Trainer", str(case.folder), str(case.batch)]
