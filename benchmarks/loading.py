"""Time and peak memory of opening a 500 MB model: `python -m benchmarks.loading`."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

_MAKE = """
import sys
from samediff import MultiLayerNetwork, nn, train
width, updater = (8200, train.Sgd()) if sys.argv[2] == "plain" else (2730, train.Adam())
layers = [nn.Dense(width), nn.Dense(4096), nn.Output(10)]
MultiLayerNetwork(nn.VectorInput(11_200), layers, updater=updater).save(sys.argv[1])
"""
_OPEN = """
import re, sys, time
start = time.perf_counter()
import samediff
samediff.load(sys.argv[1]).iteration
peak = re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - start, 1024 * int(peak))
"""


def _run(code: str, *arguments: object) -> str:
    return subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True)


def _deflate(path: Path) -> None:
    """Compress the entries, as DL4J does."""
    packed = path.with_name("packed")
    with (
        zipfile.ZipFile(path) as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
    packed.replace(path)


def main() -> None:
    print("| File | MB of arrays | Seconds | Peak memory, as a multiple |\n|-|-:|-:|-:|")
    cases = [("zip", "plain"), ("zip", "deflated"), ("zip", "adam"), ("samediff", "plain")]
    with tempfile.TemporaryDirectory() as folder:
        for suffix, kind in cases:
            path = Path(folder, f"model.{suffix}")
            _run(_MAKE, path, "adam" if kind == "adam" else "plain")
            with zipfile.ZipFile(path) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
            if kind == "deflated":
                _deflate(path)
            seconds, peak = map(float, _run(_OPEN, path).split())
            print(f"| .{suffix}, {kind} | {size / 1e6:.0f} | {seconds:.1f} | {peak / size:.2f} |")


if __name__ == "__main__":
    main()
