"""Running a file in real DL4J. Names go to Java in a file, and no command goes through a shell."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

import samediff
from samediff.arrays import Array
from samediff.cli._console import note
from samediff.errors import UnsupportedError

_SOURCE, _POM = "Verify.java", "pom.xml"
_QUICK_START = "-XX:TieredStopAtLevel=1"
_LINES_SHOWN = 8


class Jvm:
    """The user's Java, with DL4J from `classpath` or else from Maven. It works in `folder`."""

    def __init__(self, folder: Path, classpath: str | None) -> None:
        self._folder, self._java = folder, find("java")
        if self._java is None:
            raise UnsupportedError(
                "--verify-jvm needs Java, but there is no `java` in JAVA_HOME or on the PATH. "
                "Install a JDK, version 11 or later."
            )
        for name in (_SOURCE, _POM):
            shipped = resources.files("samediff.cli") / "jvm" / name
            (folder / name).write_bytes(shipped.read_bytes())
        self._classpath = classpath or self._from_maven()

    def run(
        self, model: Path, kind: str, feeds: Mapping[str, Array], names: Sequence[str]
    ) -> dict[str, Array]:
        """The results of a model whose Java class is `kind`. With no `names`, every layer's."""
        request = {"model": str(model), "kind": kind, "inputs": [*feeds], "names": [*names]}
        trouble = "DL4J could not run the converted model, so it was not saved"
        return self._ask(request, [*feeds.values()], trouble)

    def train(
        self, model: Path, kind: str, feeds: Mapping[str, Array], labels: list[Array], steps: int
    ) -> dict[str, Array]:
        """A network's `scores` before and after some steps on one batch, and then its `params`."""
        request = {"model": str(model), "kind": kind, "inputs": [*feeds]}
        trouble = "DL4J runs this network, but could not train it"
        training = {"labels": len(labels), "steps": steps}
        return self._ask(request | training, [*feeds.values(), *labels], trouble)

    def _ask(
        self, request: Mapping[str, object], arrays: Sequence[Array], trouble: str
    ) -> dict[str, Array]:
        folder = self._folder
        (folder / "request.json").write_text(json.dumps(request), "ascii")
        for number, array in enumerate(arrays):
            samediff.save(array, folder / f"input{number}.bin")
        done = _call([self._java, _QUICK_START, "-cp", self._classpath, folder / _SOURCE, folder])
        if done.returncode:
            raise UnsupportedError(_failure(done.stdout, trouble))
        found = json.loads((folder / "answer.json").read_bytes())
        return {name: samediff.load(folder / f"output{n}.bin") for n, name in enumerate(found)}

    def _from_maven(self) -> str:
        if (maven := find("mvn")) is None:
            raise UnsupportedError(
                "--verify-jvm gets DL4J with Maven, but there is no `mvn` in MAVEN_HOME or on the "
                "PATH. Install Maven, or pass DL4J's jars as --classpath."
            )
        note("Asking Maven for DL4J 1.0.0-M2.1, which it downloads the first time.")
        system = {"darwin": "macosx", "win32": "windows"}.get(sys.platform, sys.platform)
        machine = "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "x86_64"
        options = ["-B", "-q", f"-Dplatform={system}-{machine}", "-Dmdep.outputFile=classpath.txt"]
        done = _call([maven, *options, "dependency:build-classpath"], self._folder)
        if done.returncode:
            raise UnsupportedError(
                f"Maven could not get DL4J:\n{_quoted(done.stdout.splitlines())}\n"
                "Check its connection, or pass DL4J's jars as --classpath."
            )
        return os.fsdecode((self._folder / "classpath.txt").read_bytes())


def find(program: str) -> str | None:
    """The path of `java` or `mvn`, if it is installed."""
    folder = os.environ.get({"java": "JAVA_HOME", "mvn": "MAVEN_HOME"}[program])
    return (folder and shutil.which(program, path=Path(folder) / "bin")) or shutil.which(program)


def _call(command: Sequence[object], cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )


def _failure(log: str, trouble: str) -> str:
    lines = [line for line in log.splitlines() if not line.startswith(("SLF4J", "\t", "WARNING"))]
    if "Exception in thread" not in log or "NoAvailableBackend" in log:
        return (
            f"Java could not run the check:\n{_quoted(lines)}\nIt needs a JDK of version 11 or "
            "later, and deeplearning4j-nn and nd4j-native 1.0.0-M2.1 on the classpath."
        )
    return f"{trouble}:\n{_quoted(lines)}"


def _quoted(lines: Sequence[str]) -> str:
    return "\n".join(f"  {line[:300]}" for line in lines[:_LINES_SHOWN])
