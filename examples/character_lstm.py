"""Learn to write, a character at a time: two LSTMs, truncated BPTT, and stepping to sample.

python examples/character_lstm.py [TEXT_FILE] [--epochs N]

Without a file it learns from the documentation of Python's own keywords.
"""

import argparse
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from samediff import DataSet, MultiLayerNetwork, nn, train

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", type=Path)
parser.add_argument("--epochs", type=int, default=3)
arguments = parser.parse_args()

text = arguments.file.read_text("utf-8") if arguments.file else "".join(topics.values())
characters, ids = np.unique([c for c in text if c == "\n" or " " <= c <= "~"], return_inverse=True)
one_hot = np.eye(len(characters), dtype="float32")
rng = np.random.default_rng(0)


class Windows:
    """Shuffled stretches of the text, labelled with the character that follows each step."""

    def __init__(self, steps=1000, batch_size=32):
        self.steps, self.batch_size = steps, batch_size

    def __iter__(self):
        starts = rng.permutation(range(0, len(ids) - self.steps, self.steps))
        for first in range(0, len(starts), self.batch_size):
            rows = ids[starts[first : first + self.batch_size, None] + np.arange(self.steps + 1)]
            yield DataSet(one_hot[rows[:, :-1]].swapaxes(1, 2), rows[:, 1:])


def sample(net, prompt, count=4, length=300):
    """Go on from `prompt`, in `count` different ways."""
    net.rnn_clear_state()
    start = one_hot[np.searchsorted(characters, list(prompt))].T
    chances = net.rnn_time_step(np.stack([start] * count))[:, :, -1]
    written = []
    for _ in range(length):
        chosen = (chances.cumsum(1)[:, :-1] < rng.random((count, 1))).sum(1)
        written.append(characters[chosen])
        chances = net.rnn_time_step(one_hot[chosen])
    return [prompt + "".join(row) for row in zip(*written, strict=True)]


class Show(train.Listener):
    def on_epoch_end(self, model):
        print(
            f"After epoch {model.epoch}:",
            *sample(model, "".join(characters[ids[:10]])),
            sep="\n--------\n",
        )


net = MultiLayerNetwork(
    nn.SequenceInput(len(characters)),
    [nn.LSTM(200), nn.LSTM(200), nn.RnnOutput(len(characters))],
    updater=train.Adam(5e-3),
    l2=1e-4,
    tbptt=50,
    seed=12345,
)
net.class_names = characters  # So the file has the vocabulary.
print(net.summary())
history = net.fit(Windows(), epochs=arguments.epochs, listeners=[Show()])
print(f"Score: {history.scores[0]:.1f} at first, {history.scores[-1]:.1f} at last")
net.save("characters.zip")
