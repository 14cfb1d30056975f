"""What the `bitwise` ops refuse, and their edges."""

import numpy as np
import pytest

from samediff import DataError, ShapeError
from samediff.ops import bitwise


@pytest.mark.parametrize("shift", [bitwise.left_shift, bitwise.right_shift])
def test_a_negative_shift_is_refused(shift):
    with pytest.raises(DataError, match="negative shift"):
        shift([1], -1)


@pytest.mark.parametrize("op", [bitwise.and_, bitwise.rotate_left, bitwise.hamming_distance])
def test_floats_are_refused(op):
    with pytest.raises(ShapeError, match="cannot take float64"):
        op(np.ones(1), [1])


def test_a_shift_past_the_width_leaves_only_the_sign():
    assert bitwise.left_shift(np.int32([1, -1]), 33).tolist() == [0, 0]
    assert bitwise.right_shift(np.int32([1, -1]), 33).tolist() == [0, -1]
