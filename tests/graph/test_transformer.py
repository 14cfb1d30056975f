"""The example's transformer, against PyTorch's own layers with the same weights."""

import pytest
from numpy.testing import assert_allclose

from examples import transformer as example
from samediff import train

PARTS = {
    "self_attn.in_proj_": "qkv",
    "self_attn.out_proj.": "out",
    "linear1.": "up",
    "linear2.": "down",
    "norm1.": "norm1",
    "norm2.": "norm2",
}


def test_it_trains_with_pytorchs_loss():
    torch = pytest.importorskip("torch", reason="needs PyTorch, which `make setup` installs")
    sd, data = example.transformer("float64"), example.reversals(6, seed=0)
    ours = {v.name: torch.tensor(v.value, requires_grad=True) for v in sd.variables("variable")}
    sizes = example.WIDTH, example.HEADS, 2 * example.WIDTH
    block = torch.nn.TransformerEncoderLayer(*sizes, 0, "gelu", batch_first=True, norm_first=True)

    def weights(scope):
        for theirs, name in PARTS.items():
            weight, bias = ("gain", "bias") if "norm" in name else ("w", "b")
            yield f"{theirs}weight", ours[f"{scope}/{name}/{weight}"].t()
            yield f"{theirs}bias", ours[f"{scope}/{name}/{bias}"]

    optimizer, expected = torch.optim.SGD(ours.values(), 0.05), []
    for _ in range(10):
        x = ours["words"][data.features] + ours["places"]
        for number in range(example.BLOCKS):
            x = torch.func.functional_call(block, dict(weights(f"block{number}")), x)
        logits = x @ ours["head/w"] + ours["head/b"]
        loss = torch.nn.functional.cross_entropy(logits.mT, torch.tensor(data.labels.copy()))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    history = sd.fit(data, features="tokens", labels="targets", updater=train.Sgd(0.05), epochs=10)
    assert_allclose(history.scores, expected, rtol=1e-9)
    assert expected[-1] < 0.7 * expected[0]


@pytest.mark.thorough
def test_the_example_learns(capsys):
    example.main()
    assert float(capsys.readouterr().out.partition("%")[0]) > 99
