"""samediff as a contender, through its public API, on NumPy arrays in DL4J's layout."""

import numpy as np

from samediff import DataSet


def _rows(arrays, start, stop):
    x, y, mask = (None if array is None else array[start:stop] for array in arrays)
    return DataSet(x, y, features_mask=mask, labels_mask=mask)


def trainer(case, *, as_graph=False):
    model, (x, y, mask) = case.workload().network(), case.data()
    if as_graph:
        model, y = model.to_samediff(), case.one_hot(y)

    def train(steps):
        data = _rows((x, y, mask), 0, steps * case.batch)
        return np.mean(model.fit(data, batch_size=case.batch, shuffle=False, progress=False).scores)

    return train


def trainer_by_batch(case):
    net, arrays, size = case.workload().network(), case.data(), case.batch
    batches = [_rows(arrays, step * size, (step + 1) * size) for step in range(case.steps)]
    return lambda steps: np.mean([net.fit(b, progress=False).scores[0] for b in batches[:steps]])


def predictor(case, *, as_graph=False):
    net, arrays = case.workload().network(), case.data()
    graph, name = as_graph and net.to_samediff(), case.layers[-1].name

    def for_batch(size):
        data = _rows(arrays, 0, size)
        x, mask = data.features, data.features_mask
        if as_graph:
            return lambda: graph.output({"x": x}, name)[name]
        return lambda: net.output(x, masks=mask)

    return for_batch
