"""`ProcessTransformer`."""

from collections.abc import Mapping
from typing import Any

from pyspark.ml import Transformer
from pyspark.ml.util import MLWriter
from pyspark.sql import DataFrame

from samediff.data import TransformProcess
from samediff.errors import ConfigError, UnsupportedError
from samediff.spark import _process
from samediff.spark._frames import check_frame
from samediff.spark._stage import Stage


class ProcessTransformer(Stage, Transformer):
    """Runs a `TransformProcess` on DataFrames. `tables` has those that its steps join, by name."""

    __module__ = "samediff.spark"  # A saved Pipeline names its stages' classes.
    _HELD, _SUFFIX = "process", ".json"

    def __init__(
        self, process: TransformProcess, *, tables: Mapping[str, DataFrame] | None = None
    ) -> None:
        super().__init__()
        if not isinstance(process, TransformProcess):
            raise ConfigError(
                f"`process` of ProcessTransformer must be a TransformProcess, but got a "
                f"{type(process).__name__}. For a file, use samediff.load."
            )
        if any(name == "merge_sequences" for name, _ in process._steps):
            raise UnsupportedError(
                "ProcessTransformer cannot run the step merge_sequences. Take the union of the "
                "two DataFrames first, and `sort` the sequences."
            )
        self.process, self.tables = process, dict[str, Any](tables or {})

    def write(self) -> MLWriter:
        """What saves the stage. It cannot have `tables`."""
        if self.tables:
            raise UnsupportedError(
                f"A saved ProcessTransformer cannot hold the DataFrames {[*self.tables]}. Save it "
                "without them, and set its `tables` after loading."
            )
        return super().write()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if {*self.tables} != {*self.process._state.others}:
            raise ConfigError(
                f"`tables` of ProcessTransformer must have the names "
                f"{[*self.process._state.others]}, which the steps join, but has {[*self.tables]}."
            )
        tables = {name: check_frame(x, f"`tables[{name!r}]`") for name, x in self.tables.items()}
        return _process.apply(self.process, check_frame(dataset, "`transform`"), tables)
