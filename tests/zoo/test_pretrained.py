import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import samediff
from samediff import zoo
from samediff.errors import FormatError
from tests.fragments import fragment
from tests.hub import downloaded

pytestmark = pytest.mark.thorough

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def photos():
    """Two photographs (CC BY 2.0) that scikit-learn ships."""
    folder = Path(pytest.importorskip("sklearn.datasets").__file__).with_name("images")
    return [folder / "china.jpg", folder / "flower.jpg"]


def weights(name):
    return downloaded(f"timm/{name}.a1_in1k", "model.safetensors")


@pytest.mark.parametrize(
    "name", ["resnet18", pytest.param("resnet50", marks=pytest.mark.exhaustive)]
)
def test_logits_from_files_are_timms(name, photos, tmp_path):
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    from PIL import Image

    weights(name)
    theirs = timm.create_model(f"{name}.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(theirs))
    with torch.no_grad():
        expected = theirs(torch.stack([prepare(Image.open(x)) for x in photos])).numpy()
    zoo.pretrained(name).save(path := tmp_path / "net.samediff", updater=False)
    net = samediff.load(path)
    pixels = net.normalizer.transform(net.preprocessing.load_all(photos))
    assert_allclose(net.feed_forward(pixels)["fc"], expected, rtol=0, atol=1e-3)
    describe = timm.data.ImageNetInfo().index_to_description
    assert net.predict(photos).tolist() == [describe(n) for n in expected.argmax(1)]


def test_a_local_folder(tmp_path):
    shutil.copy(weights("resnet18"), tmp_path)
    assert zoo.pretrained("resnet18", tmp_path).num_params == 11_689_512 + 9_600  # With statistics.
    with pytest.raises(
        FormatError, match=r"does not hold timm's resnet50: expected layer1\.0\.conv1"
    ):
        zoo.pretrained("resnet50", tmp_path)


def test_a_folder_has_its_own_preprocessing(photos, tmp_path):
    timm = pytest.importorskip("timm")
    from PIL import Image

    stated = {
        "input_size": [3, 160, 160],
        "crop_pct": 0.875,
        "interpolation": "bilinear",
        "mean": [0.5, 0.4, 0.3],
        "std": [0.5, 0.5, 0.25],
    }
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": stated}))
    net = zoo.pretrained("resnet18", shutil.copy(weights("resnet18"), tmp_path))
    with Image.open(photos[0]) as image:
        expected = timm.data.create_transform(**stated)(image)
    pixels = net.normalizer.transform(net.preprocessing.load_all(photos[:1]))
    assert_allclose(pixels[0], expected, atol=1e-5)


def example(name, *arguments, cwd):
    weights("resnet18")
    command = [sys.executable, EXAMPLES / name, *map(str, arguments)]
    return subprocess.check_output(command, cwd=cwd, text=True)


def test_the_transfer_learning_example(photos, tmp_path):
    from PIL import Image

    random = np.random.default_rng(0)
    for photo, count in zip(photos, (10, 12), strict=True):
        (folder := tmp_path / "photos" / photo.stem).mkdir(parents=True)
        with Image.open(photo) as image:
            for n, (left, top) in enumerate(random.integers(120, size=(count, 2))):
                image.crop((left + 100, top, left + 400, top + 300)).save(folder / f"{n}.jpg")
    printed = example("transfer_learning.py", "photos", cwd=tmp_path)
    assert "Tuned: 100% of 4" in printed
    assert samediff.load(tmp_path / "tuned.samediff").predict(photos).tolist() == [
        "china",
        "flower",
    ]


def test_the_style_transfer_example(photos, tmp_path):
    options = ["--size", 64, "--steps", 40, "--every", 20]
    lines = example("style_transfer.py", *photos, *options, cwd=tmp_path).splitlines()
    losses = [float(line.split("loss ")[1].split(",")[0]) for line in lines]
    assert losses[-1] < losses[0] / 2
    assert len([*tmp_path.glob("styled/*.png")]) == len(lines) == 3


def test_the_manuals_resnet(photos, tmp_path, monkeypatch):
    weights("resnet18")
    monkeypatch.chdir(tmp_path)
    shutil.copy(photos[1], "cat.jpg")
    with pytest.warns(UserWarning, match="preprocessing"):
        exec(fragment("zoo.md"), {"zoo": zoo})
    assert len(samediff.load("resnet18.zip").class_names) == 1000
