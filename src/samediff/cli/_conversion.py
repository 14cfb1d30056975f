"""A conversion: it is written aside and checked, and only then takes its place."""

import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path

import samediff
from samediff import ComputationGraph, SameDiff, formats
from samediff.cli import _samples
from samediff.cli._arguments import check_out
from samediff.cli._comparison import Check
from samediff.cli._console import note, say
from samediff.cli._jvm import Jvm
from samediff.cli._model import keep_preprocessing
from samediff.cli._rehearsal import rehearse
from samediff.cli._runners import Dl4j, OnnxRuntime, Ours, Results, Runner
from samediff.errors import DataError, FileError, NumericalError, SameDiffError, UnsupportedError
from samediff.files import replacing
from samediff.formats import content, lifting
from samediff.formats.dl4j.java_lines import final_names
from samediff.formats.onnx_export import graphs
from samediff.nn.layers.mapped import MappedLayer

Model = ComputationGraph | SameDiff


class Conversion:
    """Converts the model at `path`, and works in `folder`."""

    def __init__(self, path: str, weights: str | None, inputs: str | None, folder: Path) -> None:
        self._path, self._folder, self._format = path, folder, formats.detect(path)
        source = samediff.load(path, weights=weights)
        if not isinstance(source, Model):
            raise UnsupportedError(
                f"This command converts a model, but {path} is in the format {self._format!r}. "
                "Use samediff.load in Python."
            )
        self._source = Ours(source)
        self._given = None if inputs is None else (inputs, _samples.given(inputs, source))

    def save(self, out: str, jvm: Jvm | None) -> None:
        """Save the model as `out`, or as a `.fb` beside it if a zip cannot hold an import."""
        out, staged = self._written(out)
        self._verify(staged, jvm)
        with staged.open("rb") as checked, replacing(out) as file:
            shutil.copyfileobj(checked, file)
        if isinstance(model := self._source.model, ComputationGraph):
            keep_preprocessing(model.__getstate__(), out)
        say(f"Saved: {out} ({formats.check_suffix(out)})")

    def _written(self, out: str) -> tuple[str, Path]:
        model, staged = self._source.model, self._folder / f"model.{out.rpartition('.')[2]}"
        is_zip, is_graph = formats.check_suffix(out) == content.ZIP, isinstance(model, SameDiff)
        if is_zip and _has_java_classes(model):
            raise UnsupportedError(
                f"{self._path} stands in for Java classes of yours, so a zip of it could not be "
                "opened and checked here. Save the zip with `net.save` in Python, or write a .fb."
            )
        # An import's updater state is blank, and would make the file three times as large.
        is_blank = self._format in content.IMPORTED and formats.check_suffix(out) != content.ONNX
        updater = False if is_blank else None
        try:
            if isinstance(model, SameDiff) and is_zip:
                outputs = _inference_outputs(model) if model.losses else None
                formats.write(lifting.to_network(model, outputs=outputs), staged, updater=False)
            else:
                formats.write_alone(model.__getstate__(), staged, updater=updater)
        except UnsupportedError as error:
            if not is_zip or not (is_graph or self._format == content.KERAS):
                raise
            return self._written(_flat_beside(out, error))
        return out, staged

    def _verify(self, staged: Path, jvm: Jvm | None) -> None:
        source, written = self._source.model, formats.check_suffix(staged)
        if written == content.ONNX:
            names = _inference_outputs(source)
            check = self._check(names)
            if OnnxRuntime.is_installed():
                check.run(_Exported(staged, source), " in ONNX Runtime")
            else:
                note("ONNX Runtime is not installed, so samediff's own import runs the file.")
                check.run(_Exported(staged, source))
            return
        copy = Ours(_reloaded(staged))
        if isinstance(source, SameDiff) and written == content.NATIVE:
            _compare_graphs(source, copy.model)
            if self._given is None and self._format in (content.NATIVE, content.FLAT_GRAPH):
                return
        lifted = isinstance(source, SameDiff) and written == content.ZIP
        if lifted or isinstance(source, ComputationGraph):
            names = _inference_outputs(copy.model if lifted else source)
        else:
            names = _inference_outputs(source) if source.losses else final_names(source)
        check = self._check(names)
        check.run(copy, same_names=not lifted)
        if jvm is not None:
            check.run(
                dl4j := Dl4j(jvm, staged, copy), " in DL4J", same_names=written != content.ZIP
            )
            if isinstance(copy.model, ComputationGraph):
                rehearse(dl4j, copy.model, check.feeds)

    def _check(self, names: Sequence[str]) -> Check:
        """Run the source. An ONNX file has a judge of its own, which our import must agree with."""
        check = self._first_that_runs(names)
        check.note_gaps()
        if self._format == content.ONNX and OnnxRuntime.is_installed():
            try:
                original = OnnxRuntime(Path(self._path).expanduser())
                return check._replace(
                    expected=original.outputs(check.feeds, names),
                    inputs=f"{check.inputs}, against the source in ONNX Runtime",
                )
            except UnsupportedError as error:
                note(f"The source is taken as samediff reads it, since {error}")
        return check

    def _first_that_runs(self, names: Sequence[str]) -> Check:
        source = self._source
        if not names:
            raise UnsupportedError(f"{self._path} computes nothing that could be compared.")
        if self._given:
            path, feeds = self._given
            return Check(source, feeds, source.outputs(feeds, names), f"the inputs of {path}")
        errors = []
        for feeds in _samples.drawn(source.model):
            try:
                return Check(source, feeds, source.outputs(feeds, names), "random inputs")
            except SameDiffError as error:
                errors.append(error)
        raise DataError(
            f"The conversion cannot be checked, since random inputs do not suit {self._path}: "
            f"{errors[0]}\nNothing was saved. Pass inputs of your own with --inputs."
        )


class _Exported(Runner):
    """An ONNX file that was written from `source`."""

    def __init__(self, path: Path, source: Model) -> None:
        self._path, self._source = path, source

    def outputs(self, feeds: _samples.Feeds, names: Sequence[str]) -> Results:
        return _onnx_runner(self._path).outputs(feeds, names)

    def layers(self, feeds: _samples.Feeds) -> Results:
        """Only outputs can be asked for, so write the file again with more of them."""
        names, probe = [*Ours(self._source).layers(feeds)], self._path.with_stem("layers")
        with warnings.catch_warnings(action="ignore"):
            formats.write_alone(self._source.__getstate__(), probe, outputs=names)
        return _onnx_runner(probe).outputs(feeds, names)


def _onnx_runner(path: Path) -> Runner:
    return OnnxRuntime(path) if OnnxRuntime.is_installed() else Ours(_reloaded(path))


def _reloaded(path: Path) -> Model:
    with warnings.catch_warnings(action="ignore"):  # They would repeat those about the source.
        model: Model = samediff.load(path)
    return model


def _inference_outputs(model: Model) -> list[str]:
    return [*(graphs.source(model, None) if isinstance(model, SameDiff) else model).outputs]


def _has_java_classes(model: Model) -> bool:
    layers = () if isinstance(model, SameDiff) else model._architecture.layers.values()
    return any(isinstance(layer, MappedLayer) for layer in layers)


def _flat_beside(out: str, error: UnsupportedError) -> str:
    other = f"{out.rpartition('.')[0]}.fb"
    note(str(error).rpartition("\nSave it as")[0] or str(error))
    if Path(other).expanduser().exists():
        raise FileError(
            f"A .fb file can take the place of {out}, but {other} exists. Nothing was saved. "
            "To overwrite it, name it as OUT."
        )
    check_out(other)
    note(f"Writing {other} instead of {out}. In Java, open it with SameDiff.load.")
    return other


def _compare_graphs(original: SameDiff, copy: Model) -> None:
    assert isinstance(copy, SameDiff)
    before, after = original.__getstate__(), copy.__getstate__()
    contents = [{key: x.tobytes() for key, x in saved.arrays.items()} for saved in (before, after)]
    if before.data != after.data or contents[0] != contents[1]:
        raise NumericalError("The converted graph has other ops or arrays. Nothing was saved.")
    say("The ops and arrays are the same.")
