"""Recurrent layers, their wrappers, and attention."""

import numpy as np

from samediff import nn, train
from tests.networks import parts
from tests.networks.parts import chain, graph


def graves(channels_last):
    return chain(
        nn.SequenceInput(3, channels_last=channels_last),
        nn.GravesLSTM(2, forget_bias=0.5, recurrent_weight_init="relu"),
        nn.MaskLayer(),
        nn.GravesBidirectionalLSTM(3, gate_activation="hardsigmoid"),
        nn.SimpleRnn(3, layer_norm=True, gain_init=0.7),
        nn.RnnOutput(2),
        l2=0.01,
    )


def zero_padded(channels_last):
    return chain(
        nn.SequenceInput(3, channels_last=channels_last),
        nn.MaskZero(nn.LSTM(3), value=-1),
        nn.TimeDistributed(nn.Dense(4, activation="softmax", l1=0.01)),
        nn.RnnOutput(2),
    )


def attention(channels_last):
    return graph(
        {"x": nn.SequenceInput(3, channels_last=channels_last)},
        {
            "self": (nn.SelfAttention(4, heads=2, updater=train.Nesterovs(0.05)), "x"),
            "recurrent": (nn.RecurrentAttention(2, heads=3, head_size=2), "self"),
            "cross": (nn.Attention(3, heads=2, head_size=4), "x", "self", "recurrent"),
            "learned": (nn.LearnedSelfAttention(queries=2), "cross"),
            "pool": (nn.GlobalPool("avg"), "learned"),
            "out": (nn.Output(2), "pool"),
        },
        l2=0.01,
    )


def _padded_with_minus_one(net, **options):
    data = parts.data_for(net, **options)
    steps = np.moveaxis(data.features[0], 1 if net.inputs["input"].channels_last else 2, 1)
    steps[1, 2:] = steps[3, 4:] = -1
    return data


NETWORKS = {
    "graves": graves(False),
    "graves_channels_last": graves(True),
    "zero_padded": zero_padded(False),
    "zero_padded_channels_last": zero_padded(True),
    "attention": attention(False),
    "attention_channels_last": attention(True),
    "gated": chain(
        nn.SequenceInput(3),
        nn.Bidirectional(nn.GRU(2, reset_after=False)),
        nn.LastTimeStep(nn.GRU(2)),
        nn.Output(2),
    ),
}
MASKED = ["graves", "graves_channels_last", "attention", "attention_channels_last"]
NATIVE_ONLY = ["gated"]
DATA = dict.fromkeys(["zero_padded", "zero_padded_channels_last"], _padded_with_minus_one)
