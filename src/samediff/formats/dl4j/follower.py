"""Following a file's vertices in order, and giving each the layers that compute the same here."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from samediff import nn
from samediff.errors import FormatError, UnsupportedError
from samediff.formats.dl4j import forms, user_classes, vertex_axes
from samediff.formats.dl4j.form import BY_RANK, CHANNELS_LAST, Form, form_of, rank_of
from samediff.formats.dl4j.layers.global_pool import on_form
from samediff.formats.dl4j.needs import Needs
from samediff.formats.dl4j.read_preprocessors import Step, apply, wants_channels_last, with_total
from samediff.formats.dl4j.settings import Json, class_of
from samediff.formats.dl4j.streams import Assembly, Stream, unsupported_misfits
from samediff.formats.dl4j.vertices import Vertex
from samediff.nn.architecture import Architecture, Defaults
from samediff.nn.inputs import InputType
from samediff.nn.layers.time_series import ByMask
from samediff.nn.layers.wrappers import unwrapped


class Follower:
    """Knows the stream that leaves each input, and each vertex that it has followed."""

    def __init__(
        self,
        inputs: Mapping[str, InputType],
        needs: Needs,
        *,
        outputs: Sequence[str] = (),
        chain: bool = False,
        stand_ins: Collection[int] = (),
    ) -> None:
        self.inputs, self.needs, self.outputs, self.chain = inputs, needs, outputs, chain
        self.net = Assembly({*inputs, *needs.vertices}, stand_ins)
        self.streams = {name: Stream(name, kind, form_of(kind)) for name, kind in inputs.items()}

    def architecture(self, defaults: Defaults) -> Architecture:
        """The network, once all vertices have been followed."""
        with unsupported_misfits():
            return Architecture(
                self.inputs,
                self.net.layers,
                self.net.sources,
                outputs=tuple(self.streams[name].name for name in self.outputs),
                defaults=defaults,
                dtype="float32",
                chain=self.chain,
                order=tuple(self.net.layers),
                expected=self.net.expected,
            )

    def follow(self, name: str, vertex: Vertex) -> None:
        """Add the layers for a vertex whose sources have been followed."""
        self.net.owner = name
        with unsupported_misfits():
            first, *others = (self.streams[source] for source in vertex.sources)
            x = self._preprocessed(name, vertex, first)
            if vertex.layer is None:
                self.streams[name] = self._handed_on(name, x, first)
            else:
                self.streams[name] = self._layer(name, vertex, self._in_one_form([x, *others]))

    def _preprocessed(self, name: str, vertex: Vertex, x: Stream) -> Stream:
        wanted, last = self.needs.after_preprocessors(name), len(vertex.preprocessors) - 1
        for place, java in enumerate(vertex.preprocessors):
            flattens = place == last and forms.flattens(vertex.layer)
            x = apply(Step(self.net, java, wanted[place], flattens), x)
        if wanted and vertex.layer and vertex.java:
            stated = forms.stated_form(vertex.layer, vertex.java)
            if stated and rank_of(stated) == rank_of(x.form) > 1:
                return self.net.read_as(x, stated)
        return x

    def _handed_on(self, name: str, x: Stream, source: Stream) -> Stream:
        """A vertex that changes only the form is no layer here: its readers read what it reads."""
        if name in self.outputs and (x := self.net.aligned(x)).name == source.name:
            x = self.net.insert(nn.Permute(tuple(range(1, len(x.kind.shape) + 1))), x)
        return x if x.name == source.name else self.net.rename_last(x, name)

    def _in_one_form(self, given: list[Stream]) -> list[Stream]:
        if any(x.form == Form.STEPS for x in given):
            given = [self.net.joined(x) if x.split and x.form == Form.VECTORS else x for x in given]
        if len({x.form for x in given}) > 1:
            raise UnsupportedError(f"joining {' with '.join(x.form for x in given)}")
        if len({form_of(x.kind) for x in given}) == 1:
            return given
        if given[0].form != Form.STEPS:
            return [*map(self.net.aligned, given)]
        one_layout = (self.net.aligned(replace(x, form=Form.NCW)) for x in given)
        return [replace(x, form=Form.STEPS) for x in one_layout]

    def _layer(self, name: str, vertex: Vertex, given: list[Stream]) -> Stream:
        layer, java, net, form = vertex.layer, vertex.java, self.net, given[0].form
        assert layer is not None
        assert java is not None
        if isinstance(layer, nn.EmbeddingSequence):  # It lays its output out as it says.
            form = forms.stated_form(layer, java) or form
        given = self._sized(vertex, given, form)
        if isinstance(layer, nn.Embedding) and form == Form.STEPS:
            layer = nn.EmbeddingSequence(**vars(layer))
            return replace(net.add(name, layer, given), form=form)

        layer = vertex_axes.with_axis(layer, java, form)
        if self._tells_layouts_apart(name, layer, java, form):
            given = [*map(net.aligned, given)]
            form = given[0].form
            layer = vertex_axes.with_axis(layer, java, form)
        if isinstance(layer, nn.GlobalPool):
            layer = on_form(layer, java, form)
        if not forms.agrees(layer, java, form):
            raise UnsupportedError(f"{class_of(java)} with these settings on {form}")
        source = vertex.sources[0]
        if given[0].name != source == next(reversed(self.streams)) and source in net.layers:
            forms.check_neighbours(net.layers[source], self.streams[source].form, layer, form)
        if isinstance(layer, nn.Reshape):
            return self._reshape(name, layer, java, given[0])
        if isinstance(layer, ByMask | nn.DuplicateToTimeSeries):
            layer, given = self._with_lender(layer, vertex, given)

        running = user_classes.placed(layer, java, given[0].kind, form)
        y = replace(net.add(name, running, given), form=forms.result_form(layer, form))
        if name in self.outputs and y.form != form_of(y.kind):
            raise UnsupportedError(f"the output {name!r} as {y.form}")
        return y

    def _sized(self, vertex: Vertex, given: list[Stream], form: Form) -> list[Stream]:
        for x, features in zip(given, vertex.features_by_source(), strict=False):
            self.net.state(x, (features,))
        if form == Form.VECTORS != form_of(given[0].kind):  # Its sizes are those before flattening.
            return given
        return [self.net.state(given[0], vertex.expects(form)), *given[1:]]

    def _tells_layouts_apart(self, name: str, layer: nn.Layer, java: Json, form: Form) -> bool:
        """Whether the layer must get DL4J's very shape, and not just the same values."""
        if form == Form.STEPS:
            return name in self.outputs or not forms.agrees(layer, java, form)
        if form == Form.VECTORS or isinstance(layer, nn.EmbeddingSequence):
            return False
        shows = name in self.outputs and forms.result_form(layer, form) != Form.VECTORS
        return shows or isinstance(unwrapped(layer), nn.PReLU | nn.Reshape)

    def _reshape(self, name: str, layer: nn.Reshape, java: Json, x: Stream) -> Stream:
        """DL4J's shape includes the rows. A stated number of them is taken for the batch's."""
        shape, total, known = layer.shape, math.prod(layer.shape), self.net.known(x.kind.shape)
        if shape == (-1,) and layer.order == "c":
            return self.net.add(name, nn.Flatten(), [x])
        rest = math.prod(size or 1 for size in known)
        if None in known:
            across = total % rest != 0 or (total == rest and len(known) > 1 and rest > 1)
        else:
            across = total != rest
        across &= -1 not in shape
        if across and java.get("maskShape"):
            raise UnsupportedError("ReshapeVertex with a maskShape for another number of rows")
        if not across and -1 not in shape:
            x = with_total(self.net, x, total)
        last = wants_channels_last(self.needs.of(name), len(shape))
        last = None if last == (x.form in CHANNELS_LAST) else last
        return self.net.add(name, replace(layer, channels_last=last, across_examples=across), [x])

    def _with_lender(
        self, layer: nn.Layer, vertex: Vertex, given: list[Stream]
    ) -> tuple[nn.Layer, list[Stream]]:
        if vertex.lender is not None and vertex.lender not in self.inputs:
            raise FormatError(f"a vertex names the input {vertex.lender!r}, which the file lacks")
        lender = self.streams.get(vertex.lender or "")
        if isinstance(layer, ByMask):
            if lender is None or lender.form not in BY_RANK[2]:
                return replace(layer, masked=False), given
            return layer, given if lender.name == given[0].name else [*given, lender]
        if lender is None or lender.form != Form.NCW:
            raise UnsupportedError("DuplicateToTimeSeriesVertex on an input that is not NCW")
        return layer, [*given, lender]
