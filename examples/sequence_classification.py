"""Classify series of different lengths, each in a CSV file of its own, with an LSTM.

python examples/sequence_classification.py [--epochs N]

It first writes its data: noisy control charts that are level, cycle, rise or fall.
"""

import argparse
from pathlib import Path

import numpy as np

from samediff import MultiLayerNetwork, nn, train
from samediff.data import SequenceIterator, Standardizer, read_sequences

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=20)
epochs = parser.parse_args().epochs

rng = np.random.default_rng(0)
Path("charts").mkdir(exist_ok=True)
for number in range(80):
    time, kind = np.arange(rng.integers(17, 33)), number % 4
    chart = 30 + [0, 10 * np.sin(time / 2), time / 2, -time / 2][kind] + rng.normal(size=len(time))
    np.savetxt(f"charts/features-{number}.csv", chart, "%.2f")
    np.savetxt(f"charts/label-{number}.csv", [kind], "%d")

charts = SequenceIterator(
    read_sequences("charts/features-%d.csv", numbers=range(80), header=False),
    read_sequences("charts/label-%d.csv", numbers=range(80), header=False),
    classes=4,
    align="end",  # The one label goes with the last step of its series.
    batch_size=10,
    shuffle=True,
)
training, test = charts.split(0.75, stratify=True)

net = MultiLayerNetwork(
    nn.SequenceInput(1),
    [nn.LSTM(10), nn.RnnOutput(4)],
    updater=train.Nadam(0.02),
    gradient_normalization=train.ClipValue(0.5),
    seed=123,
)
net.class_names = ["level", "cyclic", "rising", "falling"]
net.normalizer = Standardizer().fit(training)  # Padding does not count.
training, test = training.normalized(net.normalizer), test.normalized(net.normalizer)


class Report(train.Listener):
    def on_epoch_end(self, model):
        print(f"Epoch {model.epoch}: accuracy {model.evaluate(test).accuracy:.2f}")


net.fit(training.prefetch(), epochs=epochs, listeners=[Report()])
print(net.evaluate(test))
net.save("charts.samediff")
