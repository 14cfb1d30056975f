import os
import subprocess
import sys

import pytest

from samediff.kernels import compile_cache

TRAIN = """
import jax, numpy as np
from samediff import MultiLayerNetwork, nn

hits = []
jax.monitoring.register_event_listener(lambda event, **_: hits.append("cache_hits" in event))
layers = [nn.Conv2D(8, 3), nn.MaxPool2D(2), nn.Output(2)]
net = MultiLayerNetwork(nn.ImageInput(8, 8, 1), layers, seed=0)
print(net.fit(np.ones((2, 1, 8, 8)), [0, 1], epochs=2).scores[-1], any(hits))
"""


@pytest.mark.thorough
def test_a_second_process_reads_what_the_first_compiled(tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    env |= {"SAMEDIFF_CACHE": str(tmp_path), "SAMEDIFF_COMPILE_CACHE": "on"}
    (first, missed), (second, hit) = (
        subprocess.check_output([sys.executable, "-c", TRAIN], env=env, text=True).split()
        for _ in range(2)
    )
    assert (first, missed, hit) == (second, "False", "True")
    assert any(tmp_path.glob("compiled/*/*"))


def test_the_oldest_programs_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(compile_cache, "_MOST_BYTES", 25)
    for age, name in enumerate("bdac"):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    compile_cache._prune(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "d"]
