import functools
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from samediff.errors import ConfigError, ShapeError
from samediff.kernels import conv, conv2d
from samediff.kernels.window import Window

KERNELS = conv.forward, conv.input_gradient, conv.filter_gradient
UNPADDED = (0, 0), (0, 0)


def case(batch, size, channels, kernel, stride=(1, 1), padding=UNPADDED, dilation=(1, 1)):
    """Return a window and the operands of each kernel.

    They hold small whole numbers, so that direct sums are exact in any order.
    """
    window = Window(size, kernel, stride, padding, dilation)
    shapes = (
        (batch, *size, channels[0]),
        (*kernel, *channels),
        (batch, *window.output_size, channels[1]),
    )
    rng = np.random.default_rng(0)
    x, w, dy = (rng.integers(-4, 5, shape).astype("float32") for shape in shapes)
    return window, [(x, w), (dy, w), (x, dy)]


def natives(library):
    def native(kernel, *operands, window):
        if kernel is conv.forward and not all(x.size for x in operands):
            return kernel(*operands, window=window)  # It leaves these to the twin.
        return kernel.native(library, *operands, window=window)

    return [functools.partial(native, kernel) for kernel in KERNELS]


def apply_all(window, operands, *lowerings):
    """Compiling takes most of these tests' time, so all lowerings run in one program."""

    def run(operands):
        return [
            [f(*pair, window=window) for f, pair in zip(functions, operands, strict=True)]
            for functions in lowerings
        ]

    return jax.jit(run)(operands)


def assert_matches_twin(libraries, window, operands):
    twins = [kernel.twin for kernel in KERNELS]
    expected, *native = apply_all(window, operands, twins, *map(natives, libraries))
    for library, results in zip(libraries, native, strict=True):
        for name, got, wanted in zip(("y", "dx", "dw"), results, expected, strict=True):
            message = f"{name} on {library.instruction_set}"
            rounding = 1e-5 * np.abs(wanted).max(initial=0)  # Winograd's algorithm has fractions.
            assert_allclose(got, wanted, atol=rounding, err_msg=message, strict=True)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@settings(max_examples=25)
@given(
    batch=st.integers(1, 5),
    size=pairs(4, 24),
    channels=st.tuples(*[st.integers(1, 20) | st.integers(21, 140)] * 2),
    kernel=pairs(1, 4),
    stride=pairs(1, 3),
    padding=st.tuples(pairs(-1, 4), pairs(-1, 4)),
    dilation=pairs(1, 3),
)
def test_native_matches_twin(libraries, **shape):
    assert_matches_twin(libraries, *case(**shape))


EDGES = {
    "lenet": (64, (12, 12), (20, 50), (5, 5)),
    "rows cut into pieces": (2, (2, 1500), (5, 9), (2, 5), (1, 2), ((0, 1), (3, 2)), (1, 3)),
    "channels shared among tasks": (1, (5, 5), (197, 203), (3, 3), (1, 1), ((1, 1), (1, 1))),
    "mirrored filter": (2, (9, 8), (32, 5), (2, 3), (1, 1), ((0, 1), (3, 1)), (1, 2)),
    "inputs in planes": (3, (9, 8), (96, 7), (2, 3), (2, 1), ((1, 0), (2, 1)), (1, 2)),
    "pointwise, cropped and padded": (2, (7, 6), (37, 150), (1, 1), (1, 1), ((1, -1), (0, 0))),
    "scratch limit": (1, (40, 40), (700, 3), (1, 1), (8, 8)),
    "blocks of padding alone": (1, (3, 3), (4, 4), (2, 2), (1, 1), ((40, 40), (40, 40))),
    "empty batch": (0, (5, 5), (3, 4), (3, 3)),
    "empty images": (2, (0, 5), (3, 4), (1, 3), (1, 1), ((1, 1), (0, 0))),
    "filter larger than the image": (2, (2, 5), (3, 4), (3, 3)),
    "no input channels": (2, (5, 5), (0, 4), (3, 3)),
}


@pytest.mark.parametrize("name", EDGES)
def test_native_matches_twin_at_the_edges(libraries, name):
    assert_matches_twin(libraries, *case(*EDGES[name]))


def test_an_infinity_reaches_only_its_own_windows(libraries):
    window, [(x, w), (dy, _), _] = case(2, (9, 9), (5, 21), (3, 3))
    x[1, 4, 4, 4] = dy[0, 3, 3, 20] = np.inf
    x, w, dy = (np.abs(a) + 1 for a in (x, w, dy))
    for y, dx, _ in apply_all(window, [(x, w), (dy, w), (x, dy)], *map(natives, libraries)):
        assert np.isposinf(y).sum() == (~np.isfinite(y)).sum() == 3 * 3 * 21
        assert np.isposinf(dx).sum() == (~np.isfinite(dx)).sum() == 3 * 3 * 5


def test_many_threads_get_the_same_bits(libraries):
    window, operands = case(16, (14, 14), (20, 50), (3, 3), padding=((1, 1), (1, 1)))
    operands = jax.tree.map(np.sin, operands)  # Sums that round.
    for library in libraries:
        functions = [jax.jit(functools.partial(f, window=window)) for f in natives(library)]

        def run(_, functions=functions):
            results = (f(*pair) for f, pair in zip(functions, operands, strict=True))
            return b"".join(np.asarray(result).tobytes() for result in results)

        with ThreadPoolExecutor(6) as threads:
            assert len(set(threads.map(run, range(18)))) == 1


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-12)])
def test_matches_torch(dtype, tolerance):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    shapes = (3, 11, 9, 18), (3, 2, 18, 21), (21,), (3, 6, 10, 21)
    x, w, b, dy = (rng.normal(size=shape).astype(dtype) for shape in shapes)
    refs = [torch.tensor(a, requires_grad=True) for a in (x, w, b)]
    padded = torch.nn.functional.pad(refs[0].permute(0, 3, 1, 2), (0, 3, 2, 1))
    ref_y = torch.conv2d(padded, refs[1].permute(3, 2, 0, 1), refs[2], (2, 1), 0, (1, 2))
    ref_y = ref_y.permute(0, 2, 3, 1)
    ref_y.backward(torch.tensor(dy))

    f = functools.partial(conv2d, stride=(2, 1), padding=((2, 1), (0, 3)), dilation=(1, 2))
    with jax.enable_x64():
        y, pullback = jax.vjp(f, x, w, b)
        results = y, *pullback(dy)
    for got, wanted in zip(results, [ref_y.detach(), *(r.grad for r in refs)], strict=True):
        assert_allclose(got, wanted.numpy(), atol=tolerance, strict=True)


def test_bad_shapes_and_settings_are_named():
    x, w = np.ones((1, 4, 4, 3), "float32"), np.ones((2, 2, 3, 5), "float32")
    with pytest.raises(ShapeError, match=r"\(1, 4, 4, 2\) and \(2, 2, 3, 5\)"):
        conv2d(x[..., :2], w, stride=(1, 1), padding=UNPADDED, dilation=(1, 1))
    with pytest.raises(ConfigError, match=r"stride, got \(0, 1\)"):
        conv2d(x, w, stride=(0, 1), padding=UNPADDED, dilation=(1, 1))
