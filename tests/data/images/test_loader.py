import io
import json
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from samediff import ConfigError, DataError, FileError, ShapeError, UnsupportedError, config
from samediff.data import ImageLoader, images
from samediff.data.images._pillow import pillow
from samediff.data.images._png import plain_pngs

cv2 = pytest.importorskip("cv2", reason="OpenCV is the reference")


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        file, kind, **options
    )
    return file.getvalue()


def as_dl4j(data, height, width, channels):
    """The calls to OpenCV that DL4J's NativeImageLoader makes."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if channels != (3 if pixels.ndim == 3 else 1):
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_GRAY2BGR)
    return np.atleast_3d(cv2.resize(pixels, (width, height))).transpose(2, 0, 1)


def test_resizing_is_opencvs_to_the_bit():
    random = np.random.default_rng(1)
    sizes = [(8, 6, 4, 3), (1, 1, 5, 4), (375, 500, 224, 224), *random.integers(1, 70, (150, 4))]
    for old_height, old_width, height, width in sizes:
        channels = int(random.choice([1, 3, 4]))
        pixels = random.integers(0, 256, (old_height, old_width, channels), np.uint8)
        loader = ImageLoader(height, width, channels, resizing="opencv", channels_last=True)
        assert_array_equal(loader.load(pixels), np.atleast_3d(cv2.resize(pixels, (width, height))))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "kind", ["JPEG:RGB", "JPEG:L", "PNG:RGB", "PNG:RGBA", "PNG:P", "PNG:LA", "PNG:1", "BMP:RGB"]
)
def test_like_dl4j_gives_opencvs_pixels(photo, kind, channels):
    kind, mode = kind.split(":")
    image = Image.fromarray(photo).convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(photo[::-1, :, 0]))
    data = encoded(image, kind)
    loaded = ImageLoader.like_dl4j(9, 12, channels).load(data)
    assert loaded.dtype == np.float32
    assert_array_equal(loaded, as_dl4j(data, 9, 12, channels))


@pytest.mark.parametrize(("rule", "mode"), [("pillow", "bilinear"), ("nearest", "nearest-exact")])
def test_the_other_rules_are_pytorchs(photo, rule, mode):
    torch = pytest.importorskip("torch")
    batch = torch.tensor(photo).permute(2, 0, 1)[None].float()
    expected = torch.nn.functional.interpolate(
        batch, (10, 16), mode=mode, antialias=rule == "pillow"
    )
    assert_allclose(ImageLoader(10, 16, resizing=rule).load(photo), expected[0], atol=1)


def test_a_large_jpeg_is_decoded_small_unless_a_step_counts_pixels(photo):
    data = encoded(Image.fromarray(photo).resize((800, 480)), "JPEG")

    def difference(*steps):
        quick, exact = (
            ImageLoader(30, 30, resizing=rule, transforms=steps).trace(data)
            for rule in ("antialias", "pillow")
        )
        assert_allclose(quick.matrix, exact.matrix)
        return np.abs(quick.pixels - exact.pixels).mean()

    assert 0 < difference() < 2.5
    assert 0 < difference(images.Flip(), images.Resize(40, 40), images.CenterCrop(30, 30)) < 2.5
    assert difference(images.CenterCrop(30, 30)) == 0


def test_every_kind_of_source_gives_the_same_pixels(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (150, 160, 3), np.uint8)  # Over 64 KiB.
    path = tmp_path / "a.png"
    path.write_bytes(encoded(pixels))
    sources = [path, str(path), path.read_bytes(), Image.fromarray(pixels), pixels]
    assert_array_equal(ImageLoader(150, 160, channels_last=True).load_all(sources), [pixels] * 5)
    assert ImageLoader(4, 5).load_all([]).shape == (0, *ImageLoader(4, 5).shape) == (0, 3, 4, 5)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_orientation_is_applied_once(photo, kind):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        data = encoded(photo, kind, exif=exif)
        upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
        assert upright.shape[:2] == ((53, 37) if orientation > 4 else (37, 53))
        for source in (data, Image.open(io.BytesIO(data))):
            traced = ImageLoader(*upright.shape, channels_last=True).trace(source)
            assert_array_equal(traced.pixels, upright)
            assert_array_equal(traced.matrix, np.eye(3))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_become_eight(kind):
    data = encoded(np.uint16([[0, 257, 32896, 65535]]), kind)
    assert ImageLoader(1, 4).load(data)[:, 0].tolist() == [[0, 1, 128, 255]] * 3


def test_sixteen_bit_colour():
    data = cv2.imencode(".png", np.uint16([[[257, 32896, 65535]]]))[1].tobytes()
    assert ImageLoader(1, 1).load(data).ravel().tolist() == [255, 128, 1]


def test_transparency():
    data = encoded(np.uint8([[[10, 20, 30, 0], [0, 0, 0, 51], [1, 2, 3, 255]]]))

    def load(data, *channels, **settings):
        return ImageLoader(1, 3, *channels, channels_last=True, **settings).load(data)[0].tolist()

    assert load(data) == [[255] * 3, [204] * 3, [1, 2, 3]]
    assert load(data, background=0) == [[0] * 3, [0] * 3, [1, 2, 3]]
    assert load(data, background=None)[0] == [10, 20, 30]
    assert load(data, 4, channel_order="bgr")[0] == [30, 20, 10, 0]
    indexed = Image.frombytes("P", (3, 1), b"\0\1\2")
    indexed.putpalette([9, 8, 7, 0, 0, 0, 1, 2, 3])
    assert load(encoded(indexed, transparency=b"\0\x33\xff")) == load(data)
    keyed = encoded(np.uint8([[5, 6, 7]]), transparency=6)
    assert load(keyed, 1) == [[5], [255], [7]]


def test_cmyk_and_the_first_frame():
    red = encoded(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG")
    frames = [Image.new("RGB", (8, 8), colour) for colour in ("red", "blue")]
    film = encoded(frames[0], "GIF", save_all=True, append_images=frames[1:])
    assert_allclose(ImageLoader(1, 1).load_all([red, film])[..., 0, 0], [[255, 0, 0]] * 2, atol=2)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP"])
def test_a_damaged_image_is_named(photo, tmp_path, kind):
    data, path = encoded(photo, kind), tmp_path / "cat.png"
    for length in (0, 10, 30, len(data) // 2):
        path.write_bytes(data[:length])
        with pytest.raises(DataError, match=r"Cannot read the image .*cat\.png: it is"):
            ImageLoader(4, 4).load(path)


def png(width, height, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, b"IDAT" + rows, b"IEND"]))


def test_a_png_whose_rows_are_not_deflated_is_damaged():
    assert ImageLoader(1, 1, 1).load(png(1, 1, zlib.compress(b"\0\7"))).item() == 7
    with pytest.raises(DataError, match="damaged"):
        ImageLoader(1, 1, 1).load(png(1, 1, b"no rows"))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_small_pngs_decoded_together_do_not_affect_each_other(tmp_path, channels):
    random = np.random.default_rng(0)
    pixels = random.integers(0, 256, (10, 6, 7, channels), np.uint8)
    paths = [tmp_path / f"{n}.png" for n in range(10)]
    for n, path in enumerate(paths):
        kind = getattr(cv2, f"IMWRITE_PNG_FILTER_{['NONE', 'SUB', 'UP', 'AVG', 'PAETH'][n % 5]}")
        cv2.imwrite(path, pixels[n], [cv2.IMWRITE_PNG_FILTER, kind])
    loader = ImageLoader.like_dl4j(6, 7, channels)
    assert plain_pngs(paths, Image.fromarray(pixels[0].squeeze()).mode, (7, 6)) is not None
    assert_array_equal(loader.load_all(paths), pixels.transpose(0, 3, 1, 2))


def test_a_bad_png_among_good_ones_is_named(tmp_path):
    good = png(1, 2, zlib.compress(bytes([0, 7, 0, 7])))
    unknown_filter = png(1, 2, zlib.compress(bytes([0, 7, 9, 7])))
    changed_bits = [good[:n] + bytes([good[n] ^ 4]) + good[n + 1 :] for n in range(len(good) - 12)]
    (tmp_path / "good.png").write_bytes(good)
    for bad in (unknown_filter, *changed_bits):
        (tmp_path / "bad.png").write_bytes(bad)
        with pytest.raises(DataError, match=r"bad\.png"):
            ImageLoader(2, 1, 1).load_all([tmp_path / "good.png", tmp_path / "bad.png"])


@pytest.mark.parametrize("side", [9000, 10_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(DataError, match="more than 80,000,000 pixels"):
        ImageLoader(4, 4).load(png(side, side, b""))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ImageLoader(4, 4).load("absent.png"), FileError, "absent.png"),
        (lambda: ImageLoader(4, 4).load(7), DataError, "but got int"),
        (lambda: ImageLoader(4, 4).load(np.zeros((3, 8, 8))), ShapeError, r"\(3, 8, 8\)"),
        (lambda: ImageLoader(4, 4).load(Image.new("F", (2, 2))), DataError, "8 or 16 bits"),
        (lambda: ImageLoader(4, 4).load_all("a.png"), DataError, "Put it in a list"),
        (lambda: ImageLoader(4, 4).load(b"", seed=-1), ConfigError, "`seed`"),
        (lambda: ImageLoader(4, 4, 2), ConfigError, "1, 3 or 4"),
        (lambda: ImageLoader(4, 10**6), ConfigError, "1 to 8192"),
        (lambda: ImageLoader(4, 4, resizing="open_cv"), ConfigError, "Did you mean 'opencv'"),
        (lambda: ImageLoader(4, 4, transforms=[abs]), ConfigError, "list of image transforms"),
    ],
)
def test_wrong_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_without_pillow_the_error_gives_the_command(monkeypatch):
    pillow.cache_clear()
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(UnsupportedError, match=r"samediff\[images\]"):
        ImageLoader(4, 4).load(b"")


def test_the_stored_form_keeps_its_meaning():
    steps = [
        images.Resize(40, 50, cover=True),
        images.Crop(top=1, left=2, bottom=3, right=4, random=True),
        images.Pipeline(
            [images.Flip("vertical"), images.Equalize()], shuffle=True, probability=0.5
        ),
        images.Rotate((-10, 20), scale=1.5),
        images.Warp(corners=[[1, 0], [0, 2], [0, 0], [0, 0]], jitter=2),
        images.RandomCrop(30, 31),
        images.CenterCrop(20, 21),
        images.ConvertColor("hsv"),
    ]
    loader = ImageLoader.like_dl4j(8, 9, transforms=steps)
    assert config.from_json(json.loads(json.dumps(config.to_json(loader)))) == loader
    assert (
        config.from_json(json.loads(Path(__file__).with_name("loader.json").read_text())) == loader
    )
