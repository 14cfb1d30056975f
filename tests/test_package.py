import re
import subprocess
import sys

import samediff


def run(code):
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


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


def test_a_notebook_shows_names_as_text():
    net = samediff.MultiLayerNetwork(
        samediff.nn.VectorInput(1), [samediff.nn.Output(2, name="<b>")]
    )
    net.class_names = ["<b>", "other"]
    (graph := samediff.SameDiff()).var("<b>", [1.0])
    for shown in net, graph, net.evaluate([[1.0]], [0]):
        assert "&lt;b&gt;" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
