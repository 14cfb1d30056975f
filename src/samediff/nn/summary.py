"""The table that describes a network."""

from samediff.nn.architecture import Architecture, Node, type_name
from samediff.nn.inputs import shape_text
from samediff.nn.layers.base import Layer
from samediff.nn.layers.wrappers import Wrapper


def summary(architecture: Architecture) -> str:
    """A row for each input and layer, then the totals."""
    rows = [("Name", "Type", "Reads", "Output shape", "Parameter shapes", "Parameters")]
    for name, kind in architecture.inputs.items():
        rows.append((name, type(kind).__name__, "", shape_text(kind), "", ""))
    rows += map(_row, architecture.nodes.values())

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])]).rstrip()
        for row in rows
    ]
    params = architecture.params.values()
    total, trained = sum(p.size for p in params), sum(p.size for p in params if p.trainable)
    rule = "-" * len(lines[0])
    totals = f"Parameters: {total:,} ({trained:,} trainable), {architecture.dtype}"
    return "\n".join([lines[0], rule, *lines[1:], rule, totals])


def _described(layer: Layer) -> str:
    choices = [getattr(layer, field, None) for field in ("mode", "activation", "loss")]
    if isinstance(layer, Wrapper):
        choices.insert(0, _described(layer.layer))
    details = ", ".join(str(choice) for choice in choices if choice not in (None, "identity"))
    return type_name(layer) + (f" ({details})" if details else "")


def _row(node: Node) -> tuple[str, str, str, str, str, str]:
    layer = node.layer
    return (
        node.name + (f" ({layer.name})" if layer.name not in (None, node.name) else ""),
        _described(layer),
        ", ".join(node.sources) + ("" if node.given == node.taken else " (flattened)"),
        shape_text(node.output_type),
        ", ".join(f"{name} {'x'.join(map(str, p.shape))}" for name, p in node.params.items()),
        f"{sum(param.size for param in node.params.values()):,}",
    )
