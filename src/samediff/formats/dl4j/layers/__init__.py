"""DL4J's layer and vertex classes: a row for each, and a module for each family."""

from importlib import import_module
from pkgutil import iter_modules

from samediff.formats.dl4j.layers.row import Rows

_FAMILIES = [module.name for module in iter_modules(__path__) if module.name != "row"]
ROWS: Rows = {
    cls: row for name in _FAMILIES for cls, row in import_module(f"{__name__}.{name}").ROWS.items()
}
