"""Exported files in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from samediff import SameDiff
from samediff.formats.onnx_export import to_bytes


class Exported:
    """A model's file, which has passed ONNX's checker."""

    def __init__(self, model, **options):
        runtime = pytest.importorskip("onnxruntime")
        content = to_bytes(
            model if isinstance(model, SameDiff) else model.__getstate__(), **options
        )
        self.proto = onnx.load_from_string(content)
        onnx.checker.check_model(self.proto, full_check=True)
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 3
        self.session = runtime.InferenceSession(content, settings, ["CPUExecutionProvider"])
        self.inputs = [x.name for x in self.proto.graph.input]
        self.outputs = [y.name for y in self.proto.graph.output]
        self.operators = [node.op_type for node in self.proto.graph.node]

    def __call__(self, *arrays):
        return self.session.run(None, dict(zip(self.inputs, arrays, strict=True)))


def assert_close(got, expected, tolerance=1e-5):
    expected = expected if isinstance(expected, list | tuple) else [expected]
    assert [y.shape for y in got] == [np.shape(y) for y in expected]
    for ours, theirs in zip(got, expected, strict=True):
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
