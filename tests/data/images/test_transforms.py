import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from samediff import ConfigError, DataError, ShapeError
from samediff.data import ImageLoader
from samediff.data.images import (
    CenterCrop,
    ConvertColor,
    Crop,
    Equalize,
    Flip,
    Pipeline,
    RandomCrop,
    Resize,
    Rotate,
    Warp,
    activation_grid,
    to_image,
)

cv2 = pytest.importorskip("cv2", reason="OpenCV is the reference")

RAMP = np.add.outer(3 * np.arange(37), 2 * np.arange(53)).astype(np.uint8)


def through(pixels, *steps, size=(37, 53), seed=None, **settings):
    channels = np.atleast_3d(pixels).shape[2]
    loader = ImageLoader(*size, channels, channels_last=True, transforms=steps, **settings)
    return loader.load(pixels, seed=seed).squeeze()


def test_crops_and_flips_are_slices(photo):
    assert_array_equal(through(photo, Flip()), photo[:, ::-1])
    assert_array_equal(through(photo, Flip("vertical")), photo[::-1])
    cut = Crop(top=1, left=2, bottom=3, right=4)
    assert_array_equal(through(photo, cut, size=(33, 47)), photo[1:-3, 2:-4])
    assert_array_equal(through(photo, RandomCrop(7, 10), size=(7, 10)), photo[15:22, 21:31])
    boxed = np.pad(photo[:, 21:31], ((1, 2), (0, 0), (0, 0)))
    assert_array_equal(through(photo, CenterCrop(40, 10), size=(40, 10)), boxed)


def test_resize_follows_the_loaders_rule_and_can_keep_proportions(photo):
    steps = Resize(20, 20, cover=True), CenterCrop(20, 20)
    loaded = through(photo, *steps, size=(20, 20), resizing="opencv")
    assert_array_equal(loaded, cv2.resize(photo, (28, 20))[:, 4:24])


def test_random_crops_reach_every_place():
    def corners(step):
        loader = ImageLoader(2, 2, 1, transforms=[step])
        traces = (loader.trace(RAMP[:4, :5], seed=seed) for seed in range(60))
        return {tuple(trace.points([0, 0], inverse=True).round()) for trace in traces}

    every = {(x, y) for x in range(3) for y in range(2)}
    assert corners(RandomCrop(3, 3)) == corners(Crop(top=1, left=2, random=True)) == every


def assert_same_inside(ours, warp):
    """The two libraries differ in how they blend the rim with the black outside."""
    inside = warp(np.full_like(RAMP, 255)) == 255
    assert inside.mean() > 0.5
    assert_allclose(ours[inside], warp(RAMP)[inside], atol=1)


def test_rotation_is_opencvs():
    matrix = cv2.getRotationMatrix2D((26, 18), 25, 1.2)
    ours = through(RAMP, Rotate(25, scale=1.2))
    assert_same_inside(ours, lambda pixels: cv2.warpAffine(pixels, matrix, (53, 37)))
    assert_array_equal(through(RAMP[:, :37], Rotate(90), size=(37, 37)), np.rot90(RAMP[:, :37]))


def test_warping_is_opencvs():
    shifts = [(3, 1), (-4, 5), (2, -1), (0, -3)]
    old = np.float32([[0, 0], [53, 0], [53, 37], [0, 37]]) - 0.5  # OpenCV counts from centres.
    matrix = cv2.getPerspectiveTransform(old, old + np.float32(shifts))
    ours = through(RAMP, Warp(corners=shifts))
    assert_same_inside(ours, lambda pixels: cv2.warpPerspective(pixels, matrix, (53, 37)))


def test_colour_spaces_are_opencvs(photo):
    def both(space, code, **settings):
        return through(photo, ConvertColor(space), **settings), cv2.cvtColor(photo, code)

    ours, theirs = both("gray", cv2.COLOR_RGB2GRAY)
    assert_array_equal(ours, np.dstack([theirs] * 3))
    assert_allclose(*both("ycrcb", cv2.COLOR_RGB2YCrCb, channel_order="bgr"), atol=1)
    ours, theirs = both("hsv", cv2.COLOR_RGB2HSV, channel_order="bgr")
    assert np.abs((ours - theirs + 90) % 180 - 90).max() <= 1


def test_equalizing_is_opencvs(photo):
    for pixels in (RAMP, photo[..., 0] // 7 + 30, np.full_like(RAMP, 9)):
        assert_array_equal(through(pixels, Equalize()), cv2.equalizeHist(pixels))
    dull = np.dstack([RAMP // 4] * 3 + [RAMP])
    expected = np.dstack([cv2.equalizeHist(RAMP // 4)] * 3 + [RAMP])
    assert_array_equal(through(dull, Equalize()), expected)
    luma = cv2.cvtColor(photo // 8 + 100, cv2.COLOR_RGB2GRAY)
    _, red, blue = cv2.split(cv2.cvtColor(photo // 8 + 100, cv2.COLOR_RGB2YCrCb))
    spread = cv2.merge([cv2.equalizeHist(luma), red, blue])
    expected = cv2.cvtColor(spread, cv2.COLOR_YCrCb2RGB)
    assert_allclose(through(photo // 8 + 100, Equalize()), expected, atol=1)


SCRAMBLE = [
    Resize(90, 110),
    Pipeline(
        [
            Flip(probability=0.5),
            Flip("vertical", probability=0.5),
            Rotate((-40, 40), scale=(0.8, 1.2)),
        ],
        shuffle=True,
    ),
    Warp(jitter=8),
    Crop(top=5, left=5, right=3, random=True),
    RandomCrop(80, 95),
]


@pytest.mark.parametrize("seed", range(6))
def test_a_point_follows_its_pixels(seed):
    spot = np.zeros((37, 53), np.uint8)
    spot[14:16, 20:22] = 255
    traced = ImageLoader(100, 120, 1, transforms=SCRAMBLE).trace(spot, seed=seed)
    weights = traced.pixels[0] / traced.pixels.sum()
    centre = [(weights * (axis + 0.5)).sum() for axis in np.indices(weights.shape)[::-1]]
    assert_allclose(traced.points([21, 15]), centre, atol=0.15)
    assert_allclose(traced.points(centre, inverse=True), [21, 15], atol=0.1)


def test_boxes():
    traced = ImageLoader(74, 53, 1, transforms=[Flip()]).trace(RAMP)
    assert traced.boxes([[1, 2, 10, 20]]).tolist() == [[43, 4, 52, 40]]
    assert traced.boxes([43, 4, 52, 40], inverse=True).tolist() == [1, 2, 10, 20]
    assert traced.boxes([]).shape == (0, 4)
    turned = ImageLoader(10, 10, 1, transforms=[Rotate(45)]).trace(RAMP[:10, :10])
    assert_allclose(turned.boxes([4, 4, 6, 6]), 5 + np.sqrt(2) * np.array([-1, -1, 1, 1]))
    with pytest.raises(ShapeError, match="left, top, right, bottom"):
        traced.boxes([1, 2])


def test_the_seed_alone_decides_and_no_seed_draws_nothing(photo):
    first, again, other = (through(photo, *SCRAMBLE, seed=seed) for seed in (1, 1, (1, 2)))
    assert_array_equal(first, again)
    assert (first != other).any()
    assert_array_equal(
        through(photo, *SCRAMBLE), through(photo, Resize(90, 110), CenterCrop(80, 95))
    )


def test_probability_and_shuffling():
    row = np.uint8([[1, 2, 3]])
    flips = [through(row, Flip(probability=0.2), size=(1, 3), seed=s)[0] == 3 for s in range(300)]
    assert 0.13 < np.mean(flips) < 0.27
    for shuffle, expected in ((False, {(2, 1)}), (True, {(2, 1), (3, 2)})):
        steps = Pipeline([Flip(), Crop(left=1)], shuffle=shuffle)
        assert {tuple(through(row, steps, size=(1, 2), seed=s)) for s in range(12)} == expected


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: RandomCrop(40, 5), DataError, "at least 40 by 5 pixels, but got 37 by 53"),
        (lambda: Crop(top=30, bottom=7), DataError, "Put a Resize before it"),
        (lambda: Warp(corners=[(60, 0), (0, 0), (0, 0), (0, 0)]), DataError, "folds"),
        (lambda: ConvertColor("hsv"), ConfigError, "channels=3"),
        (lambda: Warp(corners=[1, 2, 3, 4]), ConfigError, "four pairs"),
        (lambda: Rotate((5, -5)), ConfigError, r"\(low, high\)"),
        (lambda: Flip(probability=2), ConfigError, "from 0 to 1"),
    ],
)
def test_wrong_steps(make, error, message):
    with pytest.raises(error, match=message):
        through(RAMP, make())


def test_covering_with_a_sliver_meets_the_pixel_limit():
    with pytest.raises(DataError, match="80,000,000"):
        through(np.zeros((1, 5000), np.uint8), Resize(256, 256, cover=True))


def test_arrays_become_images(photo):
    assert_array_equal(to_image(photo.transpose(2, 0, 1)[::-1], channel_order="bgr"), photo)
    assert np.asarray(to_image([[[-3, 1.6, 300]]])).tolist() == [[0, 2, 255]]
    with pytest.raises(ShapeError, match="one image"):
        to_image(np.zeros((2, 3, 4, 4)))
    with pytest.raises(DataError, match="NaN"):
        to_image([[np.nan]])


def test_the_grid_scales_each_channel():
    maps = np.array([[[1.0, 2, 6]], [[7, 7, 7]], [[0, -5, -4]]])
    expected = [[0, 51, 255, 255, 0, 0, 0], [255] * 7, [255, 0, 51, 255, 255, 255, 255]]
    assert np.asarray(activation_grid(maps[None])).tolist() == expected
    assert (
        np.asarray(activation_grid(maps.transpose(1, 2, 0), channels_last=True)).tolist()
        == expected
    )
    assert activation_grid(maps, columns=3).size == (11, 1)
    with pytest.raises(ShapeError, match="Take one"):
        activation_grid(np.zeros((2, 3, 4, 4)))
