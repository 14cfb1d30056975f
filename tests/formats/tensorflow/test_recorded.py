"""The frozen graphs of DL4J's test resources, against TensorFlow's recorded outputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff.formats import tensorflow

pytest.importorskip("tensorboard")

SAMPLE = [
    "cnn2d_nn-nchw_b1_k2_s2_SAME",
    "conv_0",
    "fused_batch_norm-float16_nhwc",
    "g_03",
    "g_07",
    "log_softmax-emptyArrayTest-rank4_float32",
    "matmul-rank5_batch2-2-2_ta_tb",
    "pad-rank3Pone_const10",
    "reductions-max_scalar",
    "simpleif_0",
    "simplewhile_nested",
    "split-rank2_8-7_sz5-3_axis0",
]


def check(folder):
    path = folder / "model.pb"
    assert tensorflow.is_graph_def(path.read_bytes()[:4096], path.stat().st_size)
    with np.load(folder / "io.npz") as recorded:
        feeds = {key[3:]: recorded[key] for key in recorded if key.startswith("in:")}
        expected = {key[4:]: recorded[key] for key in recorded if key.startswith("out:")}
    outputs = tensorflow.read(path).output(feeds, *expected)
    for name, array in expected.items():
        close = 2e-3 if array.dtype == np.float16 else 1e-4
        assert_allclose(outputs[name], array, rtol=close, atol=close, strict=True)


@pytest.mark.parametrize("case", SAMPLE)
def test_a_sample_gives_its_recorded_outputs(fixtures, case):
    check(fixtures / "tensorflow" / case)


@pytest.mark.exhaustive
def test_all_give_their_recorded_outputs(fixtures):
    folders, failures = sorted((fixtures / "tensorflow").iterdir()), []
    for folder in folders:
        try:
            check(folder)
        except Exception as error:
            failures.append(f"{folder.name}: {error!r}")
    assert folders
    assert not failures, "\n".join(failures)
