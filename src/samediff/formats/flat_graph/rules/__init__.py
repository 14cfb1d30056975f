"""Our ops in terms of the few that DL4J computes and differentiates correctly (see `emitters`).

A rule has its op's signature and is written in other ops, to which the rules apply in turn. It
returns `NotImplemented` for the forms that DL4J's own op takes.
"""

from samediff.formats.flat_graph.rules import (
    arithmetic,
    images,
    indexing,
    losses,
    matrices,
    neural,
    recurrent,
    shapes,
    windows,
)
from samediff.formats.flat_graph.rules.tools import Rule

__all__ = ["RULES"]

RULES: dict[str, Rule] = {
    name: rule
    for module in (
        *(arithmetic, images, indexing, losses, matrices),
        *(neural, recurrent, shapes, windows),
    )
    for name, rule in module.RULES.items()
}
