"""Which form each array of a file should have, going by the vertices that read it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from samediff import nn
from samediff.errors import SameDiffError
from samediff.formats.dl4j import forms
from samediff.formats.dl4j.form import BY_RANK, Form, rank_of
from samediff.formats.dl4j.preprocessors import stem_of
from samediff.formats.dl4j.read_preprocessors import takes
from samediff.formats.dl4j.settings import Json
from samediff.formats.dl4j.translate import innermost
from samediff.formats.dl4j.vertices import Vertex
from samediff.nn.inputs import of_shape
from samediff.nn.layers.base import Builtin
from samediff.nn.layers.wrappers import unwrapped

_TRIAL_SIZE = 5040


class _Certainty(IntEnum):
    NOTHING = 0
    GUESS = 1
    RANK = 2
    STATED = 3


class _Need(NamedTuple):
    form: Form | None = None
    certainty: _Certainty = _Certainty.NOTHING


def _surest(needs: Sequence[_Need]) -> _Need:
    return max(needs, key=lambda need: need.certainty, default=_Need())


def _of_rank(rank: int, certainty: _Certainty, last: bool = False) -> _Need:
    return _Need(BY_RANK[rank][last], certainty) if rank in BY_RANK else _Need()


class Needs:
    """Goes back through the vertices, as far as each leaves the form of its input open."""

    def __init__(self, vertices: Mapping[str, Vertex]) -> None:
        self.vertices = vertices
        self._of_output: dict[str, list[_Need]] = defaultdict(list)
        self._of_steps: dict[str, list[_Need]] = {}
        given = _given_forms(vertices)
        for name, vertex in reversed([*vertices.items()]):
            need = _layer_need(vertex, _surest(self._of_output[name]))
            beside = [_Need(given[x], _Certainty.RANK) for x in vertex.sources if x in given]
            steps = [_surest([*beside, need]) if len(vertex.sources) > 1 else need]
            for java in reversed(vertex.preprocessors):
                steps.insert(0, _preprocessor_need(java, steps[0]))
            self._of_steps[name] = steps[1:]
            for source in vertex.sources:
                self._of_output[source].insert(0, steps[0])
            if vertex.lender:
                counts = isinstance(vertex.layer, nn.DuplicateToTimeSeries)
                certainty = _Certainty.STATED if counts else _Certainty.GUESS
                self._of_output[vertex.lender].append(_Need(Form.NCW, certainty))

    def of(self, name: str) -> Form | None:
        """The form for an input, or for the output of a vertex."""
        return _surest(self._of_output[name]).form

    def after_preprocessors(self, name: str) -> list[Form | None]:
        """The form for the result of each preprocessor of a vertex."""
        return [need.form for need in self._of_steps[name]]


def _given_forms(vertices: Mapping[str, Vertex]) -> dict[str, Form]:
    """The forms of the outputs that do not depend on those of the inputs."""
    found: dict[str, Form] = {}
    for name, vertex in vertices.items():
        if vertex.layer is None or vertex.java is None or isinstance(vertex.layer, nn.Reshape):
            continue
        form = forms.stated_form(vertex.layer, vertex.java)
        if form is None and not vertex.preprocessors:
            form = next((found[x] for x in vertex.sources if x in found), None)
        if form:
            found[name] = forms.result_form(vertex.layer, form)
    return found


def _preprocessor_need(java: Json, later: _Need) -> _Need:
    if isinstance(taken := takes(java), Form):
        return _Need(taken, _Certainty.STATED)
    if stem_of(java) == "Permute" and later.form and rank_of(later.form) == taken == 2:
        return _of_rank(taken, _Certainty.RANK, later.form == Form.NCW)  # Steps stay steps.
    return _of_rank(taken, _Certainty.RANK)


def _layer_need(vertex: Vertex, later: _Need) -> _Need:
    layer, java = vertex.layer, vertex.java
    if layer is None or java is None:
        return later
    if stated := forms.stated_form(layer, java):
        return _Need(stated, _Certainty.STATED)
    if isinstance(layer, nn.DuplicateToTimeSeries):
        return _Need(Form.VECTORS, _Certainty.STATED)
    if isinstance(layer, nn.Reshape):
        return _Need()
    ranks = _output_ranks(layer, len(vertex.sources))
    passed = later.form is not None and ranks.get(rank := rank_of(later.form)) == rank
    if passed and [*ranks.values()].count(rank) > 1:  # Other inputs would give that output too.
        later = later._replace(certainty=min(later.certainty, _Certainty.GUESS))
    own = _own_need(layer, java, [*ranks])
    if passed and isinstance(unwrapped(layer), nn.PReLU) and later.certainty == _Certainty.GUESS:
        passed = len(innermost(java)["inputShape"]) == rank
    return _surest([later if passed else _Need(), own])


def _own_need(layer: nn.Layer, java: Json, ranks: list[int]) -> _Need:
    if isinstance(unwrapped(layer), nn.PReLU):
        return _of_rank(len(innermost(java)["inputShape"]), _Certainty.GUESS)
    if isinstance(layer, nn.Merge) and (axis := java.get("mergeAxis", 1)) > 1:
        return _of_rank(axis, _Certainty.GUESS, last=True)
    if 0 < len(ranks) < len(BY_RANK):
        return _of_rank(ranks[0], _Certainty.RANK if len(ranks) == 1 else _Certainty.GUESS)
    return _Need()


def _output_ranks(layer: nn.Layer, sources: int) -> dict[int, int]:
    """The number of axes of the output, for each number that the layer takes."""
    found = {}
    for rank in BY_RANK:
        kind = of_shape((_TRIAL_SIZE,) * rank, False)
        with suppress(SameDiffError, TypeError):  # A damaged file may give it too many sources.
            taken = layer._accept(kind) if isinstance(layer, Builtin) else kind
            found[rank] = len(layer.output_type(*[taken] * sources).shape)
    return found
