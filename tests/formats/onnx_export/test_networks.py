"""Networks in ONNX Runtime give what they give here, which other tests compare with DL4J."""

import warnings

import numpy as np
import pytest

import samediff
from samediff import nn
from tests.formats.onnx_export.runtime import Exported, assert_close
from tests.networks import NETWORKS, perturbed

SAMPLE = {"cnn": (), "tagger": (), "residual": pytest.mark.thorough}
SIZES = [(1, 12), (3, 17)]
"""Examples, and the size of every other free axis."""
SIDES = {"6330ea": 32, "bc72c0": 28, "convolutionalModel": 3}
"""The size of the images, for the users' files that need one and do not state it."""


def batch(net, examples, length):
    rng = np.random.default_rng(examples)
    shapes = [(examples, *(n or length for n in kind.shape)) for kind in net.inputs.values()]
    features = [rng.normal(size=shape).astype(net.dtype) for shape in shapes]
    if any(isinstance(x, nn.Embedding | nn.EmbeddingSequence) for x in net.layers.values()):
        features[-1] = rng.integers(7, size=shapes[-1]).astype(net.dtype)
    return features


def masks_for(net, features):
    """Each example is two steps shorter than the one before."""

    def mask(x, kind):
        steps = x.shape[1 if kind.channels_last else 2]
        lengths = np.maximum(steps - 2 * np.arange(1, len(x) + 1), 1)
        return (np.arange(steps) < lengths[:, None]).astype(x.dtype)

    pairs = zip(features, net.inputs.values(), strict=True)
    return [mask(x, kind) if isinstance(kind, nn.SequenceInput) else None for x, kind in pairs]


def assert_same_outputs(net, masked=False, side=None, **options):
    exported = Exported(net, masks=masked, **options)
    assert exported.outputs == [*net.outputs]
    assert exported.inputs[: len(net.inputs)] == [*net.inputs]
    for examples, length in SIZES:
        features = batch(net, examples, side or length)
        masks = masks_for(net, features) if masked else []
        expected = net.output(*features, masks=masks or None)
        got = exported(*features, *(mask for mask in masks if mask is not None))
        assert_close(got, expected, 1e-4)


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=SAMPLE.get(x, pytest.mark.exhaustive)) for x in NETWORKS]
)
def test_every_layer_at_two_batch_sizes_and_lengths(name):
    net = perturbed(name, "float32")
    assert_same_outputs(net)
    if any(isinstance(kind, nn.SequenceInput) for kind in net.inputs.values()):
        assert_same_outputs(net, masked=True)


@pytest.mark.exhaustive
def test_the_models_of_dl4js_users(fixtures):
    paths = [x for x in sorted((fixtures / "users").iterdir()) if x.suffix in (".zip", ".bin")]
    assert len(paths) >= 13
    for path in paths:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of what old files leave unsaid.
            net = samediff.load(path)
        side = next((n for word, n in SIDES.items() if word in path.name), None)
        assert_same_outputs(net, side=side, normalizer=False)
        if any(isinstance(kind, nn.SequenceInput) for kind in net.inputs.values()):
            assert_same_outputs(net, masked=True)
        if net.normalizer:
            (x,) = batch(net, 3, side)
            assert_close(Exported(net, normalizer=True)(x), net.output(net.normalizer.transform(x)))
