"""Networks with every vertex and every reshaping layer."""

from samediff import nn
from tests.networks.parts import STEPS, chain, graph


def _of_sequences(last):
    x = nn.SequenceInput(3, channels_last=last)
    layers = {
        "rnn": (nn.SimpleRnn(4, activation="tanh"), "x"),
        "back": (nn.ReverseTimeSeries(), "rnn", "x"),
        "unit": (nn.L2Normalize(axis="features"), "back"),
        "some": (nn.Subset(1, 3), "unit"),
        "gate": (nn.Subset(0, 1), "rnn"),
        "gated": (nn.ElementWise("product"), "some", "gate"),
        "last": (nn.LastStep(), "gated", "x"),
        "out": (nn.Output(3), "last"),
    }
    if last:  # DL4J would take the features of such an input for its steps.
        return graph({"x": x}, layers)
    layers |= {
        "again": (nn.DuplicateToTimeSeries(), "last", "x"),
        "both": (nn.Merge(), "again", "back"),
        "out": (nn.RnnOutput(3), "both"),
    }
    return graph({"x": x}, layers)


def _of_images(last):
    image = nn.ImageInput(3, 3, 2, channels_last=last)
    return graph(
        {"a": image, "b": image},
        {
            "pair": (nn.Stack(), "a", "b"),
            "conv": (nn.Conv2D(3, 2, activation="tanh"), "pair"),
            "left": (nn.Unstack(0, 2), "conv"),
            "right": (nn.Unstack(1, 2), "conv"),
            "apart": (nn.L2Distance(), "left", "right"),
            "wide": (nn.Merge(axis="width"), "left", "right"),
            "some": (nn.Subset(1, 3), "wide"),
            "turned": (nn.Permute((2, 3, 1)), "some"),
            "folded": (nn.Reshape((2, 8), order="f"), "turned"),
            "flat": (nn.Flatten(), "folded"),
            "unit": (nn.L2Normalize(), "flat"),
            "dense": (nn.Dense(2), "some"),
            "all": (nn.Merge(), "unit", "apart", "dense"),
            "out": (nn.Output(3), "all"),
        },
    )


def _video(last):
    return chain(
        nn.SequenceInput(18, channels_last=last),
        nn.SplitFrames(nn.ImageInput(3, 3, 2, channels_last=last)),
        nn.Conv2D(2, 2, activation="tanh"),
        nn.JoinFrames(),
        nn.Dense(4, activation="sigmoid"),
        nn.RnnOutput(3),
    )


def _repeated(dtype):
    layers = {
        "again": (nn.DuplicateToTimeSeries(), "v", "x"),
        "both": (nn.Merge(), "again", "x"),
        "out": (nn.RnnOutput(3), "both"),
    }
    inputs = {"x": nn.SequenceInput(3, STEPS, channels_last=True), "v": nn.VectorInput(2)}
    return graph(inputs, layers)(dtype)


NETWORKS = {
    "sequence_vertices": _of_sequences(last=False),
    "sequence_vertices_channels_last": _of_sequences(last=True),
    "image_vertices": _of_images(last=False),
    "image_vertices_channels_last": _of_images(last=True),
    "video": _video(last=False),
    "video_channels_last": _video(last=True),
    "duplicated_channels_last": _repeated,
}
MASKED = ["sequence_vertices", "video"]
NATIVE_ONLY = ["duplicated_channels_last"]
