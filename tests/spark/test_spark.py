"""All that needs the local session. Each process that runs one of these starts a JVM."""

import copy
import io
import logging
import re
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import samediff
from samediff import (
    ComputationGraph,
    ConfigError,
    DataError,
    DataSet,
    MultiLayerNetwork,
    ShapeError,
    nn,
    train,
)
from samediff.data import ImageLoader, Schema, Standardizer, TableEncoder, TransformProcess, col
from samediff.evaluation import Evaluation
from tests.spark.parts import ROWS, X, Y, classifier, noisy, partitioned

pytest.importorskip("pyspark")

from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import functions as sql

from samediff.spark import (
    NetworkEstimator,
    NetworkModel,
    ProcessTransformer,
    _checkpoint,
    _shares,
    _tree,
    session,
)

SAMPLES = Path(__file__).with_name("samples")
SIZES = [13, 0, 8, 3]

# PySpark leaves its sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def frame(spark):
    return partitioned(spark, ROWS, SIZES)


def local(frame):
    return pl.DataFrame(frame.toArrow())


@contextmanager
def configured(spark, key, value):
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.unset(key)


def averaged_by_hand(net, shards, batch_size, frequency):
    """One epoch of DL4J's rounds, through the flat vectors."""
    net, size = copy.deepcopy(net), batch_size * frequency
    for start in range(0, max(map(len, shards)), size):
        shares = [shard[start : start + size] for shard in shards if len(shard) > start]
        copies = [copy.deepcopy(net) for _ in shares]
        for own, share in zip(copies, shares, strict=True):
            for at in range(0, len(share), batch_size):
                own.fit(share[at : at + batch_size])
        net, weights = max(copies, key=lambda own: own.iteration), [*map(len, shares)]
        params = np.average([own.params() for own in copies], 0, weights)
        net.set_updater_state(np.average([own.updater_state() for own in copies], 0, weights))
        net.set_params(params)
    return net


# Training


def test_averaging_every_step_is_training_on_the_joined_batch(frame):
    net, expected = classifier(), classifier()
    model = NetworkEstimator(network=net, epochs=2, batchSize=13, averagingFrequency=1).fit(frame)
    assert_array_equal(net.params(), expected.params())
    scores = expected.fit(DataSet(X, Y), epochs=2).scores
    assert_allclose(model.network.params(), expected.params(), atol=1e-6)
    assert (model.network.iteration, model.network.epoch) == (2, 2)
    rounds = model.rounds
    assert_allclose(rounds["score"], scores, rtol=1e-5)
    assert rounds.select("epoch", "workers", "examples").rows() == [(0, 3, 24), (1, 3, 24)]
    assert rounds["cold_workers"][1] == 0
    assert (rounds["train"] > 0).all()


@pytest.mark.thorough
def test_two_inputs_with_masks_batch_norm_and_updater_state(spark):
    rng, lengths = np.random.default_rng(2), np.array([2, 4, 3, 4, 4, 1, 4, 2, 4, 3, 4, 4])
    steps, extra = rng.normal(size=(12, 2, 4)), rng.normal(size=12)
    mask, counted = np.arange(4) < lengths[:, None], np.arange(12) % 5 > 0
    steps *= mask[:, None]
    net = ComputationGraph(
        {"steps": nn.SequenceInput(2), "extra": nn.VectorInput(1)},
        {
            "pool": (nn.GlobalPool("max"), "steps"),
            "both": (nn.Merge(), "pool", "extra"),
            "norm": (nn.BatchNorm(), "both"),
            "out": (nn.Output(3), "norm"),
        },
        ["out"],
        updater=train.Adam(0.05),
        seed=3,
        dtype="float64",
    )
    rows = [
        (steps[i, :, :n].tolist(), float(extra[i]), int(Y[i]), bool(counted[i]))
        for i, n in enumerate(lengths)
    ]
    schema = "steps array<array<double>>, `ex.tra` double, label long, counts boolean"
    frame = partitioned(spark, rows, [8, 4], schema)
    columns = {"featuresCol": ["steps", "ex.tra"], "labelMaskCol": "counts"}
    estimator = NetworkEstimator(net, batchSize=2, averagingFrequency=3, shuffle=False, **columns)
    model = estimator.fit(frame)

    data = DataSet([steps, extra[:, None]], Y[:12], [mask, None], counted)
    expected = averaged_by_hand(net, [data[:8], data[8:]], 2, 3)
    assert_allclose(model.network.params(), expected.params(), atol=1e-9)
    assert_allclose(model.network.updater_state(), expected.updater_state(), atol=1e-9)
    assert model.network.iteration == 4
    found = local(model.scoreExamples(frame).select("score"))["score"]
    assert_allclose(found, expected.score_examples(data), atol=1e-9)


@pytest.mark.thorough
def test_truncated_bptt_averages_between_whole_sequences(spark):
    x, y = X.reshape(12, 2, 4), np.resize(Y, (12, 4))
    layers = [nn.SimpleRnn(3), nn.RnnOutput(3)]
    net = MultiLayerNetwork(nn.SequenceInput(2), layers, updater=train.Adam(0.05), tbptt=2, seed=0)
    rows = [*zip(x.tolist(), y.tolist(), strict=True)]
    frame = partitioned(spark, rows, [8, 4], "features array<array<float>>, label array<int>")
    model = NetworkEstimator(net, batchSize=4, averagingFrequency=1, shuffle=False).fit(frame)
    expected = averaged_by_hand(net, [DataSet(x[:8], y[:8]), DataSet(x[8:], y[8:])], 4, 1)
    assert_allclose(model.network.params(), expected.params(), atol=1e-5)
    assert model.network.iteration == 4  # Two rounds of two pieces.


@pytest.mark.thorough
def test_a_loss_layer_goes_by_the_features_mask_of_padded_sequences(spark):
    (x, y), lengths = X[:4].reshape(2, 2, 1, 4), [4, 3]
    mask = np.array([[1, 0, 1, 1], [1, 1, 0, 0]])
    layers = [nn.SimpleRnn(1), nn.RnnLossLayer(loss="mse", activation="identity")]
    net = MultiLayerNetwork(nn.SequenceInput(1), layers, updater=train.Sgd(0.1), seed=0)
    rows = [*zip(*(pieces(array, lengths) for array in (x, y, mask)), strict=True)]
    frame = spark.createDataFrame(rows, ["features", "label", "mask"])
    model = NetworkEstimator(net, featuresMaskCol="mask").fit(frame)
    net.fit(DataSet(x, y, mask, mask))
    assert_allclose(model.network.params(), net.params(), atol=1e-6)


@pytest.mark.thorough
def test_a_schedule_goes_by_the_epoch_of_the_whole_run(spark):
    net = classifier(updater=train.Sgd(train.ExponentialSchedule(0.3, 0.5, by="epoch")))
    estimator = NetworkEstimator(net, epochs=2, batchSize=12, averagingFrequency=1, shuffle=False)
    model, expected = estimator.fit(partitioned(spark, ROWS, [24])), classifier()
    for expected.learning_rate in (0.3, 0.15):
        expected.fit([DataSet(X[:12], Y[:12]), DataSet(X[12:], Y[12:])])
    assert_allclose(model.network.params(), expected.params(), atol=1e-6)


@pytest.mark.thorough
def test_the_code_of_the_page_runs(spark, tmp_path, monkeypatch):
    page = Path(__file__).parents[2] / "docs/spark.md"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(type(spark), "stop", lambda _: None)  # The other tests need the session.
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), {})
    assert samediff.load("sine.samediff").iteration == 40


@pytest.mark.thorough
def test_a_new_driver_resumes_from_the_checkpoint(spark, tmp_path, monkeypatch, caplog):
    frame, path = partitioned(spark, ROWS, [16, 8]), tmp_path / "run.samediff"
    settings = {"batchSize": 4, "averagingFrequency": 2}
    save = _checkpoint.Checkpoint.save

    def resumed(frame, net=None, **changes):
        changed = settings | changes
        return NetworkEstimator(net or noisy(), checkpointPath=path, **changed).fit(frame)

    def save_and_die(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    whole = NetworkEstimator(noisy(), **settings).fit(frame).network
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(_checkpoint.Checkpoint, "save", save_and_die)
        resumed(frame)
    assert samediff.load(path).iteration == 2
    halfway = path.read_bytes()

    with pytest.raises(ConfigError, match="is of other data"):
        resumed(frame.where("id > 0"))
    with pytest.raises(ConfigError, match="is of a run with"):
        resumed(frame, batchSize=5)
    with pytest.raises(ConfigError, match="other layers, updaters"):
        resumed(frame, classifier())
    with pytest.raises(ConfigError, match="began otherwise, with seed=1"):
        resumed(frame, noisy().transfer(seed=2))
    renamed = noisy()
    renamed.class_names = [2, 1, 0]
    with pytest.raises(ConfigError, match="other layers, updaters"):
        resumed(frame, renamed)
    assert path.read_bytes() == halfway

    model = resumed(frame.sortWithinPartitions(frame.id.desc()))
    assert model.rounds["round"].to_list() == [1]
    assert_array_equal(model.network.params(), whole.params())
    assert_array_equal(model.network.updater_state(), whole.updater_state())

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(_checkpoint.Checkpoint, "save", save_and_die)
        resumed(frame, epochs=2)
    with pytest.raises(ConfigError, match="`epochs` is 1, but the checkpoint has begun epoch 2"):
        resumed(frame)

    shutil.copy(SAMPLES / "checkpoint-1.samediff", path)
    with caplog.at_level(logging.WARNING, "samediff"):
        model = resumed(frame, numWorkers=3)
    assert "starts over" in caplog.text
    assert model.rounds["examples"].sum() == 24
    assert model.rounds["workers"][0] == 3


def test_rows_with_one_hash_are_ordered_whatever_order_they_come_in(spark):
    def ordered(rows):
        frame = spark.createDataFrame(rows, "a double, b double")
        return _shares.numbered(frame, [frame.a, frame.b], None, shuffle=True).collect()

    rows = [(None, 1.0), (1.0, None)]  # Spark's hash skips nulls.
    assert ordered(rows) == ordered(rows[::-1])


def test_fits_side_by_side_do_not_free_each_others_cache(spark):
    with _shares.cached(spark.range(3)) as first:
        with _shares.cached(spark.range(3)):
            pass
        assert first.storageLevel.useMemory
    assert not first.storageLevel.useMemory


def test_a_workers_error_reaches_the_driver_as_itself(spark):
    frame = partitioned(spark, [ROWS[0], (1, [0.0] * 4, 7)], [1, 1])
    with pytest.raises(DataError, match=r"Worker 1: .*class indices from 0 to 2.* has 7"):
        NetworkEstimator(classifier()).fit(frame)


def test_the_tree_merges_in_order_and_not_on_the_driver(spark):
    results = spark.sparkContext.parallelize("abcdef", 6)
    assert _tree.merged(results, lambda a, b: f"({a}{b})", 2) == "(((ab)c)((de)f))"


# Scoring


def test_scores_and_evaluations_are_the_local_ones(frame):
    net = classifier()
    model = NetworkModel(net)
    assert model.score(frame) == pytest.approx(net.score(X, Y), rel=1e-6)
    so_far = Evaluation().add(Y[:5], net.output(X[:5]))
    assert model.evaluate(frame, evaluation=so_far) is so_far
    expected = net.evaluate(np.concatenate([X[:5], X]), np.concatenate([Y[:5], Y]))
    assert (so_far.count, str(so_far)) == (29, str(expected))
    rows = model.scoreExamples(model.transform(frame)).collect()
    assert_allclose([row.score for row in rows], net.score_examples(X, Y), rtol=1e-5)
    assert_allclose([row.output.toArray() for row in rows], net.output(X), rtol=1e-5)
    assert [row.prediction for row in rows] == net.predict(X).tolist()


@pytest.mark.thorough
def test_a_network_with_an_encoder_reads_raw_columns(spark):
    colours = ["red", "blue", None, "red"] * 3
    table = pl.DataFrame({"size": X[:12, 0] + 50, "colour": colours, "price": X[:12, 1] * 90})
    encoder = TableEncoder.fit(table, label="price")
    layers = [nn.Output(1, activation="identity", loss="mse")]
    net = MultiLayerNetwork(nn.VectorInput(*encoder.shape), layers, seed=0)
    net.preprocessing, net.normalizer = encoder, encoder.standardizer()
    frame, model = spark.createDataFrame(table.to_arrow()), NetworkModel(net, outputCol="")
    found = local(model.transform(frame.drop("price")))
    assert found.columns == ["size", "colour", "prediction"]
    assert_allclose(found["prediction"], net.predict(table)[:, 0], rtol=1e-5)
    expected = net.score(net.normalizer.transform(encoder.transform(table)))
    assert model.score(frame) == pytest.approx(expected, rel=1e-5)


@pytest.mark.thorough
def test_masks_follow_the_rows_that_a_filter_keeps(spark):
    times = [datetime(2024, 3, 1, hour, tzinfo=UTC) for hour in range(24)]
    table = pl.DataFrame({"size": X[:, 0], "when": times, "price": X[:, 1]})
    process = TransformProcess(Schema.infer(table)).filter(col("size") > -0.5)
    encoder = TableEncoder.fit(table, label="price", process=process)
    layers = [nn.Output(1, activation="identity", loss="mse")]
    net = MultiLayerNetwork(nn.VectorInput(*encoder.shape), layers, seed=0)
    net.preprocessing, net.normalizer = encoder, encoder.standardizer()
    frame = spark.createDataFrame(table.with_columns(counts=Y > 0).to_arrow())
    with configured(spark, "spark.sql.session.timeZone", "+05:30"):
        found = NetworkModel(net, labelMaskCol="counts").score(frame)
    data = net.normalizer.transform(encoder.transform(table))
    masked = DataSet(data.features, data.labels, labels_mask=(Y > 0)[X[:, 0] > -0.5])
    assert found == pytest.approx(net.score(masked), rel=1e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("is_flat", [True, False])
def test_labels_are_scaled_beside_images_in_either_shape(spark, is_flat):
    images, y = X.reshape(24, 1, 2, 2), Y[:, None] * 10.0
    given, fitted = (X, images) if is_flat else (images, X)
    layers = [nn.Output(1, activation="identity", loss="mse")]
    net = MultiLayerNetwork(nn.ImageInput(2, 2, 1), layers, seed=0)
    net.normalizer = Standardizer(labels=True).fit(data := DataSet(fitted, y))
    rows = [*zip(given.tolist(), y.tolist(), strict=True)]
    found = NetworkModel(net).score(spark.createDataFrame(rows, ["features", "label"]))
    assert found == pytest.approx(net.score(net.normalizer.transform(data)), rel=1e-5)


def test_the_networks_own_columns_are_found_in_any_case(frame):
    net = classifier()
    net.feature_names, net.label_name = [*"abcd"], "kind"
    frame = frame.toDF("id", "Features", "Kind").withColumn("label", sql.lit(0))
    assert NetworkModel(net).score(frame) == pytest.approx(net.score(X, Y), rel=1e-6)


@pytest.mark.thorough
@pytest.mark.parametrize(("names", "filler"), [([1, 2, 3], 0), (["x", "y", "z"], "")])
def test_each_step_may_have_a_class_name(spark, names, filler):
    x, y, mask = X[:2].reshape(2, 1, 4), Y[:8].reshape(2, 4), np.arange(4) < [[4], [3]]
    net = MultiLayerNetwork(nn.SequenceInput(1), [nn.RnnOutput(3)], seed=0)
    net.class_names = names
    labels = np.where(mask, np.array(names)[y], filler)
    rows = [*zip(x.tolist(), labels.tolist(), mask.tolist(), strict=True)]
    frame = spark.createDataFrame(rows, ["features", "label", "mask"])
    found = NetworkModel(net, labelMaskCol="mask").score(frame)
    assert found == pytest.approx(net.score(DataSet(x, y, labels_mask=mask)), rel=1e-6)
    with pytest.raises(DataError, match=f"holds {filler!r}, which is none of"):
        NetworkModel(net).score(frame)


@pytest.mark.thorough
def test_a_pipeline_is_saved_with_its_stages(spark, tmp_path):
    names, net = ["ant", "bee", "cat"], classifier()
    net.class_names = names
    rows = [(*x, names[y], float(y)) for _, x, y in ROWS]
    frame = spark.createDataFrame(rows, ["a", "b", "c", "d", "kind", "index"])
    process = TransformProcess(Schema.infer(local(frame))).with_columns(a=col("a") * 2)
    estimator = NetworkEstimator(net, labelCol="kind", predictionCol="guess")
    assembler = VectorAssembler(inputCols=[*"abcd"], outputCol="features")
    fitted = Pipeline(stages=[ProcessTransformer(process), assembler, estimator]).fit(frame)
    fitted.save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))

    net.fit(DataSet(doubled := X * [2, 1, 1, 1], Y))
    assert_allclose(loaded.stages[-1].network.params(), net.params(), atol=1e-6)
    results = loaded.transform(frame).cache()
    assert local(results.select("guess"))["guess"].to_list() == net.predict(doubled).tolist()
    metric = {"labelCol": "index", "predictionCol": "index", "probabilityCol": "output"}
    loss = MulticlassClassificationEvaluator(metricName="logLoss", **metric).evaluate(results)
    assert loss == pytest.approx(net.score_examples(doubled, Y).mean(), rel=1e-5)


def test_a_saved_stage_of_version_1_loads(spark):
    estimator = NetworkEstimator.load(str(SAMPLES / "estimator-1"))
    assert estimator.getOrDefault("epochs") == 3
    assert_allclose(estimator.network.params(), classifier().params())


def test_mistakes_are_named_before_any_job(spark, frame):
    net = classifier()
    for params, message in [
        ({"batch_size": 3}, "Did you mean 'batchSize'"),
        ({"epochs": 0}, "`epochs` must be a whole number"),
        ({"batchSize": None}, "`batchSize` must be a whole number"),
        ({"checkpointPath": "hdfs:///run.samediff"}, "driver's file system"),
    ]:
        with pytest.raises(ConfigError, match=message):
            NetworkEstimator(net, **params)
    estimator = NetworkEstimator(net)
    with pytest.raises(ConfigError, match="`shuffle` must be"):
        estimator.fit(frame, {estimator.shuffle: None})
    with pytest.raises(ConfigError, match="`scoreCol` must be"):
        NetworkModel(net).scoreExamples(frame, None)
    with pytest.raises(ConfigError, match="VectorAssembler"):
        NetworkEstimator(net, featuresCol=["features", "id"]).fit(frame)
    with pytest.raises(DataError, match=r"lacks columns .* 'label'"):
        NetworkEstimator(net).fit(frame.drop("label"))
    with pytest.raises(DataError, match="set the network's `class_names`"):
        NetworkEstimator(net).fit(frame.withColumn("label", frame.label.cast("string")))
    with pytest.raises(DataError, match="takes a Spark DataFrame"):
        NetworkModel(net).score(X)
    with pytest.raises(ConfigError, match="'label' is taken"):
        NetworkModel(net, predictionCol="label").transform(frame)


def test_session_ignores_neither_master_nor_python(spark, caplog, monkeypatch):
    context = spark.sparkContext
    monkeypatch.setattr(context, "pythonExec", context.pythonExec)
    with caplog.at_level(logging.WARNING, "samediff"):
        assert session("local[1]") is spark
        assert not caplog.text
        assert session("local[3]", {"spark.pyspark.python": "python3.99"}) is spark
    assert "`master` is 'local[3]'" in caplog.text
    assert sql.udf(lambda x: x, useArrow=False)._unwrapped._judf.func().pythonExec() == "python3.99"


def test_bad_rows_are_named(spark):
    def score(rows, schema="features array<double>, label long"):
        return NetworkModel(classifier()).score(spark.createDataFrame(rows, schema))

    with pytest.raises(DataError, match="Column 'features' holds a null"):
        score([([1.0, None, 1.0, 1.0], 0)])
    with pytest.raises(ShapeError, match=r"expected vectors \(batch, 4\), but got \(batch, 3\)"):
        score([([1.0] * 4, 0), ([1.0] * 3, 0)])


# Transforming

SALES = pl.DataFrame(
    {
        "shop": ["b", "a", "c", "a", None, "b", "a", "c", "b", "a"],
        "the.price": ["4", "12", "n/a", "7", "3", "9", "1", "5", "2", "7"],
        "when": [datetime(2024, 3, 1 + 7 * n % 10, tzinfo=UTC) for n in range(10)],
    }
)
TOWNS = pl.DataFrame({"shop": ["a", "z", "b"], "town": ["Ayr", "Zug", "Bath"]})
PRICE = col("the.price")
START = TransformProcess(Schema({"shop": "text", "the.price": "number", "when": "datetime"}))
VALID = START.drop_invalid("the.price")
PROCESSES = {
    "rows": VALID.with_columns(log=PRICE.log1p()),
    "no inputs": START.with_columns(one=1).select("one"),
    "no rows": VALID.filter(PRICE > 99).reduce(count=PRICE.count(), total=PRICE.sum()),
    "no steps": VALID.filter(PRICE > 99).to_sequence(),
    "letter case": VALID.with_columns(SHOP=PRICE > 4)
    .sort("SHOP")
    .to_sequence("shop")
    .from_sequence(),
    "groups": START.sort("when")
    .drop_invalid("the.price")
    .reduce("shop", total=PRICE.sum(), first=PRICE.first())
    .join("towns", Schema.infer(TOWNS), on="shop", how="full"),
    "sequences": VALID.to_sequence("shop", order_by="when")
    .split_sequences(PRICE > 8)
    .with_columns(share=PRICE / PRICE.sum())
    .pad_sequences(2)
    .from_sequence()
    .with_columns(above=PRICE.mean() < PRICE),
}


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.thorough] * (x != "rows")) for x in PROCESSES]
)
def test_a_process_gives_the_local_table(spark, name):
    process, tables = PROCESSES[name], {"towns": TOWNS} if name == "groups" else {}
    frame = partitioned(
        spark, SALES.rows(), [6, 4], "Shop string, `the.price` string, when timestamp"
    )
    others = {name: spark.createDataFrame(table.to_arrow()) for name, table in tables.items()}
    with configured(spark, "spark.sql.session.timeZone", "GMT+08:00"):  # A name that Polars lacks
        found = local(ProcessTransformer(process, tables=others).transform(frame))
    assert_frame_equal(found, process.apply(SALES, tables=tables).collect())


# Further networks and data


def pieces(x, lengths):
    return [row[..., :n].tolist() for row, n in zip(x, lengths, strict=True)]


@pytest.mark.exhaustive
def test_sequences_of_many_lengths_and_two_outputs(spark):
    lengths = np.array([3, 5, 2, 5, 4, 3])
    x, mask = X.repeat(3).reshape(6, 2, 24)[..., :5], np.arange(5) < lengths[:, None]
    y = np.resize(Y, (6, 5))
    net = ComputationGraph(
        {"in": nn.SequenceInput(2)},
        {
            "lstm": (nn.LSTM(3), "in"),
            "tag": (nn.RnnOutput(3), "lstm"),
            "pool": (nn.GlobalPool("max"), "lstm"),
            "size": (nn.Output(1, activation="identity", loss="mse"), "pool"),
        },
        ["tag", "size"],
        updater=train.Sgd(0.1),
        seed=0,
    )
    rows = [*zip(pieces(x, lengths), pieces(y, lengths), lengths.tolist(), strict=True)]
    frame = partitioned(spark, rows, [4, 2], "features array<array<float>>, tag array<int>, n int")
    model = NetworkEstimator(net, labelCol=["tag", "n"]).fit(frame)
    net.fit(data := DataSet(x, [y, lengths[:, None] * 1.0], mask, [mask, None]))
    assert_allclose(model.network.params(), net.params(), atol=1e-5)
    assert model.score(frame) == pytest.approx(net.score(data), rel=1e-5)
    found, expected = model.evaluate(frame), net.evaluate(data)
    assert (str(found[0]), found[1].count) == (str(expected[0]), 6)
    results, (tags, sizes) = model.transform(frame).collect(), net.predict(data)
    assert [row.prediction_tag for row in results] == pieces(tags, lengths)
    assert_allclose([row.prediction_size for row in results], sizes[:, 0], atol=1e-5)
    assert_allclose(results[2].output_tag, net.output(data)[0][2, :, :2], atol=1e-5)


@pytest.mark.exhaustive
def test_each_worker_has_its_own_dropout(spark):
    net = classifier(nn.Dropout(rate=0.5), dtype="float16")
    fit = NetworkEstimator(net, shuffle=False).fit
    one, twice = (fit(partitioned(spark, ROWS * n, [24] * n)).network for n in (1, 2))
    net.fit(DataSet(X, Y))
    assert_array_equal(one.params(), net.params())
    assert abs(twice.params() - one.params()).max() > 0.01


@pytest.mark.exhaustive
def test_image_files_and_a_layer_that_is_a_function(spark):
    image = pytest.importorskip("PIL.Image")
    files = [io.BytesIO() for _ in range(3)]
    for n, file in enumerate(files):
        image.fromarray((Y.reshape(4, 6) * 40 * n).astype("uint8")).save(file, "png")
    files = [file.getvalue() for file in files]
    layers = [nn.Lambda(lambda x: x / 255), nn.Output(2)]
    net = MultiLayerNetwork(nn.ImageInput(4, 6, 1), layers, seed=0)
    net.preprocessing = ImageLoader(height=4, width=6, channels=1)
    frame = spark.createDataFrame([(x,) for x in files], "content binary")
    rows = NetworkModel(net, featuresCol="content").transform(frame).collect()
    expected = net.output(net.preprocessing.load_all(files))
    assert_allclose([row.output.toArray() for row in rows], expected, rtol=1e-5)


@pytest.mark.exhaustive
def test_no_rows(frame):
    empty = frame.where("id < 0")
    for run in NetworkEstimator(classifier()).fit, NetworkModel(classifier()).score:
        with pytest.raises(DataError, match="no rows"):
            run(empty)
    assert NetworkModel(classifier()).transform(empty).collect() == []


@pytest.mark.exhaustive
def test_a_round_reads_little_more_than_its_own_shares(spark):
    features = sql.expr("transform(sequence(1, 1000), x -> double(x + id))")
    rows = _shares.numbered(spark.range(4000, numPartitions=1), [features], None, shuffle=True)
    spark.conf.set("spark.sql.inMemoryTableScanStatistics.enable", "true")
    with _shares.dealt(rows, 100, "salt") as deal:
        share = deal.shares.where(f"round = '{_shares._label(17)}'").select("batch")
        assert (deal.rounds, len(_shares.unpacked(share.collect()[0]))) == (40, 100)
        scan = share._jdf.queryExecution().executedPlan().collectLeaves().head()
        assert scan.readBatches().value() == 1
        assert scan.metrics().apply("numOutputRows").value() < 10
