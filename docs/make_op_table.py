"""Write dl4j-ops.md from the files in dl4j-ops/. Run it after changing one of them."""

import tomllib
from pathlib import Path

DOCS = Path(__file__).parent
PAGE = DOCS / "dl4j-ops.md"
HEAD = """\
# DL4J's ops

Each method of DL4J 1.0.0-M2.1's op namespaces, with the function of [`samediff.ops`](ops.md) that
does its work. `make_op_table.py` writes this page from the files in `dl4j-ops/`.
"""


def rows():
    """By DL4J's "namespace.method", our op (None if it is left out) and a note."""
    found = {}
    for path in sorted((DOCS / "dl4j-ops").glob("*.toml")):
        for method, entry in tomllib.loads(path.read_text("utf-8")).items():
            entry = {"ours": entry} if isinstance(entry, str) else entry
            found[f"{path.stem}.{method}"] = entry.get("ours"), entry.get("note", "")
    return found


def page():
    lines, current = [HEAD.rstrip()], None
    for name, (ours, note) in rows().items():
        namespace, method = name.split(".")
        if namespace != current:
            lines += ["", f"## {namespace}", "", "| DL4J | samediff | Note |", "|-|-|-|"]
            current = namespace
        cells = f"`{method}`", f"`{ours}`" if ours else "No op", note.replace("|", "\\|")
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
