"""The driver of test_cluster.py: `python -m tests.spark.driver MASTER FOLDER`."""

import os
import sys
import time
from pathlib import Path

from samediff.spark import NetworkEstimator, _round, session
from tests.spark.parts import JVM, QUICK, ROWS, noisy, partitioned

CLUSTER = {
    "spark.cores.max": "2",
    "spark.executor.memory": "512m",
    "spark.executor.extraJavaOptions": JVM,
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
}


class Stalling(_round.Task):
    """Once, in the second round, it trains, says where it runs, and waits to be killed."""

    def _train(self, worker, share):
        result = super()._train(worker, share)
        if (worker, self.start.value.iteration) == (4, 1):
            if not (FOLDER / "stalled").exists():
                (FOLDER / "pid").write_text(str(os.getpid()))
                (FOLDER / "pid").rename(FOLDER / "stalled")
                time.sleep(600)
            (FOLDER / "retried").touch()
        return result


if __name__ == "__main__":
    MASTER, FOLDER = sys.argv[1], Path(sys.argv[2])
    spark = session(MASTER, QUICK | CLUSTER)
    frame = partitioned(spark, ROWS, [13, 0, 11])
    settings = {"epochs": 2, "batchSize": 2, "averagingFrequency": 1, "numWorkers": 6}
    NetworkEstimator(noisy(), **settings).fit(frame).network.save(FOLDER / "calm.samediff")
    _round.Task = Stalling
    NetworkEstimator(noisy(), **settings).fit(frame).network.save(FOLDER / "killed.samediff")
    spark.stop()
