from collections import Counter

import pytest

from tests.formats.onnx_import import conformance


@pytest.fixture(scope="module")
def cases():
    return conformance.collect()


def outcomes(cases):
    results = {case.name: conformance.outcome(case) for case in cases}
    assert not {name: why for name, (kind, why) in results.items() if kind == "wrong"}
    return Counter(kind for kind, _ in results.values())


@pytest.mark.thorough
def test_one_of_onnxs_node_tests_for_each_op(cases):
    last = {case.model.graph.node[-1].op_type: case for case in cases}
    assert outcomes(last.values())["passed"] >= 0.75 * len(last)


@pytest.mark.exhaustive
def test_all_of_onnxs_node_tests_pass_or_are_refused(cases):
    assert outcomes(cases)["passed"] >= 0.8 * len(cases)
