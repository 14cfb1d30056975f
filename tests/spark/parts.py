"""What the tests on Spark share."""

import numpy as np

from samediff import MultiLayerNetwork, nn, train

JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
QUICK = {
    "spark.driver.extraJavaOptions": JVM,
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "7",
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
VECTORS = "id long, features array<double>, label long"

X = np.random.default_rng(0).normal(size=(24, 4)).astype("float32")
Y = np.random.default_rng(1).integers(3, size=24)
ROWS = [(at, x.tolist(), int(y)) for at, (x, y) in enumerate(zip(X, Y, strict=True))]


def partitioned(spark, rows, sizes, schema=VECTORS):
    """A DataFrame of `rows`, whose partitions have these sizes."""
    ends = np.cumsum(sizes)
    parts = [rows[end - size : end] for size, end in zip(sizes, ends, strict=True)]
    rdd = spark.sparkContext.parallelize(parts, len(parts)).flatMap(lambda part: part)
    return spark.createDataFrame(rdd, schema).cache()


def classifier(*middle, **settings):
    layers = [nn.Dense(5, activation="tanh"), *middle, nn.Output(3)]
    settings = {"updater": train.Sgd(0.3), "l2": 0.01, "seed": 1} | settings
    return MultiLayerNetwork(nn.VectorInput(4), layers, **settings)


def noisy():
    """With updater state, running statistics and random draws, which a retry must all repeat."""
    return classifier(nn.BatchNorm(), nn.Dropout(rate=0.3), updater=train.Adam(0.05))
