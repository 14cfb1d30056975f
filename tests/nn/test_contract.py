"""What holds for every layer. tests/jvm compares the same networks with DL4J."""

import warnings
from collections import defaultdict

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import nn
from samediff.data.dataset import each
from samediff.nn import forward
from samediff.nn.inputs import is_channels_last
from samediff.nn.layers.base import Builtin
from samediff.nn.settings import nested
from tests.networks import (
    MASKED,
    MASKED_IN_FLOAT32,
    NATIVE_ONLY,
    NETWORKS,
    case,
    data_for,
    perturbed,
)

EVERY_NETWORK = pytest.mark.parametrize("name", [*map(case, NETWORKS)])


def test_the_networks_have_every_layer_in_both_layouts():
    layouts = defaultdict(set)
    for build in NETWORKS.values():
        for node in build("float32")._architecture.nodes.values():
            laid_out = [x for x in node.taken if not isinstance(x, nn.VectorInput)]
            for layer in nested(node.layer):
                layouts[type(layer)] |= {*map(is_channels_last, laid_out)}
    exported = (getattr(nn, name) for name in nn.__all__)
    assert {*layouts} == {x for x in exported if isinstance(x, type) and issubclass(x, Builtin)}
    assert [cls.__name__ for cls, found in layouts.items() if len(found) == 1] == []


@EVERY_NETWORK
def test_shapes_gradient_and_filler(name):
    net = perturbed(name)
    architecture, trainer = net._architecture, net._store.trainer
    with warnings.catch_warnings(action="ignore"):  # Of DL4J's traps with masks
        data = data_for(net, name, masked=name in MASKED + MASKED_IN_FLOAT32)
        checked = net._checker.labelled(data)
    batch, values = checked.take(slice(None)), trainer.read(lambda state: state.values)

    def score(values, batch):
        return trainer.objective.score(values, batch, (np.int32(0), np.int32(0)), True)

    def results(values):
        return forward.Pass(architecture, values, batch, None).results

    with jax.enable_x64():
        for layer, result in jax.eval_shape(results, values).items():
            if layer in checked.nodes:
                shape = result.shape[1:]
                last = is_channels_last(kind := checked.nodes[layer].output_type)
                assert (shape if last else (shape[-1], *shape[:-1])) == kind.shape

        both, rng, step = jax.jit(jax.value_and_grad(score)), np.random.default_rng(0), 1e-6
        value, gradient = both(values, batch)
        for _ in range(3):
            way = {
                k: rng.normal(size=x.shape) * (k in architecture.rules) for k, x in values.items()
            }
            up, down = (
                float(both({k: x + sign * step * way[k] for k, x in values.items()}, batch)[0])
                for sign in (1, -1)
            )
            slope = sum(np.vdot(gradient[key], way[key]) for key in values)
            assert slope == pytest.approx((up - down) / (2 * step), rel=1e-5)

        if (longer := net._lengthen(batch, steps=16)) is not batch:
            assert jax.jit(score)(values, longer).item() == pytest.approx(value.item(), rel=1e-8)


@EVERY_NETWORK
def test_a_graph_gives_the_same_outputs_and_score(name):
    net = perturbed(name)
    sd, data = net.to_samediff(), data_for(net, name)
    outputs = sd.output(dict(zip(net.inputs, each(data.features), strict=True)), *net.outputs)
    for got, expected in zip(outputs.values(), jax.tree.leaves(net.output(data)), strict=True):
        assert_allclose(got, expected, rtol=1e-9)
    assert sd.score(data) == pytest.approx(net.score(data), rel=1e-9)


@pytest.mark.parametrize(
    ("name", "suffix"),
    [(name, ".samediff") for name in NETWORKS]
    + [(name, ".zip") for name in NETWORKS if name not in NATIVE_ONLY],
)
def test_a_file_gives_it_back(tmp_path, name, suffix):
    net = perturbed(name)
    net.set_updater_state(np.random.default_rng(0).random(net.updater_state().shape))
    net.save(path := tmp_path / f"model{suffix}")
    loaded = samediff.load(path.rename(tmp_path / "any name"))
    assert (type(loaded), loaded.inputs, loaded.seed) == (type(net), net.inputs, net.seed)
    assert loaded.summary() == net.summary()
    assert loaded._architecture.rules == net._architecture.rules
    assert suffix == ".zip" or loaded.layers == net.layers  # A zip has no network-wide settings.
    assert_array_equal(loaded.params(), net.params(), strict=True)
    assert_array_equal(loaded.updater_state(), net.updater_state(), strict=True)
