"""Loops, branches, lists and assertions, as TensorFlow 1 and 2 write them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import DataError, UnsupportedError
from tests.formats.tensorflow.graphs import Graph

X = np.arange(12, dtype="f4").reshape(3, 2, 2)
INT, FLOAT = np.int32, np.float32


def first_size(g, x):
    return g("StridedSlice", g("Shape", x), [0], [1], [1], shrink_axis_mask=1)


def dataflow_loop(g, starts, test, turn):
    """`test` and `turn` get a function that brings a tensor in, and the state."""

    def inside(x):
        return g("Enter", x, frame_name="loop", is_constant=True)

    firsts = [g("Enter", x, frame_name="loop") for x in starts]
    merges = [g("Merge", x, f"next{n}", N=2) for n, x in enumerate(firsts)]
    condition = g("LoopCond", test(inside, *merges))
    switches = [g("Switch", x, condition) for x in merges]
    for n, x in enumerate(turn(inside, *(g("Identity", f"{x}:1") for x in switches))):
        g("NextIteration", x, name=f"next{n}")
    return [g("Exit", x) for x in switches]


def test_a_dynamic_rnn_reads_and_fills_tensor_arrays(tmp_path):
    g = Graph()
    x = g.placeholder("x", (None, None, 2))
    steps = first_size(g, x)
    source, sink = (g("TensorArrayV3", steps, dtype=FLOAT, tensor_array_name="a") for _ in "12")
    every = g("Range", 0, steps, 1)
    filled = g("TensorArrayScatterV3", source, every, x, f"{source}:1")

    def turn(inside, t, flow, h):
        step = g("TensorArrayReadV3", inside(source), t, inside(filled))
        h = g("Add", g("Mul", h, g.constant(1.0, f"^{t}", name="decay")), step)
        return (
            g("Add", t, g.constant(1, f"^{t}")),
            g("TensorArrayWriteV3", inside(sink), t, h, flow),
            h,
        )

    start = 0, f"{sink}:1", g("ZerosLike", g("Sum", x, 0))
    _, flow, h = dataflow_loop(g, start, lambda inside, t, *_: g("Less", t, inside(steps)), turn)
    count = g("TensorArraySizeV3", sink, flow)
    y = g("TensorArrayGatherV3", sink, g("Range", 0, count, 1), flow)
    sd = g.read(tmp_path)
    for data in (X, X[:2, :1]):
        outputs = sd.output({"x": data}, y, h)
        assert_allclose(outputs[y], data.cumsum(0))
        assert_allclose(outputs[h], data.sum(0))
    sd["decay"].value = np.float32(0)
    assert_allclose(sd[y].eval({"x": X}), X)


def test_a_functional_loop_reads_and_fills_tensor_lists(tmp_path):
    g = Graph()
    x = g.placeholder("x", (None, None, 2))
    steps = first_size(g, x)

    def turn(f, t, steps, source, sink, h):
        h = f("AddV2", h, f("TensorListGetItem", source, t, [-1, 2], element_dtype=FLOAT))
        return f("AddV2", t, 1), f("Identity", steps), source, f("TensorListSetItem", sink, t, h), h

    loop = g(
        "StatelessWhile",
        *(0, steps, g("TensorListFromTensor", x, [-1, 2])),
        *(
            g("TensorListReserve", [-1, 2], steps, element_dtype=FLOAT),
            g("ZerosLike", g("Sum", x, 0)),
        ),
        cond=g.function("test", 5, lambda f, t, steps, *_: [f("Less", t, steps)]),
        body=g.function("turn", 5, turn),
        T=[INT, INT, object, object, FLOAT],
    )
    y = g("TensorListStack", f"{loop}:3", [-1, 2], num_elements=-1)
    assert_allclose(g.read(tmp_path)[y].eval({"x": X}), X.cumsum(0))


def test_functions_branch_and_call_each_other(tmp_path):
    g = Graph()
    x, n = g.placeholder("x", (3,)), g.placeholder("n", (), INT)

    def scaling(factor):
        return g.function(f"times{factor}", 1, lambda f, x: [f("Mul", x, float(factor))])

    def places(f, x):
        return [f("TopKV2", x, 2).replace("output", "indices"), f("times2", x)]

    branches = [*map(scaling, (2, 3, 4))]
    case = g("Case", n, x, branches=branches, Tout=[FLOAT])
    chosen = g("If", n, x, then_branch=branches[0], else_branch=branches[1], Tout=[FLOAT])
    call = g("PartitionedCall", x, f=g.function("places", 1, places), Tout=[INT, FLOAT])
    sd, data = g.read(tmp_path), np.array([1, 5, 3], "f4")
    for index, by_case, by_if in ((0, 2, 3), (1, 3, 2), (2, 4, 2), (7, 4, 2), (-1, 4, 2)):
        outputs = sd.output({"x": data, "n": index}, case, chosen, call, f"{call}:1")
        assert_allclose(outputs[case], by_case * data)
        assert_allclose(outputs[chosen], by_if * data)
    assert_allclose(outputs[call], [1, 2])
    assert_allclose(outputs[f"{call}:1"], 2 * data)


def test_a_branch_of_constants_follows_a_placeholder_with_a_default(tmp_path):
    g = Graph()
    flag = g("PlaceholderWithDefault", False, name="learning", dtype=bool)
    switch = g("Switch", flag, flag)
    sides = (g.constant(float(n), "^" + g("Identity", f"{switch}:{n}")) for n in (0, 1))
    g("Merge", *sides, name="y")
    y = g.read(tmp_path)["y"]
    assert (y.eval(), y.eval({"learning": True})) == (0, 1)


def test_a_guarded_assertion_stops_what_waits_for_it(tmp_path):
    g = Graph()
    x = g.placeholder("x", (2,))
    holds = g("All", g("Greater", x, 0.0), 0)
    switch = g("Switch", holds, holds)
    false, true = g("Identity", switch), g("Identity", f"{switch}:1")
    failure = g("Assert", switch, g.constant(b"x must be positive", f"^{false}"), summarize=3)
    guard = g("Merge", g("Identity", false, f"^{failure}"), true)
    y = g("Sqrt", x, "^" + g("NoOp", f"^{guard}"))
    sd = g.read(tmp_path).dup()
    assert_allclose(sd[y].eval({"x": [4, 9]}), [2, 3])
    with pytest.raises(DataError, match="x must be positive"):
        sd[y].eval({"x": [4, -9]})


def test_a_function_that_calls_itself_is_refused(tmp_path):
    g = Graph()
    g(g.function("again", 1, lambda f, x: [f("again", x)]), 1.0)
    with pytest.raises(UnsupportedError, match="call each other"):
        g.read(tmp_path)
