"""A small transformer, written in ops, learns to reverse sequences of digits."""

import numpy as np

from samediff import DataSet, SameDiff, ops, train

TOKENS, STEPS, WIDTH, HEADS, BLOCKS = 10, 8, 32, 4, 2


def dense(name, x, n_out):
    with (sd := x.graph).name_scope(name):
        return x @ sd.var("w", shape=(x.shape[-1], n_out)) + sd.var("b", shape=(n_out,), init=0)


def norm(name, x):
    with (sd := x.graph).name_scope(name):
        gain, bias = sd.var("gain", shape=(WIDTH,), init=1), sd.var("bias", shape=(WIDTH,), init=0)
        return ops.nn.layer_norm(x, gain, bias)


def attention(x):
    batch, steps = x.length(0), x.length(1)
    heads = dense("qkv", x, 3 * WIDTH).reshape(batch, steps, 3, HEADS, WIDTH // HEADS)
    q, k, v = heads.permute(2, 0, 3, 1, 4)
    weights = ops.nn.softmax(q.mmul(k, transpose_b=True) / (WIDTH // HEADS) ** 0.5)
    return dense("out", (weights @ v).swapaxes(1, 2).reshape(batch, steps, WIDTH), WIDTH)


def transformer(dtype="float32"):
    sd = SameDiff(seed=0, dtype=dtype)
    tokens = sd.placeholder("tokens", (None, None), "int32")
    targets = sd.placeholder("targets", (None, None), "int32")
    x = sd.var("words", shape=(TOKENS, WIDTH))[tokens]
    x += sd.var("places", shape=(STEPS, WIDTH))[: tokens.length(1)]
    for block in range(BLOCKS):
        with sd.name_scope(f"block{block}"):
            x += attention(norm("norm1", x))
            x += dense("down", ops.nn.exact_gelu(dense("up", norm("norm2", x), 2 * WIDTH)), WIDTH)
    logits = dense("head", x, TOKENS)
    logits.argmax(-1).rename("predicted")
    ops.loss.sparse_softmax_cross_entropy(targets, logits).rename("loss").mark_as_loss()
    return sd


def reversals(count, seed):
    digits = np.random.default_rng(seed).integers(TOKENS, size=(count, STEPS))
    return DataSet(digits, digits[:, ::-1])


def main():
    sd, test = transformer(), reversals(200, seed=1)
    names = {"features": "tokens", "labels": "targets"}
    sd.fit(reversals(8192, seed=0), **names, updater=train.Adam(3e-3), batch_size=32)
    right = sd["predicted"].eval({"tokens": test.features}) == test.labels
    print(f"{right.mean():.1%} of the digits of new sequences are right.")


if __name__ == "__main__":
    main()
