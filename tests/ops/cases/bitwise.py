import numpy as np

from tests.ops.case import Case

X, Y = np.int32([[-8, 5, 2**30], [0, -1, 77]]), np.int32([3, -2, 33])
SHIFTS = np.int32([0, 2, 31])
BYTES, TURNS = np.uint8([0b10000001, 0b00000110, 0b11110000]), np.array([1, -1, 12])
WORDS, STEPS = np.int32([5, 2**30, 6]), np.int32([2, 3, 32])

CASES = [
    Case("bitwise.and_", [X, Y], numpy=np.bitwise_and),
    Case("bitwise.or_", [X > 0, Y > 0], numpy=np.bitwise_or),
    Case("bitwise.xor", [X, Y], numpy=np.bitwise_xor),
    Case("bitwise.invert", [X], numpy=np.invert),
    Case("bitwise.invert", [X > 0], numpy=np.invert),
    Case("bitwise.left_shift", [X, SHIFTS], numpy=np.left_shift),
    Case(
        "bitwise.right_shift",
        [X[0], SHIFTS],
        numpy=np.right_shift,
        dl4j=("bitwise.rightShift", X[0], SHIFTS),
    ),
    Case("bitwise.right_shift", [BYTES, 7], numpy=np.right_shift),
    Case("bitwise.rotate_left", [BYTES, TURNS], numpy=lambda *_: np.uint8([0b11, 0b11, 0b1111])),
    Case("bitwise.rotate_left", [np.int32([-8]), 1], numpy=lambda *_: np.int32([-15])),
    Case(
        "bitwise.rotate_right",
        [WORDS, STEPS],
        numpy=lambda *_: np.int32([2**30 + 1, 2**27, 6]),
        dl4j=("bitwise.bitRotr", WORDS, STEPS),
    ),
    Case(
        "bitwise.hamming_distance",
        [X, Y],
        {"axis": 1},
        numpy=lambda x, y: np.bitwise_count((x ^ y).view(np.uint32)).sum(1),
    ),
    Case(
        "bitwise.hamming_distance",
        [WORDS, STEPS],
        numpy=lambda x, y: np.bitwise_count(x ^ y).sum(),
        dl4j=("bitwise.bitsHammingDistance", WORDS, STEPS),
    ),
]
