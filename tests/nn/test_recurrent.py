"""Recurrent layers and their wrappers, called eagerly on channels-last arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import UnsupportedError, nn
from samediff.nn.layers.base import Context
from tests.ops.case import normal

KIND = nn.SequenceInput(4, channels_last=True)
X = normal(3, 6, 4)


def params_of(layer):
    specs = layer.param_specs(KIND).items()
    return {name: normal(*param.shape, seed=n) for n, (name, param) in enumerate(specs)}


def run(layer, x, mask=None, memory=None):
    ctx = Context((mask,), {}, None, {})
    ctx._memory = memory
    return layer.forward(params_of(layer), x, ctx=ctx)


@pytest.mark.parametrize("layer", [nn.LSTM(2), nn.SimpleRnn(2)], ids=lambda x: type(x).__name__)
def test_a_sequence_in_pieces_gives_what_the_whole_does(layer):
    memory = {name: np.zeros((3, width)) for name, width in layer._memory(KIND).items()}
    pieces = [run(layer, piece, memory=memory) for piece in np.split(X, 2, axis=1)]
    assert_allclose(np.concatenate(pieces, axis=1), run(layer, X), rtol=1e-12)
    assert_allclose(memory["h"], pieces[-1][:, -1])


def test_a_bidirectional_layer_needs_the_whole_sequence():
    with pytest.raises(UnsupportedError, match="backward half"):
        nn.LastTimeStep(nn.Bidirectional(nn.LSTM(2)))._memory(KIND)
