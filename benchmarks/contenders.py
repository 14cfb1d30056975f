"""Who is timed, with which settings, and the process that each runs in."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from benchmarks import with_dl4j
from benchmarks.workloads import WORKLOADS

ROOT = Path(__file__).parent.parent
CACHE = Path(os.environ.get("BENCHMARK_CACHE") or ROOT / ".benchmark_cache")
"""What the peers have compiled. It shortens later runs, and changes no time."""
CORES = len(os.sched_getaffinity(0))

# Like samediff, a tuned peer keeps freed memory and so does not fault it in again at each step.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": 0, "MALLOC_TRIM_THRESHOLD_": 2**36}
_INDUCTOR = {"TORCHINDUCTOR_CACHE_DIR": CACHE / "torch", "TORCHINDUCTOR_COMPILE_THREADS": 1}
_KERAS = {
    "KERAS_BACKEND": "jax",
    "JAX_COMPILATION_CACHE_DIR": CACHE / "keras",
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",  # Else XLA allocates where no memory is kept.
    "JAX_DEFAULT_MATMUL_PRECISION": "highest",
}


@dataclass(frozen=True)
class Contender:
    title: str
    module: str
    needs: tuple[str, ...] = ()
    """Python packages, or for DL4J programs."""
    functions: dict = field(default_factory=lambda: {"train": "trainer"})
    """The module's function for each task that the contender takes part in."""
    settings: dict = field(default_factory=dict)
    environment: dict = field(default_factory=dict)
    workloads: tuple[str, ...] = tuple(WORKLOADS)

    def missing(self):
        find = shutil.which if self.module == "with_dl4j" else find_spec
        return [name for name in self.needs if not find(name)]

    def command(self, case, task):
        if self.module == "with_dl4j":
            return with_dl4j.command(case)
        arguments = case.folder, self.module, self.functions[task], json.dumps(self.settings)
        return [sys.executable, "-m", "benchmarks.worker", *arguments]


_BOTH = {"train": "trainer", "predict": "predictor"}
_TORCH, _TUNED = ("with_torch", ("torch",)), {"tuned": True}
CONTENDERS = {
    "samediff": Contender("samediff", "ours", functions=_BOTH),
    "graph": Contender(
        "samediff, as a graph",
        "ours",
        functions=_BOTH,
        settings={"as_graph": True},
        workloads=("tiny_mlp", "mlp", "lenet", "resnet", "lstm"),
    ),
    "by_batch": Contender(
        "samediff, a `fit` for each batch",
        "ours",
        functions={"train": "trainer_by_batch"},
        workloads=("tiny_mlp",),
    ),
    "torch": Contender("PyTorch eager", *_TORCH, _BOTH),
    "torch_tuned": Contender("PyTorch tuned", *_TORCH, _BOTH, _TUNED, _KEEP_MEMORY),
    "torch_serial": Contender(
        "PyTorch, one thread", *_TORCH, _BOTH, _TUNED, {"OMP_NUM_THREADS": 1}, ("tiny_mlp",)
    ),
    "torch_compile": Contender(
        "`torch.compile`",
        *_TORCH,
        settings=_TUNED | {"compiled": True},
        environment=_KEEP_MEMORY | _INDUCTOR,
    ),
    "keras": Contender("Keras on JAX", "with_keras", ("keras",), environment=_KEEP_MEMORY | _KERAS),
    "dl4j": Contender(
        "DL4J",
        "with_dl4j",
        ("java", "mvn"),
        environment=_KEEP_MEMORY | with_dl4j.environment(),
        # No layer of DL4J's normalizes a residual sum, and its attention has no biases.
        workloads=tuple(name for name in WORKLOADS if name != "transformer"),
    ),
    "onnxruntime": Contender(
        "ONNX Runtime",
        "with_onnxruntime",
        ("onnxruntime", "onnx", "torch"),
        {"predict": "predictor"},
    ),
}


class Process:
    """A contender on one case. It is suspended between requests, so that no idle thread spins."""

    def __init__(self, contender, case, task, cache=None):
        self.title, self.case = contender.title, case
        own = {
            "OMP_NUM_THREADS": CORES,
            "SAMEDIFF_CACHE": cache or case.folder / "cache",
            "SAMEDIFF_COMPILE_CACHE": "on" if cache else "off",
            "PYTHONDONTWRITEBYTECODE": "",  # An installed package has its bytecode.
        }
        self._child = subprocess.Popen(
            contender.command(case, task),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=ROOT,
            # The system hangs up on an orphaned group with a suspended member. In a group of its
            # own, that happens if the benchmark is killed, but not if it runs in the background.
            process_group=0,
            env=os.environ | {k: str(v) for k, v in (own | contender.environment).items()},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.kill()
        self._child.communicate()

    def ask(self, request):
        """Send a request, as `worker` describes them. The answer gains the page faults taken."""
        before, log = self._faults(), []
        self._child.send_signal(signal.SIGCONT)
        if self._child.poll() is None:
            print(request, file=self._child.stdin, flush=True)
        for line in self._child.stdout:
            if answer := line.partition("ANSWER ")[2]:
                self._child.send_signal(signal.SIGSTOP)
                return json.loads(answer) | {"faults": self._faults() - before}
            log.append(line)
        status, tail = self._child.wait(), "".join(log[-40:])
        raise SystemExit(f"{self.title} ended with status {status} at {request!r}:\n{tail}")

    def peak_megabytes(self):
        return int(self._status("status").partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def _faults(self):
        return int(self._status("stat").rpartition(")")[2].split()[7])

    def _status(self, file):
        return Path(f"/proc/{self._child.pid}/{file}").read_text()
