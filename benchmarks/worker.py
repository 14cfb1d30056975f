"""A contender's process: `python -m benchmarks.worker FOLDER MODULE FUNCTION SETTINGS`.

The function takes a `Case` and the settings. A trainer returns `train(steps)`, which gives the
mean loss. A predictor returns a function from a batch size to `predict()`, which gives
probabilities in DL4J's layout.

Each line of input is "train STEPS" or "predict BATCH CALLS". Each answer is a line of "ANSWER " and
JSON with the seconds taken and the result: the loss, or the file that holds the probabilities.
"""

import functools
import json
import os
import sys
import time
from importlib import import_module

import numpy as np

from benchmarks.case import Case


def main(folder, module, function, settings):
    case, build = Case(folder), getattr(import_module(f"benchmarks.{module}"), function)
    contender = build(case, **json.loads(settings))

    def train(steps):
        start = time.perf_counter()
        loss = float(contender(steps))
        return {"seconds": time.perf_counter() - start, "result": loss}

    predictor = functools.cache(contender)

    def predict(batch, calls):
        call, path = predictor(batch), case.folder / f"{os.getpid()}.npy"
        start = time.perf_counter()
        for _ in range(calls):
            probabilities = call()
        seconds = time.perf_counter() - start
        np.save(path, probabilities)
        return {"seconds": seconds, "result": str(path)}

    for line in sys.stdin:
        task, *numbers = line.split()
        answer = {"train": train, "predict": predict}[task](*map(int, numbers))
        print("ANSWER", json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
