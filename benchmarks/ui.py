"""What recording costs on LeNet, and how quickly a long run opens: `python -m benchmarks.ui`."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.workloads import WORKLOADS
from samediff import ui
from samediff.ui._probe import Sample
from samediff.ui._recording import Recording
from samediff.ui._writer import Writer

LENET = WORKLOADS["lenet"]


def timed(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def recording_cost(listener, rounds):
    """Rounds of one sample each, with and without the listener in turn, so that drift cancels."""
    net, data = LENET.network(), LENET.data(listener.every)
    x, y = data.features, data.labels

    def fit(*listeners, examples=None):
        batches = {"batch_size": LENET.batch, "progress": False, "listeners": listeners}
        return timed(net.fit, x[:examples], y[:examples], **batches)

    fit(examples=LENET.batch)
    compiling = fit(listener, examples=LENET.batch)
    plain, recorded = [], []
    for number in range(rounds):
        turns = [(plain, ()), (recorded, (listener,))]
        for times, listeners in reversed(turns) if number % 2 else turns:
            times.append(fit(*listeners))
    cost = median(b / a for a, b in zip(plain, recorded, strict=True)) - 1
    return {
        "LeNet, a step without the listener": f"{1000 * median(plain) / listener.every:.2f} ms",
        "LeNet, a step with it": f"{1000 * median(recorded) / listener.every:.2f} ms",
        f"Cost of recording, median of {rounds} pairs": f"{cost:.1%}",
        "Compiling the statistics, once": f"{compiling:.1f} s",
    }


def write_long_run(path, listener, iterations):
    """LeNet would take hours, so one real sample is repeated through the listener's own writer."""
    fit, rng, writer = listener._fit, np.random.default_rng(0), Writer(path)
    (records,) = listener._writer._connection.execute("SELECT records FROM samples").fetchone()
    sample = Sample(np.frombuffer(records, np.uint8), {})
    run = Recording(writer, "long", fit.probe, 0)
    scores = rng.gamma(8, 1 / 8, iterations) / np.sqrt(1 + np.arange(iterations) / 1000)
    for first in range(0, iterations, listener.every):
        run.add_scores(first, scores[first : first + listener.every].tolist())
        run.add_sample(first, sample)
        for name in (*fit.run.points, "validation score", "validation accuracy"):
            run.add_point(name, first, rng.uniform(0.9, 1))
    run.report("finished", 0)
    writer.close()


def opening_time(path, iterations, rounds):
    """From asking for the page to its last chart, each time with nothing in the browser's cache."""
    with ui.serve(path, port=0) as server, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))

        def open_page(page):
            page.goto(server.url, wait_until="commit")
            page.wait_for_function("() => document.body?.dataset.shows")

        times = []
        for _ in range(rounds):
            with browser.new_page() as page:
                times.append(timed(open_page, page))
    return {
        f"Opening a run of {iterations:,} iterations, median of {rounds}": f"{median(times):.2f} s",
        "The slowest of those": f"{max(times):.2f} s",
        "Its file": f"{path.stat().st_size / 1e6:.0f} MB",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--iterations", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        listener = ui.StatsListener(Path(folder, "lenet.db"))
        figures = recording_cost(listener, options.rounds)
        write_long_run(path := Path(folder, "long.db"), listener, options.iterations)
        figures |= opening_time(path, options.iterations, min(options.rounds, 5))
    print("| Measure | Figure |\n|-|-|")
    for name, figure in figures.items():
        print(f"| {name} | {figure} |")


if __name__ == "__main__":
    main()
