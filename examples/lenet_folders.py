"""Train LeNet on folders of images: `python examples/lenet_folders.py DIGITS`.

DIGITS is a folder, or a tar archive of one, with `training/CLASS/*.png` and `testing/CLASS/*.png`.
"""

import argparse
import tarfile
import tempfile
from pathlib import Path

from samediff import MultiLayerNetwork, nn, train
from samediff.data import ImageFolder, ImageLoader, ImageScaler

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("digits", type=Path)
parser.add_argument("--epochs", type=int, default=1)
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    root = arguments.digits
    if root.is_file():
        with tarfile.open(root) as archive:
            archive.extractall(scratch, filter="data")
        root = next(Path(scratch).rglob("training")).parent

    loader, scaler = ImageLoader(28, 28, channels=1), ImageScaler()
    training = ImageFolder(root / "training", loader, batch_size=54, seed=1234)
    testing = ImageFolder(root / "testing", loader, batch_size=54, class_names=training.class_names)

    rates = train.MapSchedule({0: 0.06, 200: 0.05, 600: 0.028, 800: 0.006, 1000: 0.001})
    net = MultiLayerNetwork(
        nn.ImageInput(height=28, width=28, channels=1),
        [
            nn.Conv2D(20, kernel=5),
            nn.MaxPool2D(2),
            nn.Conv2D(50, kernel=5),
            nn.MaxPool2D(2),
            nn.Dense(500, activation="relu"),
            nn.Output(len(training.class_names)),
        ],
        updater=train.Nesterovs(rates),
        l2=5e-4,
        seed=1234,
    )
    print(f"{training}, and {net.num_params:,} parameters")

    net.fit(training.normalized(scaler), epochs=arguments.epochs)
    print(net.evaluate(testing.normalized(scaler)))

net.normalizer, net.class_names = scaler, training.class_names
net.save("lenet.zip")  # For DL4J, with the updater's state.
net.preprocessing = loader
net.save("lenet.samediff")  # Its `predict` takes image files.
