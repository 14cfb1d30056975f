"""Our layers as the reader gathers them, and what flows between them in DL4J and here."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count

from samediff import nn
from samediff.errors import ConfigError, ShapeError, UnsupportedError
from samediff.formats.dl4j.form import CHANNELS_LAST, Form, form_of, to_other_layout
from samediff.nn.chain import name_before
from samediff.nn.inputs import InputType, all_sizes, with_sizes
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.wrappers import unwrapped
from samediff.nn.rows import ONE_EACH, Rows, rows_after
from samediff.nn.settings import nested, with_own

Sizes = tuple[int | None, ...]


@dataclass(frozen=True)
class Stream:
    """An array of DL4J's, and the output of ours that has the same values."""

    name: str
    kind: InputType
    form: Form
    """DL4J's form. It may be another than that of `kind`, as long as no layer can tell."""
    rows: Rows = ONE_EACH
    split: "Stream | None" = None
    """The sequence whose frames the rows are."""
    stated: Sizes = ()
    """The sizes that its next reader must be given, channels first."""


@contextmanager
def unsupported_misfits() -> Iterator[None]:
    """What our layers refuse in a file is something that samediff lacks."""
    try:
        yield
    except (ConfigError, ShapeError) as error:
        raise UnsupportedError(str(error).rstrip(".")) from None


def _with_binding_constraints(layer: nn.Layer, kinds: Sequence[InputType]) -> nn.Layer:
    """DL4J's constraints also name running statistics, and parameters that the layer lacks."""
    if not (constraints := getattr(unwrapped(layer), "constraints", None)):
        return layer
    trained = [name for name, param in layer.param_specs(*kinds).items() if param.trainable]
    if any(isinstance(inner, nn.Bidirectional) for inner in nested(layer)):
        trained = [name[1:] for name in trained]
    bound = ((x, [name for name in x.params if name in trained]) for x in constraints)
    kept = [replace(constraint, params=names) for constraint, names in bound if names]
    return with_own(layer, constraints=kept or None)


class Assembly:
    """The parts of an `Architecture`."""

    def __init__(self, taken: Collection[str], stand_ins: Collection[int] = ()) -> None:
        self.layers: dict[str, nn.Layer] = {}
        self.sources: dict[str, tuple[str, ...]] = {}
        self.expected: dict[str, Sizes] = {}
        self.owner = ""
        """The vertex that is being read, after which the layers that lead to it are named."""
        self.stand_ins: dict[int, int | None] = dict.fromkeys(stand_ins)
        """Numbers that stand in for the unknown sizes of an input, and the sizes found for them."""
        self._taken = taken

    def known(self, sizes: Sizes) -> Sizes:
        """`sizes` with None for each stand-in."""
        return tuple(None if size in self.stand_ins else size for size in sizes)

    def state(self, x: Stream, sizes: Sizes) -> Stream:
        """Note what the file says of the sizes of `x`, channels first."""
        if not any(sizes):
            return x
        pairs = list(zip(all_sizes(x.kind), sizes, strict=False))
        for had, size in pairs:
            if had in self.stand_ins:
                self.stand_ins[had] = self.stand_ins[had] or size
        kind = with_sizes(x.kind, tuple(size or had for had, size in pairs))
        stated = tuple(
            size or had for size, had in zip(sizes, (*x.stated, *[None] * 4), strict=False)
        )
        return replace(x, kind=kind, stated=(*stated, *x.stated[len(sizes) :]))

    def add(self, name: str, layer: nn.Layer, given: Sequence[Stream]) -> Stream:
        """Add a layer. Its output has the form in which users see it."""
        kinds = [layer._accept(x.kind) if isinstance(layer, Builtin) else x.kind for x in given]
        try:
            kind = layer.output_type(*kinds)
            rows = rows_after(layer, kinds, [x.rows for x in given])
        except ShapeError as error:
            came = " and ".join(str(x.kind) for x in given)
            raise ShapeError(f"{type(layer).__name__} got {came}. {error}") from None
        layer = _with_binding_constraints(layer, kinds)
        self.layers[name], self.sources[name] = layer, tuple(x.name for x in given)
        if given[0].stated:
            self.expected[name] = given[0].stated
        split = given[0].split if rows == given[0].rows else None
        return Stream(name, kind, form_of(kind), rows, split)

    def insert(self, layer: nn.Layer, *given: Stream) -> Stream:
        """Add a layer that has no name in DL4J."""
        names = (name_before(self.owner, number) for number in count())
        name = next(x for x in names if x not in self.layers and x not in self._taken)
        return self.add(name, layer, given)

    def rename_last(self, x: Stream, name: str) -> Stream:
        """Give another name to the layer that was added last."""
        self.layers[name], self.sources[name] = self.layers.pop(x.name), self.sources.pop(x.name)
        if x.name in self.expected:
            self.expected[name] = self.expected.pop(x.name)
        return replace(x, name=name)

    def aligned(self, x: Stream) -> Stream:
        """`x` with the shape that it has in DL4J."""
        if x.form == Form.STEPS:
            if (features := all_sizes(x.kind)[0]) is None:
                raise UnsupportedError(f"{x.form} of an unknown size")
            return self.split(x, nn.VectorInput(features))
        if x.form == (own := form_of(x.kind)):
            return x
        layer = nn.Permute(to_other_layout(own), channels_last=x.form in CHANNELS_LAST)
        return self.insert(layer, x)

    def read_as(self, x: Stream, form: Form) -> Stream:
        """DL4J's array, unmoved, for a reader that takes it for `form`, which has its rank."""
        if x.form == form:
            return x
        x = self.aligned(x)
        axes = tuple(range(1, len(x.kind.shape) + 1))
        return self.insert(nn.Permute(axes, channels_last=form in CHANNELS_LAST), x)

    def split(self, x: Stream, frame: InputType) -> Stream:
        """The steps of a sequence as rows."""
        return replace(self.insert(nn.SplitFrames(frame), x), split=replace(x, stated=()))

    def joined(self, x: Stream) -> Stream:
        """Frames as rows of time steps, which here are a sequence."""
        assert x.split is not None
        return replace(self.insert(nn.JoinFrames(), x, x.split), form=Form.STEPS)
