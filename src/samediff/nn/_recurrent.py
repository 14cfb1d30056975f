"""More names of `nn`."""

from samediff.nn.layers.attention import (
    Attention,
    LearnedSelfAttention,
    RecurrentAttention,
    SelfAttention,
)
from samediff.nn.layers.recurrent import GRU, GravesBidirectionalLSTM, GravesLSTM
from samediff.nn.layers.wrappers import MaskLayer, MaskZero, TimeDistributed

__all__ = [
    "GRU",
    "Attention",
    "GravesBidirectionalLSTM",
    "GravesLSTM",
    "LearnedSelfAttention",
    "MaskLayer",
    "MaskZero",
    "RecurrentAttention",
    "SelfAttention",
    "TimeDistributed",
]
