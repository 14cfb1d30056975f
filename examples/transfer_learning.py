"""Teach ImageNet's ResNet-18 new classes: `python examples/transfer_learning.py PHOTOS`.

PHOTOS has a folder of pictures for each class. It needs `pip install 'samediff[zoo]'`.
"""

import argparse
import tempfile
from pathlib import Path

import samediff
from samediff import nn, train, zoo
from samediff.data import ImageFolder

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos", type=Path)
parser.add_argument("--weights", type=Path, help="a folder with timm's model.safetensors")
arguments = parser.parse_args()

imagenet = zoo.pretrained("resnet18", arguments.weights)
photos = ImageFolder(arguments.photos, imagenet.preprocessing, batch_size=16, seed=1).balanced()
training, test = (x.normalized(imagenet.normalizer) for x in photos.split(0.8, stratify=True))
print(photos)


def report(stage, net):
    result = net.evaluate(test)
    print(f"{stage}: {result.accuracy:.0%} of {result.count} held-out pictures")


# A new head on the frozen network.
head = nn.Dense(len(photos.class_names), weight_init=nn.NormalDistribution(std=0.01))
net = imagenet.transfer(freeze="pool", replace={"fc": head}, updater=train.Adam(3e-3), seed=1)
net.class_names = photos.class_names
print(net.summary())

# The frozen layers run once for each picture, and their results wait on disk.
helper = nn.TransferLearningHelper(net)
with tempfile.TemporaryDirectory() as cache:
    files = []
    for number, batch in enumerate(training):
        files.append(Path(cache, f"{number}.bin"))
        samediff.save(helper.featurize(batch), files[-1])
    for _ in range(20):
        helper.fit(map(samediff.load, files), progress=False)
report("New head", net)
net.save("head.samediff", updater=False)

# Then the last stage learns too, slowly.
net = samediff.load("head.samediff").transfer(freeze="layer3", updater=train.Adam(1e-5))
net.fit(training)
report("Tuned", net)
net.save("tuned.samediff", updater=False)  # Its `predict` takes image files.
