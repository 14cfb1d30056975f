"""A sample of what `make parity` runs, and checks that it would notice a fault."""

import pytest

from samediff import nn
from tests.parity import known
from tests.parity.compare import DIRECTIONS, TOLERANCE, WRITTEN, Case, Mismatch

QUICK, THOROUGH = range(400, 404), range(404, 425)
PLAIN = 5
"""Its network is an embedding and an output layer, with nothing that DL4J does differently."""


@pytest.mark.parametrize(
    "seed", [*QUICK, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in THOROUGH)]
)
def test_a_random_network_has_no_unexplained_mismatch(dl4j, tmp_path, seed):
    case = Case(seed)
    assert [x for x in case.mismatches(dl4j, tmp_path) if not known.explain(case, x)] == []


def test_a_small_fault_is_found_at_every_stage_and_not_excused(dl4j, tmp_path, monkeypatch):
    forward = nn.Embedding.forward
    monkeypatch.setattr(nn.Embedding, "forward", lambda *a, **k: forward(*a, **k) * (1 + 1e-3))
    monkeypatch.setitem(TOLERANCE, "float32", 1e-6)
    case = Case(PLAIN)
    found = case.mismatches(dl4j, tmp_path)
    stages = ("outputs", "score", "gradient", "training")
    assert [(x.direction, x.stage) for x in found] == [(a, b) for a in DIRECTIONS for b in stages]
    assert not any(known.explain(case, x) for x in found)


def test_a_faulty_gradient_excuses_only_the_layers_up_to_its_own():
    case = Case(57)
    assert [*map(type, case.net.layers.values())] == [nn.Conv2D, nn.LocalResponseNorm, nn.Output]
    assert known.explain(case, Mismatch(WRITTEN, "gradient", "differs", "0_W by 1e-02"))
    assert not known.explain(case, Mismatch(WRITTEN, "gradient", "differs", "2_W by 1e-02"))
    assert not known.explain(case, Mismatch(WRITTEN, "outputs", "differs", "2 by 1e-02"))
    assert not known.explain(case, Mismatch(WRITTEN, "gradient", "DL4J threw", "anything"))
