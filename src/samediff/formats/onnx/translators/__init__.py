"""ONNX's ops in terms of ours, a file for each family. `table` says how they are written."""

import importlib
import pkgutil

from samediff.formats.onnx.table import TRANSLATORS

__all__ = ["TRANSLATORS"]

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")
