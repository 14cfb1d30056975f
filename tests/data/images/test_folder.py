import runpy
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import samediff
from samediff import DataError, FileError
from samediff.data import ImageFolder, ImageLoader, images

EXAMPLE = Path(__file__).parents[3] / "examples" / "lenet_folders.py"
LOADER = ImageLoader(4, 4, 1)
SIZES = {"10": 10, "2": 5, "cat": 15}


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


@pytest.fixture
def root(tmp_path):
    """Image number n is grey level n, in mixed modes, sizes and formats."""
    names = [name for name, count in SIZES.items() for _ in range(count)]
    for n, name in enumerate(names):
        image = Image.new("L", (5 + n, 9), n).convert(["L", "RGB", "RGBA", "P"][n % 4])
        save(tmp_path / name / f"{n:02}.{['png', 'PNG', 'tiff'][n % 3]}", image)
    return tmp_path


def levels(batches):
    return [int(level) for batch in batches for level in batch.features[:, 0, 0, 0]]


def test_labels_come_from_folders_sorted_as_text(root):
    folder = ImageFolder(root, LOADER, batch_size=8, shuffle=False)
    assert (folder.class_names, folder.counts) == (["10", "2", "cat"], SIZES)
    assert [len(batch) for batch in folder] == [8, 8, 8, 6]
    assert levels(folder) == [int(file.stem) for file in folder.files] == list(range(30))
    for batch in ImageFolder(root, LOADER, batch_size=8):
        assert_array_equal(batch.labels, np.eye(3)[np.digitize(levels([batch]), [10, 15])])


def test_stray_files_are_listed_and_hidden_ones_passed_over(root):
    for name in ("cat/._00.png", "cat/Thumbs.db", "notes.txt", ".git/a.png", "__MACOSX/2/a.png"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("no image")
    (root / "empty").mkdir()
    (root / "cat" / "loop").symlink_to(root)
    folder = ImageFolder(root, LOADER)
    assert folder.ignored == [root / "notes.txt", root / "cat" / "Thumbs.db"]
    assert repr(folder) == "ImageFolder(30 images in 3 classes, 2 other files ignored)"


@pytest.mark.parametrize(("name", "reason"), [("a.png", "no class"), ("2/a.HEIC", "Convert")])
def test_pictures_that_are_ignored_give_a_warning(root, name, reason):
    (root / name).touch()
    with pytest.warns(UserWarning, match=f"{Path(name).name}.*{reason}"):
        assert ImageFolder(root, LOADER).counts == SIZES


def test_deep_linked_and_accented_folders(root, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    (other / "linked").symlink_to(root / "2")
    for folder in ("a/caf\u00e9", "b/cafe\u0301"):
        save(other / folder / "1.png", Image.new("L", (2, 2)))
    assert ImageFolder(other, LOADER).counts == {"caf\u00e9": 2, "linked": 5}


def test_a_models_class_names_set_the_order(root):
    folder = ImageFolder(root, LOADER, shuffle=False, class_names=["cat", "dog", "2", "10"])
    assert next(iter(folder)).labels[0].tolist() == [0, 0, 0, 1]
    with pytest.raises(DataError, match=r"cat is no class\. Did you mean 'cats'"):
        ImageFolder(root, LOADER, class_names=["cats", "2", "10"])
    with pytest.raises(DataError, match="'dog' has 0"):
        folder.balanced()


def test_wrong_folders(root):
    with pytest.raises(FileError, match="absent"):
        ImageFolder(root / "absent", LOADER)
    with pytest.raises(DataError, match="15 images outside any folder"):
        ImageFolder(root / "cat", LOADER)


def test_splits_are_seeded_and_drawn_even_without_shuffling(root):
    def split(seed):
        return ImageFolder(root, LOADER, shuffle=False, seed=seed).split(0.8, stratify=True)

    training, test = split(1)
    assert test.counts == {"10": 2, "2": 1, "cat": 3}
    assert sorted(levels(training) + levels(test)) == list(range(30))
    assert split(1)[1].files == test.files != split(2)[1].files


def test_balancing_says_what_it_leaves_out(root):
    folder = ImageFolder(root, LOADER)
    even = folder.balanced()
    assert even.counts == dict.fromkeys(SIZES, 5)
    assert sorted(even.files + even.left_out) == folder.files
    assert "15 left out" in repr(even)
    assert len(even.balanced(2).left_out) == 24
    assert even.files != ImageFolder(root, LOADER, seed=1).balanced().files
    assert even.split(0.8, stratify=True)[1].counts == dict.fromkeys(SIZES, 1)


def test_augmentation_depends_on_seed_epoch_and_example_alone(root):
    for file in root.glob("*/*"):
        save(file, Image.linear_gradient("L").resize((16, 16)))
    loader = ImageLoader(4, 4, 1, transforms=[images.Rotate((-180, 180))])

    def pixels(epoch=3, start=0, **settings):
        folder = ImageFolder(root, loader, **({"batch_size": 4, "threads": 1} | settings))
        return [image.tobytes() for batch in folder.epoch(epoch, start) for image in batch.features]

    assert len({*pixels()}) > 20
    assert pixels() == pixels(batch_size=7, threads=3)
    assert pixels(start=2) == pixels()[8:]
    assert sorted(pixels()) == sorted(pixels(shuffle=False))
    assert sorted(pixels(epoch=4)) != sorted(pixels()) != sorted(pixels(seed=1))
    assert len({*pixels(augment=False)}) == 1
    training, test = ImageFolder(root, loader).split(0.5)
    assert (training.augment, test.augment) == (True, False)


def test_a_corrupt_image_is_named_at_its_batch_and_no_thread_stays(root):
    (root / "2" / "12.png").write_bytes(b"<html>")
    before = threading.active_count()
    batches = iter(ImageFolder(root, LOADER, batch_size=10, shuffle=False, threads=3))
    assert levels([next(batches)]) == list(range(10))
    with pytest.raises(DataError, match=r"12\.png"):
        next(batches)
    assert threading.active_count() == before


@pytest.mark.thorough
def test_the_example_learns_from_an_archive(tmp_path, monkeypatch, capsys):
    random = np.random.default_rng(0)
    for part in ("training", "testing"):
        for n in range(54):
            pixels = random.integers(0, 30, (28, 28), np.uint8)
            pixels[9 * (n % 3) : 9 * (n % 3) + 4] = 255
            save(tmp_path / "digits" / part / str(n % 3) / f"{n}.png", Image.fromarray(pixels))
    monkeypatch.chdir(tmp_path)
    archive = shutil.make_archive("digits", "gztar", base_dir="digits")
    monkeypatch.setattr(sys, "argv", ["example", archive, "--epochs", "6"])
    runpy.run_path(str(EXAMPLE))
    # 520 + 25,050 + 400,500 + 1,503
    assert "(54 images in 3 classes), and 427,573 parameters" in capsys.readouterr().out
    net = samediff.load("lenet.samediff")
    files = [f"digits/testing/{n % 3}/{n}.png" for n in range(54)]
    assert list(net.predict(files)) == ["0", "1", "2"] * 18
    assert samediff.load("lenet.zip").iteration == 6


def test_the_benchmark_compares_equal_pixels(tmp_path):
    pytest.importorskip("torch")
    from benchmarks import images as benchmark

    work = benchmark.Workload(3, "jpg", (96, 64), 8, "RGB")
    benchmark.write_folder(tmp_path, work, work.count)
    assert "0 workers" in benchmark.compare(tmp_path, work, rounds=1, most_workers=0)
