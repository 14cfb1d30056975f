"""ONNX Runtime on the CPU, with all optimizations, on what PyTorch exports for each batch size."""

import io
import os

import onnxruntime
import torch

from benchmarks.with_torch import for_prediction


def predictor(case):
    module, features = for_prediction(case, device="cpu")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])

    def for_batch(size):
        file, x = io.BytesIO(), features(size)
        # This exporter takes a fraction of the newer one's time, and writes ONNX's own LSTM.
        torch.onnx.export(module, (x,), file, input_names=["x"], dynamo=False)
        session = onnxruntime.InferenceSession(file.getvalue(), options, ["CPUExecutionProvider"])
        feed = {"x": x.numpy()}
        return lambda: session.run(None, feed)[0]

    return for_batch
