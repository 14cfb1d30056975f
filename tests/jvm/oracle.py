"""Real DL4J, in one JVM that answers all of a test run's requests."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from filelock import FileLock

from samediff import MultiLayerNetwork

PROJECT = Path(__file__).parent
TARGET = PROJECT / "target"
_JAVA_TYPES = {"float32": "FLOAT", "float64": "DOUBLE", "int32": "INT", "int64": "LONG"}


def classpath():
    with FileLock(TARGET / "build.lock"):  # Test workers share the build.
        return _built_classpath()


def _built_classpath():
    if not (shutil.which("java") and shutil.which("mvn")):
        pytest.skip("needs Java 11 or later and Maven on the PATH")
    listing = TARGET / "classpath.txt"
    sources = [PROJECT / "pom.xml", *PROJECT.glob("src/**/*.java")]
    if not listing.exists() or listing.stat().st_mtime < max(s.stat().st_mtime for s in sources):
        system = {"darwin": "macosx", "win32": "windows"}.get(sys.platform, sys.platform)
        machine = "arm64" if platform.machine() in ("arm64", "aarch64") else "x86_64"
        goals = ["compile", "dependency:build-classpath", f"-Dmdep.outputFile={listing}"]
        command = [shutil.which("mvn"), "-B", "-q", f"-Dplatform={system}-{machine}", *goals]
        build = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False)
        if "could not be resolved" in build.stdout or "Could not resolve" in build.stdout:
            pytest.skip(f"Maven could not fetch DL4J: {build.stdout[:300]}")
        assert build.returncode == 0, build.stdout
        listing.touch()
    return f"{TARGET / 'classes'}{os.pathsep}{listing.read_text()}"


def _array(x):
    kind = _JAVA_TYPES.get(x.dtype.name, x.dtype.name.upper())
    # Java reads NaN and Infinity from text, and JSON has no other way to say them.
    data = [v if np.isfinite(v) else json.dumps(v) for v in np.ravel(x).astype(float).tolist()]
    return {"shape": x.shape, "type": kind, "data": data}


def _encode(part, dtype):
    if part is None or all(x is None for x in part):
        return None
    arrays = part if isinstance(part, list) else [part]
    return [None if x is None else x.astype(dtype) for x in arrays]


def _decode(array):
    return np.array(array["data"], float).reshape(array["shape"])


def _decoded(answer):
    if isinstance(answer, dict):
        is_array = answer.keys() == {"shape", "data"}
        return _decode(answer) if is_array else {k: _decoded(v) for k, v in answer.items()}
    return [*map(_decoded, answer)] if isinstance(answer, list) else answer


class Oracle:
    def __init__(self):
        self.process = subprocess.Popen(
            ["java", "-XX:TieredStopAtLevel=1", "-cp", classpath(), "oracle.Oracle"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )

    def close(self):
        self.process.communicate(timeout=60)

    def build(self, name, path, builder="Built"):
        """Save the network that `network(name)` of the Java class `builder` makes."""
        self._ask(build=name, builder=builder, model=str(path))

    def ask(self, handler, **request):
        """What `answer(request)` of the Java class `handler` returns, with arrays decoded."""
        return _decoded(self._ask(handler=handler, **request))

    def run(self, path, like, data, steps=0):
        """Run the zip at `path`, which holds a network of the kind and dtype of `like`."""
        trained = path.with_name("trained-by-dl4j.zip")
        answer = self._ask(
            model=str(path),
            trained=str(trained),
            graph=not isinstance(like, MultiLayerNetwork),
            steps=steps,
            features=_encode(data.features, like.dtype),
            labels=_encode(data.labels, like.dtype),
            features_masks=_encode(data.features_mask, like.dtype),
            labels_masks=_encode(data.labels_mask, like.dtype),
        )
        answer["outputs"] = [_decode(output) for output in answer["outputs"]]
        for key in {"params", "updater_state", "example_scores"} & answer.keys():
            answer[key] = _decode(answer[key]).ravel()
        return SimpleNamespace(**answer, trained=trained)

    def op(self, name, *arguments):
        """The results of an op, such as "math.clipByNorm", given Java's arguments in order.

        An array stands for an `SDVariable`, a list for a Java array, text for an enum's constant,
        and a dictionary for the calls to a configuration's builder.
        """
        return [_decode(output) for output in self._ask(op=name, arguments=arguments)["outputs"]]

    def op_names(self):
        """The names of all ops in SameDiff's namespaces."""
        return self._ask(op_names=True)["names"]

    def _ask(self, **request):
        print(json.dumps(request, default=_array), file=self.process.stdin, flush=True)
        log = []
        for line in self.process.stdout:
            if line.startswith("ANSWER "):
                answer = json.loads(line.removeprefix("ANSWER "))
                assert "error" not in answer, f"DL4J threw {answer['error'][:2000]}"
                return answer
            log.append(line)
        raise AssertionError(f"The JVM ended:\n{''.join(log)}")
