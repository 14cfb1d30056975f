"""The manual's blocks that are marked `py`: they need a model, a file or a server to be there."""

from tests.test_docs import ROOT, code


def fragment(page):
    text = code(ROOT / "docs" / page, "py")
    assert text
    return text
