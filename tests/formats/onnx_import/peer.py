"""ONNX Runtime as the reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose


def assert_as_runtime(sd, path, *batches, atol=1e-5):
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    names = [y.name for y in session.get_outputs()]
    for feeds in batches:
        results = sd.output(feeds, *names)
        for name, expected in zip(names, session.run(names, feeds), strict=True):
            got = results[name]
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), name
            assert_allclose(got, expected, rtol=1e-4, atol=atol, err_msg=name)
            if sd[name].shape is not None:
                assert all(n in (None, m) for n, m in zip(sd[name].shape, got.shape, strict=True))


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)
