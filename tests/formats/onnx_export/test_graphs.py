"""Graphs as ONNX files: control flow, free and computed sizes, and what is refused."""

import numpy as np
import pytest

from samediff import ConfigError, SameDiff, UnsupportedError, ops
from samediff.formats.onnx_export import model
from tests.formats.onnx_export.runtime import Exported, assert_close
from tests.ops.case import normal


def assert_same_as_on_arrays(function, declared, *shapes):
    """`function` is in ops, whose results on arrays other tests compare with their references."""
    sd = SameDiff()
    exported = Exported(sd, outputs=function(sd.placeholder("x", declared)))
    for shape in shapes:
        x = normal(*shape).astype("float32")
        assert_close(exported(x), function(x))


def test_branches_loops_and_functions():
    sd = SameDiff()
    x, n = sd.placeholder("x", (None, 2)), sd.placeholder("n", (), "int32")
    twice = sd.function(lambda a: a + a)

    def turn(count, y):
        return count + 1, sd.cond(count % 2 == 0, lambda: twice(y), lambda: y - x)

    _, looped = sd.while_loop(lambda count, _: count < n, turn, (0, x))
    total, sums = sd.scan(lambda s, row: (s + row, s * n), np.zeros(2, "float32"), x, reverse=True)
    exported = Exported(sd, outputs=[looped, total, sums])
    assert {"Loop", "Scan"} <= {*exported.operators}
    for rows, turns, factor in ((1, 0, 1), (4, 5, 2)):
        given = normal(rows, 2).astype("float32")
        later = given[::-1].cumsum(0)[::-1] - given
        expected = [given * factor, given.sum(0), later * turns]
        assert_close(exported(given, np.array(turns, "int32")), expected)


def test_sizes_that_the_graph_computes():
    sd = SameDiff()
    x = sd.placeholder("x", (None, None, 2))
    rows, steps = x.length(0), x.length(1)
    positions = sd.constant("positions", normal(9, 2).astype("float32"))
    outputs = [
        x + positions[:steps],
        x.reshape(rows * steps, -1),
        x[::-1, steps - 1, None],
        x[x > 0],
        x.put((0, slice(1, steps)), 7.0),
        ops.base.tile(x, repeats=(rows, 1, 1)),
        ops.base.repeat(x, repeats=steps, axis=2),
        ops.base.pad(x, padding=((0, 0), (rows, steps), (1, 0)), mode="reflect"),
        ops.base.fill(2.0, shape=ops.base.shape(x)),
        ops.base.arange(stop=steps),
        ops.linalg.tri(rows=steps),
        ops.base.var(x, axis=(0, 1)),
        ops.nn.dot_product_attention(x[:, 1:], x, x, causal=True, channels_last=True)[:, -1],
    ]
    exported = Exported(sd, outputs=outputs)
    for shape in ((1, 3, 2), (4, 5, 2)):
        a, (rows, steps, _) = normal(*shape).astype("float32"), shape
        changed, weights = a.copy(), np.exp(a @ a[:, -1, :, None] / np.sqrt(2))
        changed[0, 1:] = 7
        expected = [
            *(a + normal(9, 2)[:steps], a.reshape(-1, 2), a[::-1, -1, None], a[a > 0], changed),
            *(np.tile(a, (rows, 1, 1)), a.repeat(steps, 2)),
            np.pad(a, ((0, 0), (rows, steps), (1, 0)), "reflect"),
            *(np.full(shape, 2), np.arange(steps), np.tri(steps), a.var((0, 1))),
            (weights * a).sum(1) / weights.sum(1),
        ]
        assert_close(exported(a), expected)


@pytest.mark.thorough
def test_windows_over_images_of_any_size():
    w = normal(3, 2, 2, 2).astype("float32")

    def windows(x):
        ceiled = {"kernel": 3, "stride": 2, "padding": 1, "ceil_mode": True}
        return [
            ops.cnn.conv2d(x, w, stride=2, padding="same"),
            ops.cnn.conv2d(x, w, stride=(2, 3), padding="same_lower"),
            ops.cnn.deconv2d(x, w, stride=3, padding="same"),
            ops.cnn.max_pool2d(x, **ceiled),
            ops.cnn.avg_pool2d(x, **ceiled, count_padding=True),
            ops.cnn.avg_pool2d(x, kernel=3, stride=2, padding="same"),
            ops.cnn.avg_pool2d(x, kernel=2, padding=2, count_padding=True),
            *ops.cnn.max_pool2d_with_argmax(x, kernel=3, stride=2, padding="same"),
            ops.cnn.upsampling2d(x),
            ops.image.resize(x, size=(5, 9), channels_last=False),
            ops.image.resize(x, size=(5, 9), method="nearest", channels_last=False),
        ]

    assert_same_as_on_arrays(windows, (None, 2, None, None), (1, 2, 6, 7), (2, 2, 9, 4))


@pytest.mark.thorough
def test_the_activations_of_onnxs_recurrent_operators():
    w, rw, b = (normal(*shape).astype("float32") / 2 for shape in ((3, 8), (2, 8), (8,)))
    both = [np.stack([part[..., :6], part[..., 2:]]) for part in (w, rw, b)]
    pairs = [("relu", "hardsigmoid"), ("hardsigmoid", "softsign"), ("sigmoid", "tanh")]

    def recurrent(x):
        results = []
        for activation, gate in pairs:
            settings = {"activation": activation, "gate_activation": gate}
            results += [
                ops.rnn.lstm(x, w, rw, b, **settings),
                *ops.rnn.gru(x, *both, direction="bidirectional", **settings),
                ops.rnn.simple_rnn(x, w[:, :2], rw[:, :2], b[:2], activation=gate),
            ]
        return results

    assert_same_as_on_arrays(recurrent, (None, 3, None), (2, 3, 4))


def test_indexing_on_free_axes_is_numpys():
    rows, columns = np.array([[0], [-1]]), np.array([1, 0, 2])
    at = np.s_
    indices = [
        *(at[-1], at[..., None, ::-2], at[1:, None, -2], at[5:1:-1], at[rows], at[:, 1:, columns]),
        *(at[rows, :, columns], at[0, :, columns], at[:, rows, columns], at[None, rows, ..., 1]),
        *(at[:, rows, ..., columns], at[:, :, np.array([True, False, True])]),
    ]
    shapes = (2, 3, 3), (4, 5, 3)
    assert_same_as_on_arrays(lambda x: [x[index] for index in indices], (None, None, 3), *shapes)


def test_dropout_is_off_unless_it_is_forced_on():
    sd = SameDiff()
    x = sd.placeholder("x", (None,))
    off, on = (ops.nn.dropout(x, rate=0.75, training=mode) for mode in (None, True))
    with pytest.warns(UserWarning, match="runtime's own generator"):
        same, dropped = Exported(sd, outputs=[off, on])(np.ones(4000, "float32"))
    assert (same == 1).all()
    assert {*dropped} == {0, 4}
    assert 0.7 < (dropped == 0).mean() < 0.8


def test_the_outputs_are_the_last_values_that_are_not_for_training():
    sd = SameDiff()
    x, labels = sd.placeholder("x", (None, 2)), sd.placeholder("labels", (None, 2))
    scores = (x * sd.var("w", np.array([2, 3], "float32"))).rename("scores")
    (scores + 1).rename("out")
    ((scores - labels) ** 2).mean().rename("loss").mark_as_loss()
    exported = Exported(sd)
    assert (exported.inputs, exported.outputs) == (["x"], ["out"])
    assert_close(exported(np.ones((1, 2), "float32")), [[[3, 4]]])
    assert Exported(sd, outputs="loss").inputs == ["x", "labels"]
    assert_close(Exported(sd, outputs=["w", "x"])(np.ones((1, 2), "float32")), [[2, 3], [[1, 1]]])


def test_all_that_cannot_be_written_is_listed_at_once(monkeypatch):
    monkeypatch.setattr(model, "_MOST_BYTES", 35)
    sd = SameDiff()
    x = sd.placeholder("x", (3, 3))
    outputs = [
        ops.linalg.qr(ops.linalg.pinv(x).rename("inverse"))[0],
        ops.fft.real(ops.fft.fft(x)),
        sd.differentiate(x.sum(), x),
        sd.placeholder("shapeless", None) + sd.constant("large", np.ones(9, "float32")),
    ]
    with pytest.raises(UnsupportedError) as raised:
        Exported(sd, outputs=outputs)
    for text in ("pinv, at 'inverse'", "linalg.qr", "fft.fft", "gradient", "'shapeless'", "2 GB"):
        assert text in str(raised.value)


@pytest.mark.parametrize(
    "options", [{"masks": True}, {"normalizer": True}, {"outputs": []}, {"outputs": "z"}, {}]
)
def test_options_that_do_not_suit_a_graph(options):
    sd = SameDiff()
    sd.placeholder("x", (2,))
    with pytest.raises(ConfigError, match=r"`masks`|`outputs`|'z'"):
        Exported(sd, **options)


def test_attention_and_layer_norm_at_fixed_sizes_that_their_kernels_take():
    sd = SameDiff()
    y = ops.nn.layer_norm(x := sd.placeholder("x", (4, 32, 32)))
    ops.nn.dot_product_attention(y, x, y, causal=True, channels_last=True).rename("y")
    given = np.random.default_rng(0).normal(size=x.shape).astype("float32")
    assert_close(Exported(sd)(given), sd.output({"x": given}, "y")["y"], 1e-4)
