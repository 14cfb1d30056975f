"""DataVec's actions that order rows and work along sequences, as steps."""

from samediff.data import Column, col
from samediff.data.transforms.expressions import as_expression
from samediff.formats.dl4j.datavec import java, values
from samediff.formats.dl4j.datavec.columns import Action, Process, add
from samediff.formats.dl4j.datavec.reducers import cells_of, reduced
from samediff.formats.dl4j.datavec.values import Json, cell, milliseconds, number, text, unwrapped

_ORDERS = {
    **{f"{name}WritableComparator": "number" for name in ("Double", "Float")},
    **{f"{name}WritableComparator": "integer" for name in ("Int", "Long")},
    **dict.fromkeys(("TextWritableComparator", "StringComparator"), "text"),
}
PARTS = {*_ORDERS, "NumericalColumnComparator"}
_KEY = "(key)"


def _ordered(p: Process, name: str, comparator: str) -> Process:
    """With the column `_KEY` to sort by."""
    type = _ORDERS.get(comparator)
    key = text(name, p.schema) if type == "text" else number(name, p.schema, type) if type else None
    return p.with_columns({_KEY: col(name) if key is None else key})


def _rank(p: Process, c: Json) -> Process:
    name = c["sortOnColumn"]
    # DataVec saves this name unchecked, so it may be the one from before a reduction.
    renamed = [x for x in p.schema if x.partition("(")[2] == f"{name})"]
    name = renamed[0] if name not in p.schema and len(renamed) == 1 else name
    p = _ordered(p, name, unwrapped(c["comparator"])[0])
    p = p.sort(_KEY, descending=not c["ascending"])
    return add(p, {c["newColumnName"]: col(_KEY).position()}).drop(_KEY)


def _to_sequence(p: Process, c: Json) -> Process:
    name = values.sequence_name(p.schema)
    if c.get("singleStepSequencesMode"):
        return p.to_sequence(name=name).split_sequences(as_expression(True))
    kind, order = unwrapped(c["comparator"])
    p, descending = _ordered(p, order["columnName"], kind), not order.get("ascending", True)
    return p.to_sequence(c["keyColumns"], order_by=_KEY, descending=descending, name=name).drop(
        _KEY
    )


def _split_by_time(p: Process, c: Json) -> Process:
    time = col(c["timeColumn"])
    return p.split_sequences(time - time.shift() > milliseconds(c["timeQuantity"], c["timeUnit"]))


def _split_by_length(p: Process, c: Json) -> Process:
    x, most = col(next(iter(p.schema))), c["maxSequenceLength"]
    if not c["equalSplits"]:
        return p.split_sequences(x.position() % most == 0)
    # DataVec takes the number of parts for their length.
    length = (x.size() > most).choose((x.size() + most - 1) // most, most)
    return p.split_sequences(x.position() % length == 0)


def _trim(p: Process, c: Json) -> Process:
    steps = c["numStepsToTrim"]
    return p.slice_sequences(steps) if c["trimFromStart"] else p.slice_sequences(0, -steps or None)


def _trim_to_length(p: Process, c: Json) -> Process:
    p = p.slice_sequences(0, c["maxLength"])
    if c["mode"] == "TRIM":
        return p
    pad = {name: cell(x, p.schema[name]) for name, x in zip(p.schema, c["pad"], strict=True)}
    return p.pad_sequences(c["maxLength"], pad)


def _offset(p: Process, c: Json) -> Process:
    steps, trims = c["offsetAmount"], c["edgeHandling"] == "TrimSequence"
    for name in c["columnsToOffset"]:
        shifted, source = col(name).shift(steps), col(name).position() - steps
        if not trims:
            outside = (source < 0) | (source >= col(name).size())
            shifted = outside.choose(cell(c["edgeCaseValue"], p.schema[name]), shifted)
        new = {f"sequenceOffset({steps},{name})": shifted}
        p = add(p, new, name, instead=c["operationType"] == "InPlace")
    return p.slice_sequences(max(steps, 0), min(steps, 0) or None) if trims else p


def _difference(p: Process, c: Json) -> Process:
    x, back = col(name := c["columnName"]), c["lookback"]
    early = x.position() < back
    result = x - early.choose(x.first(), x.shift(back))
    if c["firstStepMode"] == "SpecifiedValue":
        like = Column("number" if p.schema[name].type == "number" else "integer")
        result = early.choose(cell(c["specifiedValueWritable"], like), result)
    return add(p, {c["newColumnName"]: result}, name, instead=True)


def _moving_window(p: Process, c: Json) -> Process:
    if p.schema.sequence is None:  # DataVec's schema turns into one of sequences here.
        p = p.to_sequence(name=values.sequence_name(p.schema))
    x, size = cells_of(p.schema)[c["columnName"]], c["lookback"]
    result = reduced(c["op"], x, lambda reduction, x: x.rolling(reduction, size))
    result = result.cast("number") if c["op"] in ("Sum", "Prod") else result
    if c["edgeCaseHandling"] == "SpecifiedValue":
        like = p.with_columns({_KEY: result}).schema[_KEY]
        result = (x.position() < size - 1).choose(cell(c["edgeCaseValue"], like), result)
    return add(p, {c["newColumnName"]: result})


def _expand(p: Process, c: Json) -> Process:
    """A step for each word or character of a text, which holds its number."""
    (name,), (new,) = c["requiredColumns"], c["expandedColumnNames"]
    numbers = c.get("wordIndexMap") or c["characterIndexMap"]
    p = p.split_text(name, java.regex(c.get("delimiter", "")))
    if not c["exceptionOnUnknown"]:
        p = p.filter(col(name).is_in([*numbers]))
    known = col(name).cast([*numbers]).index()
    number = known.map(dict(enumerate(numbers.values())))
    return add(
        p, {new: number.cast(Column("integer", min=0, max=len(numbers) - 1))}, name, instead=True
    )


ACTIONS: dict[str, Action] = {
    "CalculateSortedRank": _rank,
    "ConvertToSequence": _to_sequence,
    "ConvertFromSequence": lambda p, c: p.from_sequence(),
    "SequenceSplitTimeSeparation": _split_by_time,
    "SplitMaxLengthSequence": _split_by_length,
    "SequenceTrimTransform": _trim,
    "SequenceTrimToLengthTransform": _trim_to_length,
    "SequenceOffsetTransform": _offset,
    "SequenceDifferenceTransform": _difference,
    "SequenceMovingWindowReduceTransform": _moving_window,
    "TextToTermIndexSequenceTransform": _expand,
    "TextToCharacterIndexTransform": _expand,
}
