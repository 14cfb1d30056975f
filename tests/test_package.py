import re
import subprocess
import sys
from pathlib import Path

import pytest

import samediff

ROOT = Path(__file__).parents[1]


def run(code, **options):
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True, **options)


def test_importing_is_lazy():
    run("import sys, samediff; assert not {'jax', 'numpy', 'polars', 'rich'} & set(sys.modules)")


def test_no_process_wide_jax_setting_changes_but_that_for_the_allocator():
    run("""
import jax
before = dict(jax.config.values)
from samediff import MultiLayerNetwork, nn
MultiLayerNetwork(nn.VectorInput(1), [nn.Output(2)], dtype="float64").fit([[1.0]], [0])
changed = {name for name, value in before.items() if jax.config.values[name] != value}
assert changed <= {"jax_cpu_enable_async_dispatch"}
assert jax.numpy.ones(1).dtype == "float32"
""")


def test_every_exported_name_exists():
    for name in samediff.__all__:
        exported = getattr(samediff, name)
        for inner in getattr(exported, "__all__", ()):
            assert getattr(exported, inner) is not None
    assert re.fullmatch(r"\d+\.\d+\.\d+", samediff.__version__)
    assert not hasattr(samediff, "nothing")


PAGES = [p for p in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if "```python" in p.read_text()]
PAGES.remove(ROOT / "docs/spark.md")  # tests/spark runs it, on the session that it has.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_in_the_docs_runs(page, tmp_path):
    run("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), cwd=tmp_path)
