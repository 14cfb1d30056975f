"""An analysis as a page. It is built as a tree of elements, so users' text cannot become markup."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from xml.etree.ElementTree import Element, tostring

from samediff.data.transforms.analysis import ColumnAnalysis, DataAnalysis

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .5rem; border-bottom: 1px solid #8884; text-align: right }
th:first-child, td:first-child { text-align: left }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr)); gap: 1rem }
section { border: 1px solid #8886; border-radius: .5rem; padding: 0 1rem 1rem }
h2 { font-size: 1.05rem } small { opacity: .7; font-weight: normal } a { color: inherit }
mark { background: #f5b04166; color: inherit; padding: 0 .3rem; border-radius: .2rem }
.quality { overflow-x: auto; margin-bottom: 2rem; overflow-wrap: normal }
.bars { display: flex; align-items: end; gap: 1px; height: 6rem; border-bottom: 1px solid #888 }
.bars div { flex: 1; background: #3b7dd8 }
.axis { display: flex; justify-content: space-between; margin-bottom: .5rem }
"""
_FAULTS = ("missing", "unreadable", "outside")
_LONGEST = 80


def _tag(name: str, /, *children: Element | str, **attributes: str) -> Element:
    """An element of text, elements, or text and then elements."""
    element = Element(name, {key.rstrip("_"): value for key, value in attributes.items()})
    element.text = "".join(child for child in children if isinstance(child, str))
    element.extend(child for child in children if not isinstance(child, str))
    return element


def _shown(value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:,.5g}"
    text = str(value)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def _table(head: Iterable[str], rows: Iterable[Iterable[Any]]) -> Element:
    def cell(value: Any) -> Element:
        return _tag("td", value if isinstance(value, Element) else _shown(value))

    top = _tag("tr", *(_tag("th", name) for name in head))
    return _tag("table", top, *(_tag("tr", *map(cell, row)) for row in rows))


def _histogram(bins: tuple[tuple[Any, Any, int], ...]) -> list[Element]:
    most = max(count for _, _, count in bins)
    bars = (
        _tag(
            "div",
            style=f"height: {max(100 * count / most, 2 if count else 0):.1f}%",
            title=f"{_shown(low)} to {_shown(high)}: {count:,}",
        )
        for low, high, count in bins
    )
    ends = (_tag("small", _shown(edge)) for edge in (bins[0][0], bins[-1][1]))
    chart = {"class": "bars", "role": "img", "aria-label": "Histogram"}
    return [_tag("div", *bars, **chart), _tag("div", *ends, class_="axis")]


def _card(anchor: str, name: str, column: ColumnAnalysis) -> Element:
    parts = _histogram(column.histogram) if column.histogram else []
    if column.statistics:
        what = "Length" if column.type in ("text", "vector", "bytes") else "Statistic"
        parts.append(_table((what, ""), column.statistics.items()))
    if column.commonest:
        parts.append(_table(("Commonest", "Rows"), column.commonest.items()))
    heading = _tag("h2", f"{name} ", _tag("small", column.type))
    return _tag("section", heading, *(parts or [_tag("p", "No values.")]), id=anchor)


def page(analysis: DataAnalysis, title: str) -> str:
    def fault(count: int) -> Element | int:
        return _tag("mark", f"{count:,} ({count / analysis.rows:.1%})") if count else 0

    rows, cards = [], []
    for number, (name, column) in enumerate(analysis.columns.items()):
        faults = (fault(getattr(column, kind)) for kind in _FAULTS)
        link = _tag("a", name, href=f"#column{number}")
        rows.append((link, column.type, column.valid, *faults, column.distinct))
        cards.append(_card(f"column{number}", name, column))
    summary = f"Rows: {analysis.rows:,}. Columns: {len(rows):,}."
    if analysis.sequences:
        summary += f" Sequences: {analysis.sequences.valid:,}."
        cards.insert(0, _card("sequences", "Steps in a sequence", analysis.sequences))
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", title),
        _tag("style", _STYLE),
    )
    names = ("Column", "Type", "Valid", "Missing", "Unreadable", "Outside limits", "Distinct")
    quality = _tag("div", _table(names, rows), class_="quality")
    body = _tag("body", _tag("h1", title), _tag("p", summary), quality, _tag("main", *cards))
    return "<!doctype html>\n" + tostring(
        _tag("html", head, body, lang="en"), "unicode", method="html"
    )
