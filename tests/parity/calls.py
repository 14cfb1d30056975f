"""Calls of DL4J's op namespaces, beyond those that the ops' cases make.

DL4J 1.0.0-M2.1 itself throws or crashes on batchMmul, repeat, scatterUpdate, whereNumpy,
lstmblock, sru and sruCell, and on `assign` to a constant.
"""

import numpy as np

from tests.ops.case import normal, uniform

X, Y = normal(2, 3, 4)
UNIT, POSITIVE, SQUARE = uniform(0.1, 0.9, 3, 4), uniform(1.5, 3, 3, 4), normal(3, 3)
IMAGES, VOLUMES, STEPS = normal(2, 4, 6, 4), normal(1, 4, 5, 6, 2), normal(5, 2, 4)
WORDS, SHIFTS, IDS = np.int32([5, 12, 7]), np.int32([1, 2, 3]), np.int32([0, 0, 2])
H, C = normal(2, 2, 3)
BLOCK = {"weights": normal(7, 12), "bias": normal(12)} | {
    f"{gate}PeepholeWeights": normal(3, seed=n)
    for n, gate in enumerate(["input", "forget", "output"])
}
BLOCK_SETTINGS = {"peepHole": True, "forgetBias": 0.5, "clippingCellValue": 0.8}
LAYER = {"weights": normal(4, 12), "rWeights": normal(3, 12), "bias": normal(12)}
BOTH = {"weights": normal(2, 4, 12), "rWeights": normal(2, 3, 12), "bias": normal(2, 12)}
POOL = {"kD": 2, "kH": 3, "kW": 2, "sD": 1, "sH": 2, "sW": 1, "isNCDHW": False}


def ints(*values):
    return np.int32(values)


def each(space, names, *arguments):
    return [(f"{space}.{name}", *arguments) for name in names.split()]


CALLS = [
    *each("math", "abs atan ceil cos cosh cube erf erfc exp expm1 floor neg reciprocal", X),
    *each("math", "sign sin sinh asinh square tan tanh isFinite isInfinite isNaN", X),
    *each("math", "isNonDecreasing isStrictlyIncreasing zeroFraction", X),
    *each("math", "acos asin atanh log log1p rsqrt sqrt", UNIT),
    ("math.acosh", POSITIVE),
    *each("math", "add sub mul div rdiv rsub max min mod squaredDifference", X, Y),
    *each("math", "add sub mul div rdiv rsub floorMod pow", POSITIVE, 1.25),
    ("math.pow", POSITIVE, X),
    *each("math", "and or xor", X > 0, Y > 0),
    *each("math", "asum mean norm1 norm2 normMax prod sum squaredNorm", X, True, [1]),
    *each("math", "reduceAMax reduceMax reduceMin countNonZero countZero", X.round(), [0]),
    *each("math", "sum mean", X, ints(1), True),
    *each("math", "logEntropy logSumExp iamax iamin", UNIT, [1]),
    *each("math", "mergeAdd mergeAvg", [X, Y]),
    *each("math", "diagPart matrixDeterminant matrixInverse", SQUARE),
    *each("math", "bitShift bitShiftRight bitShiftRotl bitShiftRotr", WORDS, SHIFTS),
    ("math.eye", 2, 3),
    ("math.eye", 2, 3, "DOUBLE", [2]),
    ("math.confusionMatrix", IDS, SHIFTS, "INT"),
    ("math.euclideanDistance", X, Y, True, False, [1]),
    *each("bitwise", "and or xor bitRotl bitShift bitShiftRight leftShift", WORDS, SHIFTS),
    *each("base", "all any", X > 0, [1]),
    *each("base", "argmax argmin max min mean norm1 norm2 normmax prod sum", X, True, [0]),
    *each("base", "variance standardDeviation", X, True, True, [1]),
    *each("base", "eq neq gt gte lt lte", X.round(), Y.round()),
    *each("base", "eq neq gt gte lt lte scalarMax scalarMin scalarSet", X.round(), 1.0),
    *each("base", "identity onesLike zerosLike rank shape size isNumericTensor", X),
    *each("base", "segmentMax segmentMean segmentMin segmentProd segmentSum", X, ints(0, 0, 1)),
    ("base.where", X, Y, X > 0),
    ("base.where", X > 0),
    ("base.sum", X, []),
    ("base.castTo", 3 * X, "INT"),
    ("base.clipByNorm", X, 1.0),
    ("base.clipByValue", X, np.array(-0.5), np.array(0.5)),
    ("base.concat", 1, [X, Y]),
    ("base.create", ints(2, 3), "DOUBLE", "c", True),
    ("base.dynamicPartition", X, ints(0, 1, 0), 2),
    ("base.dynamicStitch", [ints(0, 2, 4), ints(5, 3, 1)], [X, Y]),
    ("base.expandDims", X, 1),
    ("base.fill", ints(2, 3), "DOUBLE", 1.5),
    ("base.gather", X, [3, 0], 1),
    ("base.gather", X, IDS, 1),
    ("base.invertPermutation", ints(2, 0, 1)),
    ("base.linspace", "DOUBLE", 1.0, 3.0, 5),
    ("base.linspace", np.array(1.0), np.array(3.0), np.array(5), "DOUBLE"),
    ("base.mmul", X, Y, True, False, False),
    ("base.mmul", X, SQUARE, True, True, True),
    ("base.permute", STEPS, [2, 0, 1]),
    ("base.permute", STEPS, ints(2, 0, 1)),
    ("base.range", 1.0, 4.0, 0.5, "DOUBLE"),
    ("base.range", np.array(1), np.array(7), np.array(2), "LONG"),
    ("base.reshape", X, [2, -1]),
    ("base.reshape", X, ints(4, 3)),
    ("base.reverse", X, [1]),
    ("base.scalarFloorMod", X, 0.3),
    ("base.sequenceMask", SHIFTS, "DOUBLE"),
    ("base.sizeAt", X, 1),
    ("base.slice", X, ints(1, 1), ints(2, -1)),
    ("base.split", X, 2, 1),
    ("base.splitV", X, ints(1, 3), 2, 1),
    ("base.squeeze", X[:1], 0),
    ("base.stack", 1, [X, Y]),
    ("base.stridedSlice", X, [0, 3], [2, 0], [1, -2]),
    ("base.stridedSlice", STEPS, [1, 0, 1], [2, 1, 3], [1, 1, 1], 4, 2, 0, 0, 1),
    ("base.stridedSlice", X, ints(0, 1), ints(2, 4), ints(1, 2)),
    ("base.tile", X, [2, 1]),
    ("base.tile", X, ints(1, 2)),
    ("base.unsortedSegmentMin", X, ints(1, 0, 1), 2),
    ("base.unstack", X, 0, 3),
    ("nn.elu", X),
    ("nn.linear", X.T, SQUARE, SQUARE[0]),
    ("nn.logSoftmax", X, 0),
    ("nn.pad", X, np.int32([[1, 0], [2, 1]]), 1.5),
    ("nn.topK", X, 1.0, True),
    ("cnn.conv1d", STEPS, normal(2, 4, 3), {"k": 2, "dataFormat": "NWC", "paddingMode": "SAME"}),
    (
        "cnn.conv2d",
        IMAGES,
        normal(5, 4, 2, 3),
        {"kH": 2, "kW": 3, "dataFormat": "NHWC", "weightsFormat": "OIYX"},
    ),
    *each("cnn", "avgPooling3d maxPooling3d", VOLUMES, POOL),
    ("cnn.avgPooling2d", IMAGES, {"kH": 3, "kW": 2, "paddingMode": "SAME", "extra": 1.0}),
    ("cnn.extractImagePatches", IMAGES, 2, 3, 1, 1, 1, 1, False),
    ("linalg.matmul", X, Y.T),
    ("linalg.qr", X.T),
    ("rnn.gru", STEPS, H, normal(4, 9), normal(3, 9), normal(9)),
    (
        "rnn.gruCell",
        STEPS[0],
        H,
        {"ruWeight": normal(7, 6), "cWeight": normal(7, 3), "ruBias": normal(6), "cBias": H[0]},
    ),
    ("rnn.lstmCell", STEPS[0], C, H, BLOCK, BLOCK_SETTINGS),
    ("rnn.lstmLayer", STEPS, LAYER, {"gateAct": "HARD_SIGMOID", "retLastH": True}),
    ("rnn.lstmLayer", STEPS, BOTH, {"directionMode": "BIDIR_EXTRA_DIM"}),
]
DRAWS = [
    ("random.bernoulli", 0.3, "DOUBLE", [20_000]),
    ("random.binomial", 5, 0.3, "DOUBLE", [20_000]),
    ("random.exponential", 2.0, "DOUBLE", [20_000]),
    ("random.logNormal", 0.5, 0.25, "DOUBLE", [20_000]),
    ("random.normal", 1.0, 2.0, "DOUBLE", [20_000]),
    ("random.normalTruncated", 1.0, 2.0, "DOUBLE", [20_000]),
    ("random.uniform", 1.0, 3.0, "DOUBLE", [20_000]),
    ("nn.dropout", np.ones(20_000), 0.8),
]
