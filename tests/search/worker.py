"""A search in a process of its own: STUDY TRIALS N. In its Nth trial it says so, and waits."""

import sys

from samediff import search, train
from tests.search.toy import DATA, line, recorded


class Waiting(train.Listener):
    fits = 0

    def on_epoch_end(self, model):
        self.fits += 1
        if self.fits == int(sys.argv[3]):
            print("waiting", flush=True)
            sys.stdin.readline()


if __name__ == "__main__":
    search.run(
        line,
        DATA,
        DATA,
        epochs=1,
        trials=int(sys.argv[2]),
        metric=recorded,
        maximize=False,
        listeners=[Waiting()],
        study=sys.argv[1],
    )
