"""samediff as a contender. Like every contender, each function returns one that trains an epoch."""

from samediff import DataSet


def fit_arrays(workload, x, y):
    net = workload.network()
    return lambda: net.fit(x, y, batch_size=workload.batch, shuffle=False, progress=False).scores


def fit_each_batch(workload, x, y):
    net, size = workload.network(), workload.batch
    batches = [DataSet(x[i : i + size], y[i : i + size]) for i in range(0, len(x), size)]
    return lambda: [net.fit(batch, progress=False).scores[0] for batch in batches]


CONTENDERS = {"samediff": fit_arrays, "samediff, a `fit` call for each batch": fit_each_batch}
