"""Networks that mix several families of layers."""

from samediff import nn, train
from samediff.ops.nn import ACTIVATIONS
from tests.networks.parts import IDS, STEPS, chain, graph


def cnn(channels_last):
    return chain(
        nn.ImageInput(11, 9, 2, channels_last=channels_last),
        nn.Conv2D(4, (3, 2), padding=(1, 0), dilation=(1, 2), activation="tanh"),
        nn.MaxPool2D(3, stride=2, padding=1),
        nn.BatchNorm(decay=0.7),
        nn.Conv2D(3, 2, stride=(2, 1), padding="same", bias=False),
        nn.AvgPool2D(2, stride=1, padding="same"),
        nn.Dense(4, activation="sigmoid"),
        nn.Output(3),
        l2=0.01,
    )


def residual(channels_last):
    return graph(
        {"image": nn.ImageInput(6, 5, 2, channels_last=channels_last), "meta": nn.VectorInput(4)},
        {
            "out": (nn.Output(3), "both"),
            "conv": (nn.Conv2D(2, 3, padding="same", bias=False), "image"),
            "norm": (nn.BatchNorm(log_std=True, eps=1e-3), "conv"),
            "sum": (nn.ElementWise("add"), "norm", "image"),
            "stack": (nn.Merge(), "sum", "conv"),
            "relu": (nn.Activation("relu"), "stack"),
            "window": (nn.AvgPool2D(3, stride=1, padding=1, count_padding=True), "relu"),
            "max": (nn.GlobalPool("max"), "window"),
            "avg": (nn.GlobalPool("avg"), "relu"),
            "both": (nn.Merge(), "max", "meta", "avg"),
            "value": (nn.Output(2, loss="mse"), "window"),
        },
        outputs=["out", "value"],
        updater=train.Nesterovs(0.01, momentum=0.8),
    )


def tagger(channels_last):
    return chain(
        nn.SequenceInput(3, channels_last=channels_last),
        nn.LSTM(4),
        nn.Dropout(keep=1.0),
        nn.Dense(5, activation="sigmoid"),
        nn.LSTM(3, activation="softsign", gate_activation="hardsigmoid"),
        nn.RnnOutput(3),
        l1=0.01,
    )


def two_sequences(channels_last, mode):
    kind = nn.SequenceInput(3, channels_last=channels_last)
    return graph(
        {"a": kind, "b": kind},
        {
            "lstm": (nn.LSTM(4), "a"),
            "dense": (nn.Dense(4, activation="tanh"), "b"),
            "product": (nn.ElementWise("product"), "lstm", "dense"),
            "both": (nn.Merge(), "product", "dense"),
            "pool": (nn.GlobalPool(mode), "both"),
            "out": (nn.Output(2), "pool"),
        },
    )


def resampled(channels_last):
    """The response norm comes first, since DL4J's gradient through it is not the true one."""
    return chain(
        nn.ImageInput(5, 4, 3, channels_last=channels_last),
        nn.LocalResponseNorm(n=3, k=1.5, alpha=0.3, beta=0.6),
        nn.Deconv2D(2, (3, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 2), activation="tanh"),
        nn.ZeroPadding2D(((1, 0), (2, 1))),
        nn.DepthwiseConv2D((2, 3), multiplier=2, stride=(1, 2), padding="same"),
        nn.PReLU(shared_axes=(2,)),
        nn.Upsampling2D((1, 2)),
        nn.Cropping2D(((0, 2), 1)),
        nn.SeparableConv2D(2, (3, 2), multiplier=2, padding=(1, 1), dilation=(1, 2)),
        nn.SpaceToDepth(2),
        nn.PNormPool2D(2, stride=1, p=3),
        nn.Deconv2D(2, (3, 2), stride=2, padding="same", bias=False),
        nn.MaxPool2D(2, stride=1, dilation=(2, 1), padding="same"),
        nn.AvgPool2D(2, stride=1, dilation=(1, 2), padding=1),
        nn.GlobalPool("pnorm", p=3),
        nn.ElementWiseMultiplication(activation="tanh"),
        nn.LossLayer(),
    )


def words(channels_last):
    return chain(
        nn.SequenceInput(1, channels_last=channels_last),
        nn.EmbeddingSequence(IDS, 3),
        nn.Conv1D(4, 2, padding="causal", dilation=2, activation="tanh"),
        nn.AvgPool1D(3, stride=1, padding=1),
        nn.Conv1D(2, 3, stride=2, padding="causal", bias=False),
        nn.MaxPool1D(2, stride=1, padding="same"),
        nn.Conv1D(3, 2, padding=1, activation="sigmoid"),
        nn.PNormPool1D(2),
        nn.SimpleRnn(2),
        nn.GlobalPool("pnorm"),
        nn.Output(2),
        l2=0.01,
    )


def stretched(channels_last):
    """DL4J does not resize masks, so it runs this one without."""
    return chain(
        nn.SequenceInput(3, channels_last=channels_last),
        nn.Conv1D(2, 3, padding="same", activation="tanh"),
        nn.Upsampling1D(2),
        nn.ZeroPadding1D((1, 2)),
        nn.Conv1D(2, 2),
        nn.Cropping1D((2, 1)),
        nn.PReLU(shared_axes=(1 if channels_last else 2,)),
        nn.GlobalPool("avg"),
        nn.Output(2),
    )


def both_ways(channels_last):
    return chain(
        nn.SequenceInput(3, channels_last=channels_last),
        nn.Bidirectional(nn.SimpleRnn(2, l2=0.05), name="both"),
        nn.Bidirectional(nn.SimpleRnn(3, activation="softsign"), "product"),
        nn.RnnOutput(2),
    )


def encoder_decoder(channels_last):
    return graph(
        {"text": nn.SequenceInput(3, channels_last=channels_last)},
        {
            "last": (nn.LastTimeStep(nn.Bidirectional(nn.SimpleRnn(2), "average")), "text"),
            "gated": (nn.LastTimeStep(nn.LSTM(2)), "text"),
            "all": (nn.Merge(), "last", "gated"),
            "again": (nn.RepeatVector(STEPS, channels_last=channels_last), "all"),
            "lstm": (nn.Bidirectional(nn.LSTM(2, updater=train.Sgd(0.1)), "add"), "again"),
            "out": (nn.RnnOutput(2), "lstm"),
        },
    )


def volumes(channels_last):
    """DL4J pads and crops only channels-first volumes."""
    edges = nn.ZeroPadding3D(((1, 0), (0, 2), 1)), nn.Cropping3D(((0, 1), (1, 0), (2, 0)))
    return graph(
        {"x": nn.VolumeInput(4, 5, 3, 2, channels_last=channels_last), "id": nn.VectorInput(1)},
        {
            "row": (nn.Embedding(IDS, 2, bias=True, activation="tanh"), "id"),
            "conv": (nn.Conv3D(3, (2, 3, 2), stride=(1, 2, 1), padding="same"), "x"),
            "up": (nn.Upsampling3D((1, 2, 1)), "conv"),
            **({} if channels_last else {"pad": (edges[0], "up"), "crop": (edges[1], "pad")}),
            "avg": (
                nn.AvgPool3D((2, 3, 2), stride=2, padding=1),
                "up" if channels_last else "crop",
            ),
            "deconv": (nn.Deconv3D(2, (2, 1, 3), stride=(1, 2, 1), activation="tanh"), "avg"),
            "max": (nn.MaxPool3D((2, 2, 1), dilation=(2, 1, 1)), "deconv"),
            "flat": (nn.Dense(2), "max"),
            "pool": (nn.GlobalPool("avg"), "deconv"),
            "all": (nn.Merge(), "flat", "pool", "row"),
            "out": (nn.Output(2), "all"),
        },
    )


def combined(mode):
    return graph(
        {"x": nn.VectorInput(4)},
        {
            "a": (nn.Dense(3), "x"),
            "b": (nn.Dense(3, activation="tanh"), "x"),
            "shifted": (nn.Shift(-0.25), "a"),
            "scaled": (nn.Scale(1.5), "b"),
            "both": (nn.ElementWise(mode), "shifted", "scaled"),
            "out": (nn.Output(2), "both"),
        },
    )


def scored(n_out, **settings):
    return chain(nn.VectorInput(4), nn.Output(n_out, **settings), updater=train.Sgd(0.1))


def side_by_side(*activations):
    """In a chain, one activation that gives 0 would hide all before it."""
    layers = {f"d{i}": (nn.Dense(2, activation=name), "x") for i, name in enumerate(activations)}
    joined = {"all": (nn.Merge(), *layers), "out": (nn.Output(3), "all")}
    return graph({"x": nn.VectorInput(4)}, layers | joined)


# These draw numbers, or DL4J lacks them, or its constants or gradients are not exact.
APART = ("rrelu", "gelu", "rationaltanh")

NETWORKS = {
    "activations": side_by_side(
        *(name for name in ACTIVATIONS if not name.endswith(APART)),
        "relu(max=0.5)",
        "relu(max=1, threshold=0.25, negative_slope=0.5)",
        "thresholdedrelu(0.25)",
    ),
    "activation_beside_its_input": graph(
        {"x": nn.VectorInput(3)},
        {
            "relu": (nn.Activation("relu"), "x"),
            "dense": (nn.Dense(3), "relu"),
            "drop": (nn.Dropout(keep=1.0), "dense"),
            "tanh": (nn.Activation("tanh"), "drop"),
            "sum": (nn.ElementWise("add"), "x", "dense", "tanh"),
            "out": (nn.Output(2), "sum"),
        },
    ),
    "updater_blocks": chain(
        nn.VectorInput(4),
        nn.Dense(3, activation="tanh", name="first"),
        nn.Dense(4, bias=False, l1=0.02, weight_init="relu"),
        nn.BatchNorm(),
        nn.Dense(3, activation="tanh", weight_decay=train.WeightDecay(0.01, apply_lr=False)),
        nn.Dense(2, updater=train.Sgd(0.2), l2=0.1),
        nn.Dense(3, updater=train.Nesterovs(0.05)),
        nn.Output(3, updater=train.Adam(0.02, beta1=0.8, beta2=0.9, eps=1e-3)),
        updater=train.Adam(0.01),
        weight_decay=0.05,
    ),
    "normalized_steps": chain(
        nn.SequenceInput(3),
        nn.BatchNorm(),
        nn.LSTM(4),
        nn.Activation("softmax"),
        nn.RnnOutput(2, loss="mse"),
    ),
    "cnn": cnn(False),
    "cnn_channels_last": cnn(True),
    "residual": residual(False),
    "residual_channels_last": residual(True),
    "tagger": tagger(False),
    "tagger_channels_last": tagger(True),
    **{f"sequences_{mode}": two_sequences(False, mode) for mode in ("max", "avg", "sum")},
    "sequences_channels_last": two_sequences(True, "avg"),
    **{
        build.__name__ + suffix: build(bool(suffix))
        for build in (resampled, words, stretched, both_ways, encoder_decoder, volumes)
        for suffix in ("", "_channels_last")
    },
    **{mode: combined(mode) for mode in ("subtract", "average", "max")},
    **{loss: scored(3, loss=loss) for loss in ("negativeloglikelihood", "xent", "l1", "l2", "mae")},
    "binary": scored(1, loss="xent"),
    "softmax_mse": scored(3, activation="softmax", loss="mse"),
}


QUICK = (
    "updater_blocks",
    "cnn",
    "residual_channels_last",
    "tagger",
    "sequences_max",
    "max",
    "xent",
    "words_channels_last",
)


MASKED = [
    x for x in NETWORKS if x.startswith(("tagger", "sequences", "xent", "residual", "both_ways"))
]
# DL4J pools masks, and gathers the last unmasked steps, in float32 whatever the network's type.
MASKED_IN_FLOAT32 = [name for name in NETWORKS if name.startswith(("words", "encoder"))]
