"""samediff as a contender. Like every contender, each function returns one that trains an epoch."""

import numpy as np

from samediff import DataSet


def fit_arrays(workload, x, y):
    net = workload.network()
    return lambda: net.fit(x, y, batch_size=workload.batch, shuffle=False, progress=False).scores


def fit_each_batch(workload, x, y):
    net, size = workload.network(), workload.batch
    batches = [DataSet(x[i : i + size], y[i : i + size]) for i in range(0, len(x), size)]
    return lambda: [net.fit(batch, progress=False).scores[0] for batch in batches]


def fit_graph(workload, x, y):
    sd, classes = workload.network().to_samediff(), workload.layers[workload.output][0].n_out
    data = DataSet(x, np.moveaxis(np.eye(classes, dtype=x.dtype)[y], -1, 1).copy())
    return lambda: sd.fit(data, batch_size=workload.batch, shuffle=False, progress=False).scores


CONTENDERS = {
    "samediff": fit_arrays,
    "samediff, as a graph": fit_graph,
    "samediff, a `fit` call for each batch": fit_each_batch,
}
