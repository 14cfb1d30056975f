"""A workload as a folder of files, so that a peer's process imports nothing of samediff or JAX."""

import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np

LEARNING_RATE = 1e-3
CHECKED_STEPS = 2
PREDICTED_BATCHES = (1, 64)
_DATA_BYTES, _MOST_STEPS = 16e6, 4096


class Case:
    def __init__(self, folder):
        self.folder = Path(folder)
        description = json.loads((self.folder / "case.json").read_text())
        self.batch, self.steps = description["batch"], description["steps"]
        self.layers = [SimpleNamespace(**layer) for layer in description["layers"]]

    @classmethod
    def write(cls, workload, folder):
        steps = min(int(_DATA_BYTES / workload.data(1).features.nbytes), _MOST_STEPS)
        steps = max(steps, CHECKED_STEPS, -(-max(PREDICTED_BATCHES) // workload.batch))
        data, layers = workload.data(steps), []
        for name, (layer, *sources) in workload.layers.items():
            plain = {
                k: v for k, v in vars(layer).items() if isinstance(v, str | float | int | tuple)
            }
            layers.append(plain | {"name": name, "kind": type(layer).__name__, "sources": sources})
        description = {"batch": workload.batch, "steps": steps, "layers": layers}
        folder.mkdir()
        (folder / "case.json").write_text(json.dumps(description))
        (folder / "workload.pickle").write_bytes(pickle.dumps(workload))
        np.savez(folder / "params.npz", **workload.network().param_table)
        np.save(folder / "features.npy", data.features)
        np.save(folder / "labels.npy", data.labels)
        if workload.masked:
            np.save(folder / "mask.npy", data.features_mask)
        return cls(folder)

    def workload(self):
        """The workload itself, which imports samediff."""
        return pickle.loads((self.folder / "workload.pickle").read_bytes())

    def data(self):
        """Features in DL4J's layout, class indices, and a mask or None."""
        paths = (self.folder / f"{name}.npy" for name in ("features", "labels", "mask"))
        return [np.load(path) if path.exists() else None for path in paths]

    def one_hot(self, labels):
        rows = np.eye(self.layers[-1].n_out, dtype=np.float32)[labels]
        return np.ascontiguousarray(np.moveaxis(rows, -1, 1))

    def params(self, layer):
        """The first values of a layer's parameters, by DL4J's names and shapes."""
        prefix = f"{layer.name}_"
        with np.load(self.folder / "params.npz") as table:
            return {key.removeprefix(prefix): table[key] for key in table if key.startswith(prefix)}


def gates_reordered(array):
    """From DL4J's LSTM blocks to the input, forget, candidate and output of PyTorch and Keras."""
    candidate, forget, output, update = np.split(array, 4, axis=-1)
    return np.concatenate([update, forget, candidate, output], axis=-1)
