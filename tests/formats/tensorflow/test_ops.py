"""TensorFlow's ops beyond the recordings, against NumPy, PyTorch and arithmetic by hand.

Each family yields an op with its inputs and attributes, and what it must give. One graph holds all.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.formats.tensorflow.graphs import Graph, Shape

torch = pytest.importorskip("torch")
F = torch.nn.functional


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


def ints(*values):
    return np.array(values, "i4")


def floats(*values):
    return np.array(values, "f4")


def arithmetic(g):
    a, b, x = ints(7, -7, 7, -7), ints(2, 2, -2, -2), draw(2, 3)
    yield g("Div", a, b), ints(3, -3, -3, 3)
    yield g("FloorDiv", a, b), ints(3, -4, -4, 3)
    yield g("FloorMod", a, b), ints(1, 1, -1, -1)
    yield g("Mod", a, b), ints(1, -1, 1, -1)
    yield g("Round", floats(0.5, 1.5, -2.5)), floats(0, 2, -2)
    yield g("DivNoNan", floats(1, 1), floats(0, 2)), floats(0, 0.5)
    yield g("MulNoNan", floats(np.inf, 3), floats(0, 2)), floats(0, 6)
    yield g("Xlogy", floats(0, 2), floats(0, np.e)), floats(0, 2)
    yield g("Select", np.array([True, False]), x, -x), x * floats([1], [-1])
    yield g("AddN", x, x, x, N=3), 3 * x
    yield g("ClipByValue", x, -0.5, floats(0, 0.1, 0.2)), np.clip(x, -0.5, floats(0, 0.1, 0.2))
    yield g("Cast", floats(-1.7, 0, 2.9), DstT=np.int32), ints(-1, 0, 2)
    yield g("Bucketize", floats(-1, 0, 5, 20), boundaries=[0.0, 10.0]), ints(0, 1, 1, 2)
    yield g("Bitcast", np.array([200], "u1"), type=np.uint8), np.array([200], "u1")
    yield g("CheckNumerics", x, message="x"), x
    quantized = g("FakeQuantWithMinMaxArgs", floats(-2, 0.4, 0.6, 5), min=-1.1, max=1.9, num_bits=2)
    yield quantized, floats(-1, 0, 1, 2)
    yield g("LeakyRelu", floats(-1, 2)), floats(-0.2, 2)
    yield g("Square", g("Sign", g("Round", a))), ints(1, 1, 1, 1)
    yield g("Relu", ints(-1, 2**24 + 1)), ints(0, 2**24 + 1)
    yield g("Relu6", ints(-1, 3, 9)), ints(0, 3, 6)
    yield g("Sum", g("RandomShuffle", ints(1, 2, 4)), 0), np.int32(7)
    yield g("RandomUniformInt", [3], 4, 5), ints(4, 4, 4)
    yield g("Floor", g("RandomUniform", [2], dtype=np.float32, seed=3)), floats(0, 0)


def reductions(g):
    x, none, ids = draw(2, 3, 4), np.zeros((0, 2), "f4"), ints(0, 0, 2)
    yield g("Sum", x, ints()), x
    yield g("Sum", x, [-1, 0], keep_dims=True), x.sum((0, 2), keepdims=True)
    yield g("Mean", ints([1, 2], [-1, -2]), 1), ints(1, -1)
    yield g("Prod", ints(2, 3), 0), np.int32(6)
    yield g("Max", none, 0), floats(-np.inf, -np.inf)
    yield g("Min", none, 1), floats()
    yield g("Mean", none, 0), floats(np.nan, np.nan)
    yield g("Any", x > 1, [1]), (x > 1).any(1)
    yield g("EuclideanNorm", floats([3, 4]), 1), floats(5)
    yield g("ArgMin", x, -2, output_type=np.int32), x.argmin(1).astype("i4")
    yield g("ArgMax", none, 1), np.zeros(0, "i8")
    yield g("Cumsum", ints(1, 2, 3), 0, exclusive=True, reverse=True), ints(5, 3, 0)
    yield g("Cumprod", none, 0, exclusive=True), none
    yield g("All", none > 0, [0, 1]), np.True_
    yield g("SegmentMax", floats(-1, -2, -3), ids), floats(-1, 0, -3)
    yield g("SegmentProd", floats(2, 3, 4), ids), floats(6, 1, 4)
    yield g("SparseSegmentMean", floats(1, 2, 4), ints(2, 1, 0), ids), floats(3, 0, 1)
    yield g("UnsortedSegmentSum", ints([1, 2], [4, 8]), ints([1, -1], [0, 1]), 3), ints(4, 9, 0)
    yield g("TopKV2", floats(1, 5, 3), 2), [floats(5, 3), ints(1, 2)]
    yield g("InTopKV2", floats([1, 5, 3], [1, 5, 3]), ints(2, 0), 2), np.array([True, False])
    yield g("NthElement", floats(1, 5, 3), 0, reverse=True), np.float32(5)
    yield g("UniqueWithCounts", ints(9, 2, 9, 5)), [ints(9, 2, 5), ints(0, 1, 0, 2), ints(2, 1, 1)]
    yield g("Where", x > 1), np.argwhere(x > 1)
    yield g("Bincount", ints(1, 1, 7, 0), 3, floats()), floats(1, 2, 0)
    yield g("UpperBound", ints([1, 3, 3]), ints([3, 0])), ints([3, 0])


def shapes(g):
    x, row = draw(2, 3, 4), floats(1, 2, 3)
    yield g("Reshape", x, g("Pack", g("Size", row), -1)), x.reshape(3, -1)
    yield g("Reshape", floats(4), ints()), np.float32(4)
    yield g("Squeeze", x[:1, :1], squeeze_dims=[1]), x[:1, 0]
    yield g("Tile", x, [1, 2, 1]), np.tile(x, (1, 2, 1))
    yield g("Pad", row, [[2, 0]]), floats(0, 0, 1, 2, 3)
    yield g("PadV2", row, [[0, 1]], g("Sum", row, 0)), floats(1, 2, 3, 6)
    yield g("Pad", np.zeros((0, 1), "f4"), [[1, 0], [0, 1]]), floats([0, 0])
    yield g("MirrorPad", row, [[2, 3]], mode="SYMMETRIC"), floats(2, 1, 1, 2, 3, 3, 2, 1)
    yield g("SplitV", x, [1, -1, 0], -1, num_split=3), [x[..., :1], x[..., 1:], x[..., :0]]
    yield g("Split", 0, x, num_split=1), x
    yield g("Split", 1, x[:, :0], num_split=2), [x[:, :0], x[:, :0]]
    yield g("Unpack", x, num=3, axis=-2), [*x.swapaxes(0, 1)]
    yield g("Concat", 1, x, x[:, :0], x), np.concatenate([x, x], 1)
    yield g("Range", 1.0, 0.0, -0.25), floats(1, 0.75, 0.5, 0.25)
    yield g("LinSpace", 0.0, 1.0, 3), floats(0, 0.5, 1)
    yield g("Fill", [2], np.int64(3)), np.array([3, 3])
    yield g("OneHot", ints(1, -1), 2, 5.0, -1.0, axis=0), floats([-1, -1], [5, -1])
    yield g("Roll", x, [1, -2], [1, 2]), np.roll(x, (1, -2), (1, 2))
    yield g("Reverse", x, np.array([False, True, True])), x[:, ::-1, ::-1]
    yield g("ReverseSequence", row[None], ints(2), seq_dim=1), floats([2, 1, 3])
    yield g("BroadcastArgs", [2, 1], [3]), ints(2, 3)
    yield g("EnsureShape", x, shape=Shape((2, None, 4))), x
    yield g("Empty", [2], dtype=np.float32, init=True), floats(0, 0)
    yield g("UnravelIndex", ints(5, 1), [2, 3]), ints([1, 0], [2, 1])
    yield g("ShapeN", x, row, N=2), [ints(2, 3, 4), ints(3)]
    blocks = g("SpaceToBatchND", x, [2], [[1, 0]])
    padded = np.pad(x, ((0, 0), (1, 0), (0, 0)))
    yield blocks, np.concatenate([padded[:, ::2], padded[:, 1::2]])
    yield g("BatchToSpaceND", blocks, [2], [[1, 0]]), x


def indexing(g):
    x, picks = draw(2, 3, 4), ints([3, 0], [1, 1])
    masks = {"ellipsis_mask": 2, "new_axis_mask": 4, "shrink_axis_mask": 1, "end_mask": 8}
    bounds = [-1, 0, 0, 2], [0, 0, 0, 0], [1, 1, 1, -2]
    yield g("StridedSlice", x, *bounds, **masks), x[-1, ..., None, 2::-2]
    yield g("Slice", x, [1, 0, 1], [1, -1, 2]), x[1:, :, 1:3]
    yield g("Slice", x, g("Neg", [-1, 0, 0]), [1, 2, 2]), x[1:, :2, :2]
    yield g("GatherV2", x, picks, 2, batch_dims=1), np.stack([x[n][:, picks[n]] for n in (0, 1)])
    yield g("GatherV2", x, picks % 3, 1, batch_dims=-1), np.stack([x[0, [0, 0]], x[1, [1, 1]]])
    yield g("GatherV2", x, 1, -1), x[..., 1]
    yield g("GatherV2", x, ints(), 1), x[:, :0]
    yield g("GatherV2", x[:0], ints(), 0), x[:0]
    yield g("GatherNd", x, [[1, 2]]), x[1:, 2]
    yield g("ScatterNd", [[1], [1], [2]], floats(1, 2, 4), [4]), floats(0, 3, 4, 0)
    yield (
        g("TensorScatterMax", ints([1, 2], [3, 4]), [[0, 1], [1, 1]], [7, 0]),
        ints([1, 7], [3, 4]),
    )
    yield g("SparseToDense", [2, 0], [3], 5, -1), ints(5, -1, 5)
    parts = g("DynamicPartition", ints([1, 2], [3, 4]), ints([1, 0], [0, 0]), num_partitions=3)
    yield parts, [ints(2, 3, 4), ints(1), ints()]
    yield (
        g("ParallelDynamicStitch", [2, 0], ints(), 1, x[0, :2], x[0, :0], x[1, 0]),
        np.stack([x[0, 1], x[1, 0], x[0, 0]]),
    )


def matrices(g):
    a, b = draw(2, 3, 3) + 3 * np.eye(3, dtype="f4"), draw(3, 2)
    square = a[0] @ a[0].T
    yield g("BatchMatMulV2", a, b.T, adj_x=True, adj_y=True), a.mT @ b
    yield g("MatMul", ints([1, 2]), ints([3, 4]), transpose_b=True), ints([11])
    yield g("MatMul", b[:, :0], b[:0]), np.zeros((3, 2), "f4")
    yield g("Einsum", a, b, equation="bij,jk->bk"), np.einsum("bij,jk->bk", a, b)
    yield g("MatrixInverse", a, adjoint=True), np.linalg.inv(a.mT)
    yield g("MatrixSolve", a[0], b), np.linalg.solve(a[0], b)
    yield g("MatrixTriangularSolve", a[0], b), np.linalg.solve(np.tril(a[0]), b)
    yield g("Cholesky", np.tril(square)), np.linalg.cholesky(square)
    yield g("SelfAdjointEigV2", np.tril(square), compute_v=False), np.linalg.eigvalsh(square)
    yield g("Svd", b), np.linalg.svdvals(b)
    yield g("LogMatrixDeterminant", a), [*np.linalg.slogdet(a)]
    yield g("MatrixBandPart", a, -1, 0), np.tril(a)
    yield (
        g("MatrixDiagV3", floats(1, 2), 0, -1, 3, 9.0, align="RIGHT_LEFT"),
        floats([1, 9, 9], [9, 2, 9]),
    )
    yield g("MatrixDiagPart", a), np.diagonal(a, axis1=1, axis2=2)
    yield g("RFFT", b.T, [4]), np.fft.rfft(b.T, 4)


def last(x):
    return np.moveaxis(np.asarray(x), 1, -1)


def windows(g):
    x, w = draw(2, 4, 6, 7), draw(6, 2, 3, 2)
    tx, tw, filters = torch.tensor(x), torch.tensor(w), w.transpose(2, 3, 1, 0)
    first, halving = {"data_format": "NCHW"}, {"strides": [1, 2, 2, 1], "padding": "SAME"}
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 0, 0, 1, 2, 0, 1]}
    yield (
        g("Conv2D", x, filters, strides=[1, 1, 1, 2], dilations=[1, 1, 2, 1], **explicit, **first),
        F.conv2d(F.pad(tx, (0, 1, 1, 2)), tw, stride=(1, 2), dilation=(2, 1), groups=2).numpy(),
    )
    same, own = F.pad(tx, (0, 1, 0, 1)), draw(3, 2, 4, 2)
    by_channel = torch.tensor(own.reshape(3, 2, 1, 8).transpose(3, 2, 0, 1))
    yield (
        g("DepthwiseConv2dNative", last(x), own, **halving),
        last(F.conv2d(same, by_channel, stride=2, groups=4)),
    )
    for padding, margins in (("SAME", (0, 1, 0, 1)), ("VALID", (0, 0, 0, 0))):
        part = tx[:, :2].clone().requires_grad_()
        y = F.conv2d(F.pad(part, margins), tw, stride=2)
        y.backward(dy := torch.tensor(draw(*y.shape)))
        moves = halving | {"padding": padding}
        yield g("Conv2DBackpropInput", [2, 6, 7, 2], filters, last(dy), **moves), last(part.grad)
    pooled = last(F.avg_pool2d(tx, 2, ceil_mode=True))
    yield g("AvgPool", last(x), ksize=[1, 2, 2, 1], **halving), pooled
    largest, places = F.max_pool2d(tx, 2, ceil_mode=True, return_indices=True)
    yield g("MaxPoolV2", x, [1, 1, 2, 2], [1, 1, 2, 2], padding="SAME", **first), largest.numpy()
    yield (
        g("MaxPoolWithArgmax", last(x), ksize=[1, 2, 2, 1], include_batch_in_index=True, **halving),
        [last(largest), last(places) * 4 + np.arange(4) + np.array([0, 168])[:, None, None, None]],
    )
    moves = {"ksize": [1, 1, 2, 2, 2], "strides": [1] * 5, "padding": "VALID"}
    yield (
        g("MaxPool3D", x[None], data_format="NCDHW", **moves),
        F.max_pool3d(tx[None], 2, 1).numpy(),
    )
    yield (
        g("LRN", last(x), depth_radius=1, bias=2.0, alpha=0.5, beta=0.75),
        last(F.local_response_norm(tx, 3, alpha=1.5, k=2)),
    )
    for attributes, mode, corners in (
        ({"half_pixel_centers": True}, "Bilinear", False),
        ({"align_corners": True}, "Bilinear", True),
        ({"align_corners": True}, "Bicubic", True),
    ):
        resized = F.interpolate(tx, (9, 4), mode=mode.lower(), align_corners=corners)
        yield g(f"Resize{mode}", last(x), [9, 4], **attributes), last(resized)
    yield g("ResizeNearestNeighbor", last(x), [9, 4]), last(F.interpolate(tx, (9, 4)))
    yield g("ResizeBilinear", floats([[[0], [4]]]), [1, 4]), floats([[[0], [2], [4], [4]]])
    boxes = floats([0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3], [4, 4, 5, 5])
    suppression = boxes, floats(1, 3, 2, 0.5), 3, 0.5, 0.5
    yield (
        g("NonMaxSuppressionV4", *suppression, pad_to_max_output_size=True),
        [
            ints(1, 2, 0),
            np.int32(2),
        ],
    )


def layers(g):
    x, (gamma, beta, mean), variance = draw(3, 2, 2, 4), draw(3, 2), floats(1, 2)
    tx, *running = map(torch.tensor, (x, mean, variance))
    affine, tensors = [*map(torch.tensor, (gamma, beta))], (x, gamma, beta, mean, variance)
    settings = {"data_format": "NCHW", "epsilon": 0.01}
    y = F.batch_norm(tx, *running, *affine, eps=0.01)
    yield g("FusedBatchNorm", *tensors, is_training=False, **settings), y.numpy()
    y = F.batch_norm(tx, *running, *affine, training=True, momentum=0.25, eps=0.01)
    yield (
        g("FusedBatchNormV3", *tensors, exponential_avg_factor=0.25, **settings),
        [y.numpy(), *(each.numpy() for each in running)],
    )
    yield g("BiasAdd", x, beta, data_format="NCHW"), x + beta[:, None, None]
    logits, labels = draw(2, 5), np.array([4, 1])
    losses = F.cross_entropy(torch.tensor(logits), torch.tensor(labels), reduction="none").numpy()
    yield g("SparseSoftmaxCrossEntropyWithLogits", logits, labels), losses
    yield g("SoftmaxCrossEntropyWithLogits", logits, np.eye(5, dtype="f4")[labels]), losses

    torch.manual_seed(0)
    lstm, steps, zeros = torch.nn.LSTM(4, 3).requires_grad_(False), x[:, 0], np.zeros((2, 3), "f4")
    w = torch.cat([lstm.weight_ih_l0, lstm.weight_hh_l0], 1).T.numpy()
    weights = w, *[zeros[0]] * 3, (lstm.bias_ih_l0 + lstm.bias_hh_l0).numpy()
    block = g("BlockLSTMV2", np.int64(2), steps, zeros, zeros, *weights)
    yield f"{block}:6", lstm(torch.tensor(steps))[0].numpy() * floats(1, 1, 0)[:, None, None]


@pytest.mark.parametrize(
    "family",
    [
        *(shapes, windows, arithmetic),
        *(pytest.param(f, marks=pytest.mark.thorough) for f in (reductions, indexing, matrices)),
        pytest.param(layers, marks=pytest.mark.thorough),
    ],
)
def test_ops_give_what_tensorflow_defines(family, tmp_path):
    graph, expected = Graph(), {}
    for name, results in family(graph):
        for n, result in enumerate(results if isinstance(results, list) else [results]):
            expected[f"{name}:{n}" if n else name] = result
    outputs = graph.read(tmp_path).output({}, *expected)
    for name, result in expected.items():
        assert_allclose(outputs[name], result, rtol=1e-4, atol=1e-5, strict=True, err_msg=name)


@pytest.mark.thorough
def test_a_lookup_in_a_partitioned_table_with_a_greatest_norm(tmp_path):
    g, table = Graph(), draw(6, 3)
    ids = g.placeholder("ids", (None, 2), np.int32)
    flat = g("Reshape", ids, [-1])
    owners = g("FloorMod", flat, 2)
    rows = g("DynamicPartition", g("FloorDiv", flat, 2), owners, num_partitions=2)
    places = g("DynamicPartition", g("Range", 0, g("Size", flat), 1), owners, num_partitions=2)
    found = [g("GatherV2", table[n::2], f"{rows}:{n}", 0) for n in (0, 1)]
    y = g("ParallelDynamicStitch", places, f"{places}:1", *found)
    rest = g("StridedSlice", g("Shape", y), [1], [0], [1], end_mask=1)
    y = g("Reshape", y, g("ConcatV2", g("Shape", ids), rest, 0))
    squares = g("Sum", g("Mul", y, y), g("Range", 2, g("Rank", y), 1), keep_dims=True)
    y = g("RealDiv", y, g("Maximum", g("Sqrt", squares), 1.0))
    clipped = table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1)
    lookup = g.read(tmp_path)[y]
    for given in (ints([5, 0], [2, 2]), ints([4, 0])):
        assert_allclose(lookup.eval({"ids": given}), clipped[given], rtol=1e-5)


@pytest.mark.thorough
def test_an_atrous_convolution_on_images_of_any_size(tmp_path):
    g, x, w = Graph(), draw(2, 2, 5, 6), draw(3, 2, 2, 2)
    images = g.placeholder("x", (None, None, None, 2))
    odd = g("FloorMod", g("StridedSlice", g("Shape", images), [1], [3], [1]), 2)
    margins = g("Pack", g("ZerosLike", odd), odd, axis=1)
    blocks = g("SpaceToBatchND", images, [2, 2], margins)
    y = g("Conv2D", blocks, w.transpose(2, 3, 1, 0), strides=[1] * 4, padding="VALID")
    y = g("BatchToSpaceND", y, [2, 2], margins)
    expected = F.conv2d(torch.tensor(x), torch.tensor(w), dilation=2)
    assert_allclose(g.read(tmp_path)[y].eval({"x": last(x)}), last(expected), atol=1e-5)
