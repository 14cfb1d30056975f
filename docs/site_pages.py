"""A hook of MkDocs. The README is the home page, and its table of pages is the menu."""

import re
from pathlib import Path

from markdown import Extension
from markdown.preprocessors import Preprocessor
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File

import samediff

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


def _packages():
    """The pages of the API reference."""
    inner = [name for name in samediff.__all__ if hasattr(getattr(samediff, name), "__all__")]
    spaces = [x for x in samediff.ops.__all__ if hasattr(getattr(samediff.ops, x), "__all__")]
    names = sorted([*inner, "data.images", *(f"ops.{name}" for name in spaces)])
    return ["samediff", *(f"samediff.{name}" for name in names)]


def _reference(package):
    module = samediff
    for name in package.split(".")[1:]:
        module = getattr(module, name)
    lines = [f"# `{package}`", module.__doc__ or ""]
    for name in module.__all__:
        if not hasattr(value := getattr(module, name), "__all__"):
            is_inherited = isinstance(value, type) and not issubclass(value, samediff.nn.Layer)
            options = f"show_root_heading: true, inherited_members: {is_inherited}"
            lines.append(f"::: {package}.{name}\n    options: {{{options}}}")
    return "\n\n".join(lines)


class _Doctests(Extension, Preprocessor):
    """Show a docstring's `>>>` examples as code."""

    def extendMarkdown(self, md):  # noqa: N802
        md.preprocessors.register(self, "doctests", 100)

    def run(self, lines):
        text = re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", "\n".join(lines))
        return text.split("\n")


@event_priority(100)  # Before mkdocstrings reads the extensions
def on_config(config):
    config.markdown_extensions.append(_Doctests())
    rows = re.findall(r"^\| ([^|]+) \| (\[.*) \|$", README.partition("## Manual")[2], re.MULTILINE)
    topics = [{topic: re.findall(r"\(docs/(.+?)\)", links)} for topic, links in rows]
    reference = {"API reference": [{name: f"api/{name}.md"} for name in _packages()]}
    config.nav = [{"Home": "index.md"}, *topics, reference]


def on_files(files, config):
    pages = {"index.md": README.replace("](docs/", "](")}
    pages |= {f"api/{name}.md": _reference(name) for name in _packages()}
    pages |= {f"examples/{x.name}.txt": x.read_text() for x in ROOT.glob("examples/*.py")}
    for path, content in pages.items():
        files.append(File.generated(config, path, content=content))


def on_page_markdown(markdown, **_):
    return re.sub(r"\]\(\.\./(examples/\w+\.py)\)", r"](\1.txt)", markdown)
