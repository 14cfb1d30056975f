"""DataVec's reductions of groups, sequences and windows, as steps."""

import math
from collections.abc import Callable, Mapping

from samediff.data import Expression, Schema, col
from samediff.data.transforms.expressions import call
from samediff.formats.dl4j.datavec import java, values
from samediff.formats.dl4j.datavec.columns import Action, Process
from samediff.formats.dl4j.datavec.values import Json, custom_reduction, milliseconds, unwrapped

_REDUCTIONS = {
    "Prod": "product",
    "Min": "min",
    "Max": "max",
    "Sum": "sum",
    "Mean": "mean",
    "Stdev": "std",
    "Variance": "var",
    "PopulationVariance": "population_var",
    "Count": "count",
    "CountUnique": "count_unique",
    "Append": "join",
    "TakeFirst": "first",
    "TakeLast": "last",
}
PARTS = {"GeographicMidpointReduction", "TimeWindowFunction", "OverlappingTimeWindowFunction"}
_KEY, _FIRST, _LAST = "(key)", "(first)", "(last)"
_EDGES = {"windowStartTime": "window_start", "windowEndTime": "window_end"}


def reduced(op: str, x: Expression, reduce: Callable[[str, Expression], Expression]) -> Expression:
    if op == "Range":
        return reduce("max", x) - reduce("min", x)
    if op == "UncorrectedStdDev":
        return reduce("population_var", x).sqrt()
    return call("join", x, reverse=True) if op == "Prepend" else reduce(_REDUCTIONS[op], x)


def _midpoint(x: Expression, separator: str) -> Expression:
    """The mean of "latitude,longitude" points on the sphere."""
    pattern, degree = java.regex(separator), math.pi / 180
    lat = x.extract(f"^(.*?)(?:{pattern})").cast("number") * degree
    lon = x.extract(f"^.*?(?:{pattern})(.*)").cast("number") * degree
    a, b, c = (lat.cos() * lon.cos()).mean(), (lat.cos() * lon.sin()).mean(), lat.sin().mean()
    angles = call("atan2", c, (a**2 + b**2).sqrt()), call("atan2", b, a)
    return (angles[0] / degree).cast("text") + separator + (angles[1] / degree).cast("text")


def cells_of(schema: Schema) -> dict[str, Expression]:
    """Reductions skip what is missing, but in DataVec empty text is a value."""
    return {x: col(x).fill_missing("") if schema[x].type == "text" else col(x) for x in schema}


def _formulas(c: Json, schema: Schema, cells: Mapping[str, Expression]) -> dict[str, Expression]:
    """A reducer's output columns, with its keys among them."""
    formulas = {}
    for name, x in cells.items():
        if name in (c.get("keyColumns") or ()):
            formulas[name] = x.first()
            continue
        if custom := (c.get("customReductions") or {}).get(name):
            fields = custom_reduction(custom)[1]
            formulas[fields.get("newColumnName") or f"midpoint({name})"] = _midpoint(
                col(name), fields["delim"]
            )
            continue
        ops = (c.get("opMap") or {}).get(name) or [c["defaultOp"]]
        names = [f"{op.lower()}({name})" for op in ops if op]
        if name in (c.get("ignoreInvalidInColumns") or ()):
            x = x.is_valid().choose(x)
        if only := (c.get("conditionalReductions") or {}).get(name):
            ops, names = only["reductions"], only["outputNames"]
            x = values.condition(only["condition"], schema).choose(x)
        formulas |= {new: reduced(op, x, call) for new, op in zip(names, ops, strict=True)}
    return formulas


def _reduce(p: Process, c: Json) -> Process:
    formulas, keys = _formulas(c, p.schema, cells_of(p.schema)), c.get("keyColumns") or []
    others = {name: formula for name, formula in formulas.items() if name not in keys}
    return p.reduce(keys, others).select(*formulas)


def _reduce_sequence(p: Process, c: Json) -> Process:
    return p.reduce((), _formulas(unwrapped(c["reducer"])[1], p.schema, cells_of(p.schema)))


def _windows(p: Process, c: Json) -> Process:
    kind, w = unwrapped(c["windowFunction"])
    size = every = milliseconds(w["windowSize"], w["windowSizeUnit"])
    offset = milliseconds(w.get("offsetAmount", 0), w.get("offsetUnit"))
    clock = col(w["timeColumn"]).cast("integer")
    if kind == "TimeWindowFunction":  # It moves the times, and names the windows by the moved ones.
        clock += call("remainder", col(w["timeColumn"]).time_part("utc_offset") + offset, size)
        clock, offset = call("cum_max", clock), 0  # When summer time starts, no window reopens.
    else:  # Its offset moves no window, and only picks the first and the last.
        every = milliseconds(w["windowSeparation"], w["windowSeparationUnit"])
    first, last = ((end + offset) // every * every for end in (clock.min(), clock.max()))
    edges = {
        x: col(ours).cast("datetime") for x, ours in _EDGES.items() if w.get(f"addW{x[1:]}Column")
    }
    held = ~col(_KEY).is_missing()  # An empty window has no cells to count.
    cells = {name: held.choose(x) for name, x in (cells_of(p.schema) | edges).items()}
    formulas = _formulas(unwrapped(c["reducer"])[1], p.schema, cells)
    p = p.with_columns({_KEY: clock, _FIRST: first + every - size, _LAST: last})
    p = p.reduce_windows(
        _KEY,
        formulas | {name: col(name).first() for name in (_FIRST, _LAST)},
        size=size,
        every=every,
        offset=-size % max(every, 1),
        empty=not w.get("excludeEmptyWindows"),
    )
    start = col("window_start")
    return p.filter(~((start < col(_FIRST)) | (start > col(_LAST)))).select(*formulas)


ACTIONS: dict[str, Action] = {
    "Reducer": _reduce,
    "ReduceSequenceTransform": _reduce_sequence,
    "ReduceSequenceByWindowTransform": _windows,
}
