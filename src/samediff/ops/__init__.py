"""Operations on arrays, by DL4J's namespaces. Layers write their `forward` in these."""

from samediff.ops import base, cnn, math, nn, rnn

__all__ = ["base", "cnn", "math", "nn", "rnn"]
