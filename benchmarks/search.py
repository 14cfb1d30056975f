"""`samediff search` against `samediff train`, on real tables: `python -m benchmarks.search`."""

import argparse
import io
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
from mlxtend.data import autompg_data
from sklearn import datasets, metrics

import samediff
from samediff import cli


def cars():
    x, y = autompg_data()
    return x[:, :7], y  # The last column is the car's name.


TABLES = {
    "diabetes": (lambda: datasets.load_diabetes(return_X_y=True), "regression"),
    "auto-mpg": (cars, "regression"),
    "digits": (lambda: datasets.load_digits(return_X_y=True), "classification"),
}


def measure(table, seed, command):
    """The error of the command's model on a quarter of the rows, and the seconds that it took."""
    load, task = TABLES[table]
    x, y = load()
    new = np.random.default_rng(seed).permutation(len(x)) < len(x) // 4
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data.npz"), Path(folder, "model.samediff")
        # The command is given test examples only so that it holds none of its own back.
        np.savez(data, x_train=x[~new], y_train=y[~new], x_test=x[~new], y_test=y[~new])
        line = [*command, data, "--out", model, "--task", task, "--seed", seed]
        start = time.perf_counter()
        with redirect_stdout(said := io.StringIO()), redirect_stderr(said):
            status = cli.main([*map(str, line)])
        if status:
            raise SystemExit(said.getvalue())
        seconds, predicted = time.perf_counter() - start, samediff.load(model).predict(x[new])
    if task == "regression":
        return metrics.root_mean_squared_error(y[new], predicted), seconds
    return 100 * metrics.zero_one_loss(y[new], np.asarray(predicted).astype(int)), seconds


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=[*TABLES], default=[*TABLES])
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    print(
        f"| Table | Error | `train` | `search`, {options.trials} trials | Splits won "
        "| `train`, s | `search`, s |"
    )
    print("|-|-|-:|-:|-:|-:|-:|")
    commands = [["train"], ["search", "--trials", options.trials]]
    for table in options.tables:
        runs = np.array([[measure(table, s, c) for c in commands] for s in range(options.seeds)])
        errors, seconds = runs.mean(0).T
        won = np.sum(runs[:, 1, 0] < runs[:, 0, 0])
        unit = "RMSE" if TABLES[table][1] == "regression" else "% wrong"
        print(
            f"| {table} | {unit} | {errors[0]:.2f} | {errors[1]:.2f} | {won} of {len(runs)} "
            f"| {seconds[0]:.1f} | {seconds[1]:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
