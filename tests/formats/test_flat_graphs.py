"""`.fb` files, without the JVM. tests/jvm/test_flat_graphs.py runs them in DL4J."""

import json
import struct
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import DataSet, FormatError, SameDiff, UnsupportedError, ops, train
from samediff.formats import flat_graph
from samediff.formats.dl4j.binary import Reader
from samediff.formats.flat_graph.decode import decode
from samediff.formats.flat_graph.encode import encode
from samediff.formats.flat_graph.schema import FlatGraph, FlatNode, FlatVariable

FLOAT = np.dtype("float32")
X = np.float32([[1, -2, 3], [0.5, 0, -1]])


@pytest.fixture
def load(tmp_path):
    def read(content):
        (path := tmp_path / "graph.fb").write_bytes(content)
        return flat_graph.read(path)

    return read


def recorded(path):
    return Reader(path.read_bytes()).array()


@pytest.mark.parametrize(
    ("case", "atol"),
    [
        ("MLPMoonSD", 1e-6),
        ("MLPMnistSD", 2e-4),
        pytest.param("LenetMnistSD", 1e-4, marks=pytest.mark.thorough),
        ("Cnn3dSyntheticSD", 3e-4),  # Its softmax is saturated, so rounding shows.
        ("RnnCsvSequenceClassification1SD", 1e-5),
    ],
)
def test_replay(fixtures, case, atol):
    folder = fixtures / "replay" / case
    sd = flat_graph.read(folder / "Model_RANDOM_INIT_UNTRAINED.zip")
    with np.load(folder / "inputs.npz") as file:
        inputs = dict(file)

    def batch(name):
        return DataSet(inputs[f"{name}_features_0"], inputs[f"{name}_labels_0"])

    predictions = sorted(folder.glob("predictions/output_*.bin"))
    assert predictions
    for number, path in enumerate(predictions):
        ours = sd["out"].eval({"in": inputs[f"predict_{number}_features_0"]})
        assert_allclose(ours, recorded(path), atol=1e-5)

    if "grad_features_0" in inputs:
        feeds = {"in": inputs["grad_features_0"], "label": inputs["grad_labels_0"]}
        for name, ours in sd.gradients(feeds).items():
            assert_allclose(ours, recorded(folder / "gradients" / f"{name}.bin"), atol=atol)

        penalties = []
        for step in range(sum(key.startswith("train_") for key in inputs) // 2):
            penalties.append(sum(5e-4 * (w.value**2).sum() for w in sd.variables("variable")))
            sd.fit(batch(f"train_{step}"))
        curve = np.loadtxt(folder / "trainingCurve.csv", delimiter=",").ravel()
        if len(curve) > 1:  # DL4J recorded 0 for the loss, and then the mean penalty.
            assert np.mean(penalties) == pytest.approx(curve[1], rel=1e-4)
        for w in sd.variables("variable"):
            expected = recorded(folder / "paramsPostTrain" / f"{w.name}.bin")
            # In MLPMnistSD, Adam magnifies the rounding of saturated tanh units.
            assert np.quantile(abs(w.value - expected), 0.99) < atol
            assert_allclose(w.value, expected, atol=10 * atol if case == "MLPMnistSD" else atol)

    counts = json.loads((folder / "evaluation" / "0.Evaluation.json").read_text())
    data = batch("eval")
    parts = np.split(np.arange(len(data)), len(data) // 10) if "Rnn" in case else [slice(None)]
    confusion = sd.evaluate(
        [DataSet(data.features[k], data.labels[k]) for k in parts], "out"
    ).confusion
    hits = confusion.diagonal()
    for name, ours in {"truePositives": hits, "falsePositives": confusion.sum(0) - hits}.items():
        assert [counts[name]["map"].get(str(k), 0) for k in range(len(ours))] == list(ours)


def small_graph():
    sd = SameDiff(seed=0)
    x, y = sd.placeholder("x", (None, 3)), sd.placeholder("y", (None, 3))
    z = ops.nn.tanh(x @ sd.var("w", np.eye(3, dtype=FLOAT)))
    ((z - y) ** 2).mean().rename("loss").mark_as_loss()
    _, grown = sd.while_loop(lambda n, _: n < 3, lambda n, v: (n + 1, 2 * v), (0, x), max_turns=5)
    sd.cond(x.sum() > 0, lambda: grown, lambda: -x)[:, 1:].rename("out")
    return sd


@pytest.fixture(scope="module")
def trained():
    sd = small_graph()
    sd.fit(DataSet(X, X), features="x", labels="y", updater=train.Adam(0.1), l2=0.5)
    return sd


@pytest.fixture(scope="module")
def content(trained):
    return flat_graph.to_bytes(trained)


def test_what_is_written_loads_back(load, content):
    back = load(content)
    assert_allclose(back["out"].eval({"x": X}), 8 * X[:, 1:])
    assert_allclose(back["out"].eval({"x": -X}), X[:, 1:])
    assert (back.iteration, [loss.name for loss in back.losses]) == (1, ["loss"])


def test_arrays_keep_their_types(load):
    sd = SameDiff()
    for dtype in ("bool", "int8", "uint16", "uint32", "int64", "bfloat16", "float16", "float64"):
        sd.constant(dtype, [[0, 1, 1]], dtype=dtype)
    empty = sd.constant("empty", np.zeros((0, 2), FLOAT))
    back = load(flat_graph.to_bytes(sd))
    assert back["empty"].shape == empty.shape
    for name in set(sd) - {"empty"}:
        assert (back[name].value.dtype.name, back[name].value.tolist()) == (name, [[0, 1, 1]])


def test_a_tensor_array_is_filled_in_a_loop(load):
    """As TensorFlow builds it: the flow is state, and the handle enters as a constant."""
    counter = [("zeroslike", "n", "zero"), ("enter", "zero", "i0"), ("merge", "i0 i3", "i")]
    counter += [("enter", "n", "limit"), ("less", "i limit", "p"), ("loop_cond", "p", "go")]
    counter += [("switch", "i go", "_ i1"), ("ones_as", "i1", "one"), ("add", "i1 one", "i2")]
    flow = [("tensorarrayv3", "n", "handle f"), ("enter", "f", "f0"), ("merge", "f0 f3", "f1")]
    flow += [("switch", "f1 go", "last on"), ("enter", "handle", "h"), ("enter", "x", "y")]
    flow += [("multiply", "y i2", "row"), ("tensorarraywritev3", "h i1 row on", "f2")]
    ends = [("next_iteration", "i2", "i3"), ("next_iteration", "f2", "f3"), ("exit", "last", "all")]
    nodes = [("size", "x", "n"), *counter, *flow, *ends]
    nodes.append(("tensorarrayconcatv3", "handle all", "out"))
    back = load(handmade(*nodes, whole=("n", "zero", "one", "i2"), flags=("p",)))
    assert_allclose(back["out"].eval({"x": X[0]}), np.concatenate([X[0], 2 * X[0], 3 * X[0]]))


def test_files_are_told_by_their_start(content):
    assert flat_graph.is_flat_graph(content[:4096], len(content))
    others = [b"", b"PK\3\4" + bytes(99), b'{"layers": []}', bytes(99), b"\x89HDF\r\n" * 9]
    others += [np.random.default_rng(seed).bytes(4096) for seed in range(200)]
    assert not any(flat_graph.is_flat_graph(head, len(head)) for head in others)


def test_writing_gives_the_install_command(trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "flatbuffers", None)
    with pytest.raises(UnsupportedError, match=r"pip install 'samediff\[fb\]'"):
        flat_graph.to_bytes(trained)


def test_ops_that_cannot_be_written_are_listed():
    sd = SameDiff()
    x = sd.placeholder("x", (3, 3))
    ops.fft.real(ops.fft.fft(ops.linalg.pinv(x) + 1))
    with pytest.raises(UnsupportedError, match=r"linalg\.pinv, fft\.fft, fft\.real"):
        flat_graph.to_bytes(sd)


def test_a_loop_before_the_loss_warns():
    sd = SameDiff()
    w = sd.var("w", 1.0)
    sd.while_loop(lambda v: v < 9, lambda v: 2 * v, w, max_turns=5).mark_as_loss()
    with pytest.warns(UserWarning, match=r"not train it: .* a loop"):
        flat_graph.to_bytes(sd)


def handmade(*nodes, training=None, whole=(), flags=()):
    """Each node is an op, its inputs and its outputs, with "x" for a placeholder."""
    graph = FlatGraph({"x": FlatVariable("x", "placeholder", FLOAT, (3,))}, training=training)
    for op, inputs, outputs, *more in nodes:
        names = outputs.split()
        graph.nodes.append(FlatNode(names[0], op, inputs.split(), names, *more))
        for name in names:
            dtype = np.dtype(int if name in whole else bool if name in flags else FLOAT)
            graph.variables[name] = FlatVariable(name, "array", dtype)
    return encode(graph)


def test_all_that_is_missing_is_listed(load):
    config = json.dumps(
        {"updater": {"@class": "my.Lion"}, "regularization": [{"@class": "my.Sparsity"}]}
    )
    content = handmade(("zeta", "x", "a"), ("betainc", "a", "b"), training=config)
    with pytest.raises(UnsupportedError, match=r"op betainc, the op zeta, .*Sparsity.*Lion"):
        load(content)


def nested_branches(depth):
    nodes, last = [("greater", "x x", "p")], "x"
    for k in range(depth):
        nodes.append(("switch", f"{last} p", f"no{k} yes{k}"))
        last = f"yes{k}"
    return nodes


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([("neg", "b", "a"), ("neg", "a", "b")], "depends on itself"),
        ([("neg", "x", "a"), ("neg", "x", "a")], "two sources"),
        ([("exit", "x", "a")], "belongs to no loop"),
        ([("matmul", "x", "a")], r"the op 'a' \(matmul\)"),
        ([("im2col", "x", "a", (10**6,) * 9)], "the limit is"),
        (nested_branches(40), "nest over 32 deep"),
    ],
    ids=["cycle", "twice", "exit", "inputs", "kernel", "nesting"],
)
def test_unsound_graphs_are_refused(load, nodes, message):
    with pytest.raises(FormatError, match=message):
        load(handmade(*nodes))


def test_a_declared_size_is_checked_against_the_bytes(load):
    array = FlatVariable("w", "variable", FLOAT, array=np.zeros((7, 11), FLOAT))
    content = encode(FlatGraph({"w": array}))
    huge = content.replace(struct.pack("<2q", 7, 11), struct.pack("<2q", 2**40, 11))
    with pytest.raises(FormatError, match=r"variable 'w', an array of shape .* has only 77 values"):
        load(huge)


def test_parts_that_share_bytes_cannot_expand_without_end():
    content = bytearray(encode(FlatGraph(losses=["a"] * 99 + ["z" * 9999])))
    long_text = content.index(struct.pack("<I", 9999))
    first = content.index(struct.pack("<I", 100)) + 4
    for place in range(first, first + 400, 4):
        struct.pack_into("<I", content, place, long_text - place)
    with pytest.raises(FormatError, match="over 4 times its size"):
        decode(bytes(content))


def test_a_truncated_file_is_refused(load, content):
    for size in range(0, len(content) - 8, 97):
        with pytest.raises(FormatError, match=r"graph\.fb"):
            load(content[:size])


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.thorough)])
def test_mutated_files_load_or_are_refused(load, content, seed):
    rng, refused = np.random.default_rng(seed), 0
    for _ in range(count := 400 if seed else 100):
        mutated = bytearray(content)
        for place in rng.integers(len(content), size=rng.integers(1, 4)):
            mutated[place] = rng.choice([0, 1, 127, 255, mutated[place] ^ 1, rng.integers(256)])
        try:
            load(bytes(mutated))
        except (FormatError, UnsupportedError):
            refused += 1
    assert count / 5 < refused < count
