"""ONNX's branches and loops, from functions that add their bodies."""

from collections.abc import Callable, Sequence

from samediff.formats.onnx_export.wires import Wire

Build = Callable[[list[Wire]], Sequence[Wire]]


def branch(condition: Wire, if_true: Build, if_false: Build) -> list[Wire]:
    g = condition.g
    if condition.value is not None:
        return [*(if_true if condition.value.item() else if_false)([])]
    (first, types), (second, _) = g.subgraph([], if_true), g.subgraph([], if_false)
    return g.several("If", [condition.reshape()], types, then_branch=first, else_branch=second)


def loop(state: list[Wire], test: Build, turn: Build, most: int | None = None) -> list[Wire]:
    g = state[0].g

    def advance(arguments: list[Wire]) -> list[Wire]:
        after = [*turn(arguments[2:])]
        return [test(after)[0].reshape(), *after]

    body, (_, *types) = g.subgraph(["int64", bool, *(x.dtype for x in state)], advance)
    for scalar in body.input[:2]:  # ONNX Runtime wants to be told that these have no axes.
        scalar.type.tensor_type.shape.SetInParent()
    bound = None if most is None else g.constant(most, "int64")
    return g.several("Loop", [bound, test(state)[0].reshape(), *state], types, body=body)


def scan(state: list[Wire], sequences: list[Wire], turn: Build, reverse: bool) -> list[Wire]:
    """`turn` goes from the state and an item of each sequence to the next state and its outputs."""
    inputs = [*state, *sequences]
    body, types = (g := inputs[0].g).subgraph([x.dtype for x in inputs], turn)
    counts = {"input": len(sequences), "output": len(types) - len(state)}
    backward = {f"scan_{side}_directions": [1] * n for side, n in counts.items() if n and reverse}
    return g.several("Scan", inputs, types, body=body, num_scan_inputs=len(sequences), **backward)
