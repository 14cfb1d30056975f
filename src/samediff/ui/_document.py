"""The page as one document, from its parts in `page/` and the chart library."""

import base64
import hashlib
import json
import re
from importlib.util import find_spec
from pathlib import Path
from string import Template

from samediff import web
from samediff.ui._runs import Json

_PARTS = Path(__file__).with_name("page")
_SCRIPTS = ("dom", "charts", "graph", "overview", "layers", "compare", "search", "app")
_FACTORY = re.compile(r"(?P<start>.{,1000}? : this, )\(\) => \{(?P<body>.*)\}\)\);\s*", re.DOTALL)


def chart_library() -> str:
    """plotly.js, as its makers ship it in their Python package, which is never imported."""
    web.require("ui", "plotly")
    spec = find_spec("plotly")
    assert spec is not None
    assert spec.origin is not None
    source = _read(Path(spec.origin).with_name("package_data") / "plotly.min.js")
    # Browsers compile a function in parentheses as it arrives, and any other in a second pass.
    if whole := _FACTORY.fullmatch(source):
        return f"{whole['start']}(function () {{{whole['body']}}})));"
    return source


def document(answers: Json | None = None) -> str:
    """The page. With the server's `answers` by their addresses, it needs no server."""
    script = "\n".join(['"use strict";', *(_read(_PARTS / f"{name}.js") for name in _SCRIPTS)])
    if answers is None:
        charts = '<script src="plotly.js" async></script>'
        sources = f"script-src 'self' {_digest(script)}; connect-src 'self'"
    else:
        library = chart_library()
        charts = f"<script>{library}</script>"
        sources = f"script-src {_digest(library)} {_digest(script)}"
    return Template(_read(_PARTS / "index.html")).substitute(
        # Whatever a name holds, the browser runs no other script and asks no other server.
        policy=f"default-src 'none'; {sources}; style-src 'unsafe-inline'; img-src data: blob:",
        style=_read(_PARTS / "style.css"),
        answers=json.dumps(answers, separators=(",", ":")).replace("<", r"\u003c"),
        charts=charts,
        script=script,
    )


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
