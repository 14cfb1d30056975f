"""What each of DL4J's preprocessors does to a stream. Often it only changes the form."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from samediff import nn
from samediff.errors import UnsupportedError
from samediff.formats.dl4j.form import (
    BY_RANK,
    CHANNELS_LAST,
    SEQUENCES,
    Form,
    form_of,
    rank_of,
    to_other_layout,
)
from samediff.formats.dl4j.preprocessors import (
    CONVERTED_SUFFIX,
    image_form,
    image_sizes,
    permutation,
    reshape_sizes,
    sequence_form,
    stem_of,
)
from samediff.formats.dl4j.settings import Json, class_of
from samediff.formats.dl4j.streams import Assembly, Sizes, Stream
from samediff.nn.inputs import all_sizes, of_shape, with_shape
from samediff.nn.rows import ONE_EACH


class Step(NamedTuple):
    """A preprocessor in its place."""

    net: Assembly
    java: Json
    wanted: Form | None
    """The form that is needed next. A reshape's result has no layout but what its reader says."""
    flattens: bool
    """Whether the next to read is a layer for which samediff flattens."""

    def misfit(self, x: Stream) -> UnsupportedError:
        return UnsupportedError(f"{class_of(self.java)} on {x.form}")

    def taking(self, x: Stream, form: Form) -> Stream:
        if rank_of(x.form) != rank_of(form):
            raise self.misfit(x)
        return self.net.read_as(x, form)

    def check_rows(self, x: Stream) -> None:
        """These preprocessors go by the size of the network's batch."""
        if x.rows != ONE_EACH:
            raise UnsupportedError(f"{class_of(self.java)} on rows that are {x.rows}")


def wants_channels_last(wanted: Form | None, rank: int) -> bool | None:
    """The layout that is wanted of an array with so many axes, if any."""
    return wanted in CHANNELS_LAST if rank > 1 and wanted in BY_RANK.get(rank, ()) else None


def with_total(net: Assembly, x: Stream, total: int, guess: Sizes = ()) -> Stream:
    """State the sizes that follow from the number of values, or else those of `guess`."""
    shape = net.known(x.kind.shape)
    rest = math.prod(size or 1 for size in shape)
    if shape.count(None) == 1 and total % rest == 0:
        guess = tuple(size or total // rest for size in shape)
    fits = len(guess) == len(shape) and math.prod(size or 0 for size in guess) == total
    if None in shape and fits and all(a in (None, b) for a, b in zip(shape, guess, strict=True)):
        return net.state(x, all_sizes(with_shape(x.kind, guess)))
    return x


def _flattened(step: Step, x: Stream) -> Stream:
    x = step.net.aligned(x)
    if x.split:
        return step.net.joined(x)
    if step.flattens and image_sizes(step.java):
        return replace(x, form=Form.VECTORS)
    return step.net.insert(nn.Flatten(), x)


def _cnn_to_feed_forward(step: Step, x: Stream) -> Stream:
    if rank_of(x.form) == 1:
        return x
    # After a 3-D pool or upsampling, `setInputType` states the right sizes but the wrong layout.
    if not rank_of(x.form) == rank_of(form := image_form(step.java)) == 4:
        x = step.taking(x, form)
    return _flattened(step, step.net.state(x, image_sizes(step.java)))


def _tensorflow_cnn_to_feed_forward(step: Step, x: Stream) -> Stream:
    if rank_of(x.form) == 1:
        return x
    x = step.net.state(step.taking(x, Form.NCHW), image_sizes(step.java))
    return _flattened(step, replace(x, form=Form.NHWC))


def _feed_forward_to_cnn(step: Step, x: Stream) -> Stream:
    form, sizes = image_form(step.java), image_sizes(step.java)
    if rank_of(x.form) == rank_of(form):
        return step.net.state(x, sizes) if x.form == form else x
    if rank_of(x.form) != 1 or not sizes:
        raise step.misfit(x)
    shape = (*sizes[1:], sizes[0]) if form in CHANNELS_LAST else sizes
    last = wants_channels_last(step.wanted, len(shape))
    last = form in CHANNELS_LAST if last is None else last
    x = step.net.state(x, (math.prod(shape),))
    if x.form == Form.STEPS:
        return step.net.split(x, of_shape(shape, last))
    return step.net.insert(nn.Reshape(shape, channels_last=last or None), x)


def _rnn_to_feed_forward(step: Step, x: Stream) -> Stream:
    if rank_of(x.form) == 1:
        return x
    return replace(step.taking(x, sequence_form(step.java)), form=Form.STEPS)


def _feed_forward_to_rnn(step: Step, x: Stream) -> Stream:
    form = sequence_form(step.java)
    if rank_of(x.form) != 1:
        raise step.misfit(x)
    if x.split:
        x = step.net.joined(x)
    step.check_rows(x)
    if x.form == Form.STEPS:
        return replace(x, form=form)
    last = form == Form.NWC
    return step.net.insert(nn.Reshape((1, -1) if last else (-1, 1), channels_last=last or None), x)


def _rnn_to_cnn(step: Step, x: Stream) -> Stream:
    if x.form not in SEQUENCES:
        raise step.misfit(x)
    return _feed_forward_to_cnn(step, _rnn_to_feed_forward(step, x))


def _cnn_to_rnn(step: Step, x: Stream) -> Stream:
    x = _cnn_to_feed_forward(step._replace(flattens=False), step.taking(x, Form.NCHW))
    return _feed_forward_to_rnn(step, x)


def _keras_flatten_rnn(step: Step, x: Stream) -> Stream:
    shape = (step.java["depth"], step.java["tsLength"])
    x = with_total(step.net, step.net.aligned(x), math.prod(shape), shape)
    return step.net.insert(nn.Flatten(), x)


def _reshape(step: Step, x: Stream) -> Stream:
    shape, net = reshape_sizes(step.java, "targetShape"), step.net
    step.check_rows(x := net.aligned(x))
    x = with_total(net, x, math.prod(shape), reshape_sizes(step.java, "inputShape"))
    return net.insert(nn.Reshape(shape, channels_last=_other_layout(step, x, len(shape))), x)


def _permute(step: Step, x: Stream) -> Stream:
    axes, net = permutation(step.java), step.net
    if sorted(axes) != [*range(1, rank_of(x.form) + 1)]:
        raise step.misfit(x)
    if len(axes) == 1:
        return x
    # The writer permutes to give a vertex the layout that it needs, and to change back.
    if net.owner.rstrip("'").endswith(CONVERTED_SUFFIX) and axes == to_other_layout(x.form):
        return replace(x, form=BY_RANK[len(axes)][x.form not in CHANNELS_LAST])
    if x.form != (own := form_of(x.kind)):
        axes, x = tuple(to_other_layout(own)[axis - 1] for axis in axes), replace(x, form=own)
        if sorted(axes) == [*axes] and _other_layout(step, x, len(axes)) is None:
            return x
    return net.insert(nn.Permute(axes, channels_last=_other_layout(step, x, len(axes))), x)


def _other_layout(step: Step, x: Stream, rank: int) -> bool | None:
    last = wants_channels_last(step.wanted, rank)
    return None if last == (x.form in CHANNELS_LAST) else last


class _Row(NamedTuple):
    apply: Callable[[Step, Stream], Stream]
    takes: Callable[[Json], Form | int]
    """The usual form of its input, or only the number of axes of an example."""


_ROWS = {
    "CnnToFeedForward": _Row(_cnn_to_feed_forward, image_form),
    "Cnn3DToFeedForward": _Row(_cnn_to_feed_forward, image_form),
    "TensorFlowCnnToFeedForward": _Row(_tensorflow_cnn_to_feed_forward, lambda _: Form.NCHW),
    # An `ImageInput` takes images flattened too.
    "FeedForwardToCnn": _Row(_feed_forward_to_cnn, image_form),
    "FeedForwardToCnn3D": _Row(_feed_forward_to_cnn, lambda _: Form.VECTORS),
    "RnnToFeedForward": _Row(_rnn_to_feed_forward, sequence_form),
    "FeedForwardToRnn": _Row(_feed_forward_to_rnn, lambda _: Form.VECTORS),
    "RnnToCnn": _Row(_rnn_to_cnn, sequence_form),
    "CnnToRnn": _Row(_cnn_to_rnn, image_form),
    "KerasFlattenRnn": _Row(_keras_flatten_rnn, lambda _: 2),
    "Reshape": _Row(_reshape, lambda java: len(reshape_sizes(java, "inputShape"))),
    "Permute": _Row(_permute, lambda java: len(permutation(java))),
}


def check_known(java: Json) -> None:
    """Raise unless the preprocessor is one of DL4J's own."""
    if stem_of(java) not in _ROWS or not java["@class"].startswith("org.deeplearning4j."):
        raise UnsupportedError(class_of(java))


def takes(java: Json) -> Form | int:
    """The usual form of a preprocessor's input, or only the number of axes of an example."""
    return _ROWS[stem_of(java)].takes(java)


def apply(step: Step, x: Stream) -> Stream:
    """What the preprocessor makes of `x`."""
    return _ROWS[stem_of(step.java)].apply(step, x)
