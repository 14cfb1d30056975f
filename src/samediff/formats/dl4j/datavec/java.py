"""Java's regular expressions and Joda's time patterns, as Polars spells them."""

import re

from samediff.data import Schema, TransformProcess, col
from samediff.errors import ConfigError, UnsupportedError

# Java's classes are ASCII, and those of Polars are Unicode.
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t-\r\x20"}
_POSIX = "Lower|Upper|Alpha|Digit|Alnum|Punct|Graph|Print|Blank|Cntrl|XDigit|Space|ASCII"
_ESCAPE = re.compile(rf"\\Q(.*?)(?:\\E|$)|\\p{{({_POSIX})}}|\\(.)", re.DOTALL)
_LITERAL = re.compile(r"[\\.+*?()|\[\]{}^$#&~-]")

_NUMBERS = {"M": "m", "d": "d", "D": "j", "H": "H", "h": "I", "m": "M", "s": "S", "w": "V"}
_WORDS = {
    "yy": "%y",
    "YY": "%y",
    "MMM": "%b",
    "MMMM": "%B",
    "EEEE": "%A",
    "e": "%u",
    "a": "%p",
    "E": "%a",
    "EE": "%a",
    "EEE": "%a",
    "Z": "%z",
    "ZZ": "%:z",
    "SSS": "%3f",
    "SSSSSS": "%6f",
    **dict.fromkeys(("y", "yyy", "yyyy", "Y", "YYY", "YYYY"), "%Y"),
    "xxxx": "%G",
    "DDD": "%j",
    **{letter: f"%-{code}" for letter, code in _NUMBERS.items()},
    **{letter * 2: f"%{code}" for letter, code in _NUMBERS.items() if letter != "D"},
}


def regex(pattern: str) -> str:
    def translated(match: re.Match[str]) -> str:
        quoted, posix, letter = match.groups()
        if quoted is not None:
            return _LITERAL.sub(r"\\\g<0>", quoted)
        if posix:
            return f"[[:{posix.lower()}:]]"
        if letter.lower() in _CLASSES:
            return f"[{'^' * letter.isupper()}{_CLASSES[letter.lower()]}]"
        return letter if letter in "<>" else match[0]

    result = _ESCAPE.sub(translated, pattern)
    try:
        TransformProcess(Schema({"x": "text"})).filter(col("x").matches(result))
    except ConfigError:
        raise UnsupportedError(f"the regular expression {pattern!r}") from None
    return result


def replacement(text: str) -> str:
    def translated(match: re.Match[str]) -> str:
        return f"${{{match[2]}}}" if match[2] else match[1].replace("$", "$$")

    return re.sub(r"\\(.)|\$(\d)", translated, text, flags=re.DOTALL)


def time_format(pattern: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if not match[2]:
            return (match[1] or match[0][0]).replace("''", "'").replace("%", "%%")
        if match[0] not in _WORDS:
            raise UnsupportedError(f"{match[0]!r} of the time pattern {pattern!r}")
        return _WORDS[match[0]]

    return re.sub(r"''|'((?:[^']|'')*)'|([A-Za-z])\2*|%", translated, pattern)
