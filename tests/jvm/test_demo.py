"""The main job: `make demo`, and its zip in real DL4J."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import samediff

EXAMPLE = Path(__file__).parents[2] / "examples" / "lenet_mnist.py"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    pytest.importorskip("mlxtend")
    folder = tmp_path_factory.mktemp("demo")
    env = os.environ | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "0", "XLA_FLAGS": ""}
    return subprocess.check_output(
        [sys.executable, EXAMPLE], cwd=folder, env=env, text=True
    ), folder


def test_the_demo_reads_held_out_digits(demo):
    printed, _ = demo
    assert "On 1000 held-out images" in printed
    assert float(re.search(r"Accuracy +(\S+)", printed)[1]) >= 0.96


def test_dl4j_gives_the_demos_outputs(dl4j, demo):
    from mlxtend.data import mnist_data

    path = demo[1] / "lenet.zip"
    net, rows = samediff.load(path), mnist_data()[0][::20] / 255
    for x in (rows, rows.reshape(-1, 1, 28, 28)):
        theirs = dl4j.run(path, net, samediff.DataSet(x))
        assert_allclose(net.output(x), theirs.outputs[0], rtol=0, atol=1e-5)
