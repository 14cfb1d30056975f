"""Numbers and truth values, as people and spreadsheets write them."""

import re
from functools import cache

import polars as pl

_MINUS = "\N{MINUS SIGN}"
_OTHER_MARK = {".": ",", ",": "."}
_TRUTH = {"true": "1", "false": "0"}
_ANSWERS = {"true": True, "t": True, "yes": True, "y": True, "1": True, "1.0": True}
_ANSWERS |= {"false": False, "f": False, "no": False, "n": False, "0": False, "0.0": False}

CURRENCIES = "$€£¥₹"


@cache
def pattern(mark: str) -> str:
    """Return the pattern of a number with this decimal mark, its thousands grouped or not."""
    comma = f"[{_OTHER_MARK[mark]}'\N{RIGHT SINGLE QUOTATION MARK}\\s]"
    lakhs = rf"[1-9][0-9]?({comma}[0-9]{{2}})+{comma}[0-9]{{3}}"  # India's 12,34,567
    grouped = rf"[1-9][0-9]{{0,2}}({comma}[0-9]{{3}})+|{lakhs}"
    digits = rf"(({grouped}|[0-9]+)([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    sign, before, after = f"[-+{_MINUS}]?", rf"([{CURRENCIES}]\s?)?", rf"(\s?([{CURRENCIES}]|%))?"
    signed = f"({sign}{before}|{before}{sign})"
    return rf"^({signed}{digits}{after}|{before}\({before}{digits}{after}\))$"


def looks_numeric(cell: str) -> bool:
    """Tell whether `cell` is a value, such as a number with either decimal mark, and no name."""
    return cell.lower() in (*_TRUTH, "nan") or any(re.match(pattern(m), cell) for m in ".,")


def to_number(cells: pl.Series, mark: str) -> pl.Series:
    """Read text as floats, with null for what is no number. Brackets mean a negative amount."""
    cell = pl.first()
    digits = cell.str.replace_all(f"[^-0-9eE({mark}{_MINUS}]", "")
    digits = digits.str.replace_many([",", _MINUS, "("], [".", "-", "-"])
    number = digits.cast(pl.Float64, strict=False)
    number = pl.when(cell.str.contains("%", literal=True)).then(number / 100).otherwise(number)
    word = cell.str.to_lowercase().replace(_TRUTH)
    named = pl.when(word.str.contains(r"^([01]|[-+]?inf(inity)?)$")).then(word).cast(pl.Float64)
    either = pl.when(cell.str.contains(pattern(mark))).then(number).otherwise(named)
    return cells.to_frame().select(either).to_series()


def to_plain_number(cells: pl.Series, mark: str) -> pl.Series:
    """Read only the numbers that have nothing but a sign, digits and `mark`, which is quick."""
    if mark == ",":
        cells = cells.str.replace_many([",", "."], [".", "?"])
    return cells.cast(pl.Float64, strict=False)


def to_boolean(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().replace_strict(_ANSWERS, default=None, return_dtype=pl.Boolean)
