"""Recurrent layers, their wrappers, and attention."""

from samediff import nn, train
from tests.networks.parts import chain, graph


def graves(channels_last):
    """The masked steps leave the bidirectional layer as zeros, which `MaskZero` finds again."""
    return chain(
        nn.SequenceInput(3, channels_last=channels_last),
        nn.GravesLSTM(2, forget_bias=0.5, recurrent_weight_init="relu"),
        nn.MaskLayer(),
        nn.GravesBidirectionalLSTM(3, activation="softsign"),
        nn.MaskZero(nn.SimpleRnn(2)),
        nn.TimeDistributed(nn.Dense(4, activation="softmax", l1=0.01)),
        nn.RnnOutput(2),
        l2=0.01,
    )


def attention(channels_last):
    return graph(
        {"x": nn.SequenceInput(3, channels_last=channels_last)},
        {
            "self": (nn.SelfAttention(4, heads=2, updater=train.Nesterovs(0.05)), "x"),
            "recurrent": (nn.RecurrentAttention(2, heads=3, head_size=2), "self"),
            "cross": (nn.Attention(3, heads=2, head_size=4), "x", "self", "recurrent"),
            "pool": (nn.GlobalPool("avg"), "cross"),
            "out": (nn.Output(2), "pool"),
        },
        l2=0.01,
    )


def gated(channels_last):
    return chain(
        nn.SequenceInput(3, channels_last=channels_last),
        nn.GRU(2, reset_after=channels_last),
        nn.SimpleRnn(3, layer_norm=True, gain_init=0.7),
        nn.LastTimeStep(nn.LearnedSelfAttention(4, heads=2, queries=2)),
        nn.Output(2),
    )


NETWORKS = {
    "graves": graves(False),
    "graves_channels_last": graves(True),
    "attention": attention(False),
    "attention_channels_last": attention(True),
    "gated": gated(False),
    "gated_channels_last": gated(True),
}
MASKED = ["graves", "attention"]
NATIVE_ONLY = ["gated", "gated_channels_last"]
NOT_TRAINED_ALIKE = ["attention", "attention_channels_last"]
