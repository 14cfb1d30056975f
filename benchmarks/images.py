"""An epoch from an image folder, against PyTorch's DataLoader: `python -m benchmarks.images`.

Both give the same shuffled float32 batches. The DataLoader is timed with no, half and all cores
as persistent workers, and with and without Pillow's reduced JPEG decoding. Its best counts.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader

from samediff.data import ImageFolder, ImageLoader

BATCH = 64


@dataclass(frozen=True)
class Workload:
    count: int
    suffix: str
    stored: tuple[int, int]
    side: int
    mode: str


WORKLOADS = {
    "28x28 grey PNGs": Workload(20_000, "png", (28, 28), 28, "L"),
    "500x375 JPEGs to 224": Workload(1024, "jpg", (500, 375), 224, "RGB"),
    "2048x1536 JPEGs to 224": Workload(512, "jpg", (2048, 1536), 224, "RGB"),
}


def write_folder(root: Path, work: Workload, count: int) -> None:
    """Smooth shapes with some grain, which compress about as photographs do."""
    random = np.random.default_rng(0)
    width, height = work.stored
    pictures = []
    for _ in range(min(count, 16)):
        coarse = random.integers(0, 240, (height // 8, width // 8, 3), np.uint8)
        smooth = np.asarray(Image.fromarray(coarse).resize(work.stored))
        grain = random.integers(0, 8, smooth.shape, np.uint8)
        pictures.append(Image.fromarray(smooth.clip(0, 247) + grain).convert(work.mode))
    for number in range(count):
        folder = root / str(number % 10)
        folder.mkdir(exist_ok=True)
        pictures[number % len(pictures)].save(folder / f"{number}.{work.suffix}", quality=85)


@dataclass
class TorchImages(torch.utils.data.Dataset):
    """What torchvision's ImageFolder does with Resize and PILToTensor."""

    files: list[Path]
    work: Workload
    reduced: bool

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, side = self.files[index], self.work.side
        with Image.open(path) as image:
            if self.reduced:
                image.draft(None, (2 * side, 2 * side))
            pixels = np.array(image.resize((side, side), Image.Resampling.BILINEAR))
        return torch.from_numpy(np.atleast_3d(pixels)).permute(2, 0, 1), int(path.parent.name)


def epoch_seconds(batches: Iterable[Any], rounds: int) -> float:
    """The median, after an epoch that starts the workers and fills the file cache."""
    seconds = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        for batch in batches:
            if isinstance(batch, list):
                batch[0].float()  # Bytes are quicker than floats to send between processes.
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def compare(root: Path, work: Workload, rounds: int, most_workers: int) -> str:
    """The cells of a row of the table."""
    loader = ImageLoader(work.side, work.side, len(work.mode))
    folder = ImageFolder(root, loader, batch_size=BATCH)
    theirs, _ = TorchImages(folder.files, work, reduced=True)[0]
    if not np.array_equal(loader.load(folder.files[0]), theirs):
        raise SystemExit("The two do not give the same pixels.")
    ours, times = epoch_seconds(folder, rounds), {}
    for reduced in (False, True) if work.suffix == "jpg" else (False,):
        for workers in sorted({0, most_workers // 2, most_workers}):
            batches = DataLoader(
                TorchImages(folder.files, work, reduced),
                BATCH,
                shuffle=True,
                num_workers=workers,
                persistent_workers=workers > 0,
            )
            times[workers, reduced] = epoch_seconds(batches, rounds)
    (workers, reduced), best = min(times.items(), key=lambda item: item[1])
    settings = f"{workers} workers{', reduced decoding' * reduced}"
    return f"{ours:.2f} | {best:.2f} | {settings} | {ours / best:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of images")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    torch.set_num_threads(1)  # Its idle threads would spin on the workers' cores.
    print("| Images | samediff, s | DataLoader, s | Its best settings | Ratio |\n|-|-:|-:|-|-:|")
    for name, work in WORKLOADS.items():
        count = max(1, int(work.count * options.share))
        with tempfile.TemporaryDirectory() as root:
            write_folder(Path(root), work, count)
            cells = compare(Path(root), work, options.rounds, options.workers)
        print(f"| {count:,} {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
