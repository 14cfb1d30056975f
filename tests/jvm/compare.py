"""What it means for a network to be the same as a zip in DL4J."""

from numpy.testing import assert_allclose, assert_array_equal

import samediff

TOLERANCE = {"float32": {"rtol": 1e-4, "atol": 1e-5}, "float64": {"rtol": 1e-9, "atol": 1e-9}}


def assert_same_as_dl4j(dl4j, net, path, data, steps=3):
    close = TOLERANCE[net.dtype]
    theirs = dl4j.run(path, net, data, steps=steps)
    outputs = net.output(data)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    for ours, expected in zip(outputs, theirs.outputs, strict=True):
        # DL4J's one-class layer gives a vector for what is a column here.
        assert_allclose(ours, expected[:, None] if expected.ndim == 1 else expected, **close)
    assert_allclose(net.score(data), theirs.score, **close)
    if steps:
        assert_allclose(net.fit(data, epochs=steps).scores, theirs.scores, **close)
    assert_allclose(net.params(), theirs.params, **close)
    assert_allclose(net.updater_state(), theirs.updater_state, **close)

    back = samediff.load(theirs.trained)
    assert_array_equal(back.params(), theirs.params)
    assert_array_equal(back.updater_state(), theirs.updater_state)
    assert back.iteration == net.iteration
    assert_allclose(back.score(data), net.score(data), **close)
