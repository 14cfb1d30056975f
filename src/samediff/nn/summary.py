"""The table that describes a network."""

from collections.abc import Sequence

from samediff.nn.architecture import Architecture, Node, type_name
from samediff.nn.inputs import shape_text
from samediff.nn.layers.base import Layer
from samediff.nn.layers.wrappers import Wrapper
from samediff.nn.working_state import listed


def summary(architecture: Architecture) -> str:
    """A row for each input and layer, then the totals."""
    rows = [("Name", "Type", "Reads", "Output shape", "Parameter shapes", "Parameters")]
    for name, kind in architecture.inputs.items():
        rows.append((name, type(kind).__name__, "", shape_text(kind), "", ""))
    rows += map(_row, architecture.nodes.values())

    total = sum(param.size for param in architecture.listed.values())
    trained = sum(architecture.params[key].size for key in architecture.rules)
    return table(
        rows, f"Parameters: {total:,} ({trained:,} trainable), {architecture.dtype}", left=5
    )


def table(rows: Sequence[Sequence[str]], footer: str, *, left: int) -> str:
    """Columns under a heading. All but the first `left` are set flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            [*map(str.ljust, row[:left], widths), *map(str.rjust, row[left:], widths[left:])]
        ).rstrip()
        for row in rows
    ]
    rule = "-" * len(lines[0])
    return "\n".join([lines[0], rule, *lines[1:], rule, footer])


def _described(layer: Layer) -> str:
    choices = [getattr(layer, field, None) for field in ("mode", "activation", "loss")]
    if isinstance(layer, Wrapper):
        choices.insert(0, _described(layer.layer))
    details = ", ".join(str(choice) for choice in choices if choice not in (None, "identity"))
    return type_name(layer) + (f" ({details})" if details else "")


def _row(node: Node) -> tuple[str, str, str, str, str, str]:
    layer, params = node.layer, listed(node.params)
    return (
        node.name + (f" ({layer.name})" if layer.name not in (None, node.name) else ""),
        _described(layer) + (", frozen" if node.frozen else ""),
        ", ".join(node.sources) + ("" if node.given == node.taken else " (flattened)"),
        shape_text(node.output_type),
        ", ".join(f"{name} {'x'.join(map(str, p.shape))}" for name, p in params.items()),
        f"{sum(param.size for param in params.values()):,}",
    )
