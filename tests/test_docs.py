"""The code in the manual runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
JAVA_IMPORTS = """
    java.io.File java.util.Map org.deeplearning4j.util.ModelSerializer
    org.deeplearning4j.datasets.iterator.utilty.ListDataSetIterator
    org.deeplearning4j.nn.conf.* org.deeplearning4j.nn.conf.graph.MergeVertex
    org.deeplearning4j.nn.conf.inputs.InputType org.deeplearning4j.nn.conf.layers.*
    org.deeplearning4j.nn.conf.layers.recurrent.LastTimeStep org.deeplearning4j.nn.graph.*
    org.deeplearning4j.nn.multilayer.* org.deeplearning4j.nn.transferlearning.*
    org.deeplearning4j.nn.weights.WeightInit org.deeplearning4j.optimize.listeners.*
    org.nd4j.autodiff.samediff.* org.nd4j.evaluation.classification.Evaluation
    org.nd4j.linalg.activations.Activation org.nd4j.linalg.api.buffer.DataType
    org.nd4j.linalg.api.ndarray.INDArray org.nd4j.linalg.dataset.DataSet
    org.nd4j.linalg.dataset.api.preprocessor.* org.nd4j.linalg.factory.Nd4j
    org.nd4j.linalg.learning.config.* org.nd4j.linalg.lossfunctions.LossFunctions.LossFunction
"""
NEEDS = {"onnx-export.md": "onnxruntime", "sklearn.md": "sklearn", "zoo.md": "huggingface_hub"}


def code(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


def run_python(page, folder):
    command = [sys.executable, "-W", "error", "-c", code(page, "python")]
    subprocess.run(command, cwd=folder, check=True)


def run_java(page, folder):
    from tests.jvm.oracle import classpath

    imports = "".join(f"import {name};" for name in JAVA_IMPORTS.split())
    main = f"public static void main(String[] a) throws Exception {{{code(page, 'java')}}}"
    (folder / "Page.java").write_text(f"{imports}\nclass Page {{{main}}}")
    command = ["java", "-ea", "-XX:TieredStopAtLevel=1", "-cp", classpath(), "Page.java"]
    subprocess.run(command, cwd=folder, check=True)


PAGES = [page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if code(page, "python")]
PAGES.remove(ROOT / "docs/spark.md")  # tests/spark runs it, on the session that it has.


def case(page):
    is_slow = code(page, "java") or page.name in NEEDS
    return pytest.param(page, id=page.name, marks=[pytest.mark.thorough] if is_slow else [])


@pytest.mark.parametrize("page", [*map(case, sorted(PAGES))])
def test_a_pages_code_runs(page, tmp_path):
    if page.name in NEEDS:
        pytest.importorskip(NEEDS[page.name])
    steps = [run_python, run_java] if code(page, "java") else [run_python]
    for run in steps[::-1] if page.name == "from-dl4j.md" else steps:
        run(page, tmp_path)
