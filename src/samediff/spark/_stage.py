"""What the stages share: checked parameters, and being saved with a Pipeline."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

from pyspark.ml.param import Param, Params
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)

from samediff.config import Accepts
from samediff.errors import ConfigError, FormatError, UnsupportedError, choices

VERSION = 1
_VERSION_KEY = "samediffVersion"
_PIECE_BYTES = 1 << 24


def param(name: str, doc: str, accepts: Accepts | Callable[[Any], Any]) -> "Param[Any]":
    """A parameter of a stage's class, which is checked when it is set."""

    def convert(value: Any) -> Any:
        return accepts.check(value, f"`{name}`") if isinstance(accepts, Accepts) else accepts(value)

    return Param(Params._dummy(), name, doc, typeConverter=convert)


class Stage(Params, MLWritable, MLReadable[Any]):
    """A stage around one network or process, which is saved in its own format."""

    _HELD: ClassVar[str]
    """The name of the attribute, and of the constructor's argument, that has it."""
    _SUFFIX: ClassVar[str]

    def setParams(self, **params: Any) -> Self:
        """Set parameters by their names."""
        known = [each.name for each in self.params]
        for name in params:
            if name not in known:
                raise ConfigError(
                    f"{type(self).__name__} has no parameter {name!r}. {choices(name, known)}"
                )
        return self._set(**params)

    def _set(self, **params: Any) -> Self:
        """Spark lets None pass unchecked, as in the parameters of `fit` or of a grid."""
        return super()._set(**{k: self.getParam(k).typeConverter(x) for k, x in params.items()})

    def write(self) -> MLWriter:
        """What saves the stage, to any path that Spark can write."""
        return _Writer(self)

    @classmethod
    def read(cls) -> "MLReader[Any]":
        """What loads a saved stage."""
        return _Reader(cls)


class _Writer(MLWriter):
    """The file goes as pieces in a Parquet table, for which Spark has every file system."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        from samediff import formats  # It imports JAX, which a transformer's tasks do not need.

        # With `overwrite`, what cannot be saved must fail before the old stage is deleted.
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, self._stage._HELD + self._stage._SUFFIX)
            formats.save(getattr(self._stage, self._stage._HELD), file)
            self._content = file.read_bytes()
        super().save(os.fspath(path))

    def saveImpl(self, path: str) -> None:
        content, session = self._content, self.sparkSession
        DefaultParamsWriter.saveMetadata(self._stage, path, session, {_VERSION_KEY: VERSION})
        starts = range(0, len(content), _PIECE_BYTES)
        pieces = [(at, content[at : at + _PIECE_BYTES]) for at in starts]
        rdd = session.sparkContext.parallelize(pieces, len(pieces))
        session.createDataFrame(rdd, "start long, piece binary").write.parquet(f"{path}/data")


class _Reader(MLReader[Any]):
    def __init__(self, kind: type[Stage]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Stage:
        from samediff import formats

        kind, session, path = self._kind, self.sparkSession, os.fspath(path)
        metadata = DefaultParamsReader.loadMetadata(path, session)
        if metadata["class"] != f"{kind.__module__}.{kind.__name__}":
            raise FormatError(
                f"Expected a {kind.__name__} in {path}, but it holds a {metadata['class']}. "
                "Load it with that class."
            )
        if (version := metadata.get(_VERSION_KEY)) != VERSION:
            raise UnsupportedError(
                f"The stage in {path} has version {version!r}, but this samediff reads {VERSION}. "
                "Upgrade samediff."
            )
        pieces = sorted(session.read.parquet(f"{path}/data").collect())
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, kind._HELD + kind._SUFFIX)
            file.write_bytes(b"".join(piece for _, piece in pieces))
            try:
                stage = kind(**{kind._HELD: formats.load(file)})
            except FormatError as error:
                raise FormatError(str(error).replace(str(file), f"{path}/data")) from error
        stage._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(stage, metadata)
        return stage
