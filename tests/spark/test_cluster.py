import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pyspark
import pytest
from machine import need, run
from pyspark.sql import SparkSession

import nextclick
import nextclick.spark
from nextclick.spark.batches import collected

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """Two executor processes on 127.0.0.1."""
    need("java")
    home = tmp_path_factory.mktemp("spark")  # the workers write beside their jars
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "SPARK_HOME": home,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_SCALA_VERSION": "2.13",
            "PYSPARK_PYTHON": sys.executable,
        }.items():
            patch.setenv(name, str(value))
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": "3",
            "spark.driver.maxResultSize": "4m",
        }
        session = (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config(map=settings)
            .getOrCreate()
        )
        yield session
        session.stop()


@pytest.fixture(scope="module")
def path(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "clicks.parquet"
    shop.clicks.to_frame().write_parquet(path)
    return path


@pytest.fixture(scope="module")
def full_path(full_shop, tmp_path_factory):
    """With types, values and guests. Some visitors' events name no session."""
    path = tmp_path_factory.mktemp("log") / "events.parquet"
    named = (pl.col("visitor_id") % 7 > 0).fill_null(True)
    full_shop.clicks.to_frame().with_columns(pl.when(named).then("session_id")).write_parquet(path)
    return path


def figures(evaluation):
    return [
        [
            r.predictions,
            r.hr,
            r.mrr,
            r.ndcg,
            r.coverage,
            r.popularity,
            *r.intervals["hr"],
            *r.intervals["coverage"],
        ]
        for r in evaluation.results
    ]


def test_a_pruned_fit_gives_the_local_lists(spark, path, tmp_path):
    spec, visits = "cknn:k_recent=10,k_top=5", [[n, n * 7 % 400, 3] for n in range(1, 400)]
    nextclick.spark.fit(spark, path, spec).save(tmp_path)
    remote, local = nextclick.load(tmp_path), nextclick.fit(path, spec)
    assert remote.stats.clicks < local.stats.clicks / 2
    for model in (remote, local):
        model.learn_click("new", 5)
        model.retrain()
    assert remote.recommend_many(visits, fill=False) == local.recommend_many(visits, fill=False)


def test_metrics_equal_the_local_ones(spark, path):
    exact = [
        f"{name}:k_recent=10" for name in ("cknn", "vmis", "vstan", "iknn", "rules", "doublerank")
    ]
    remote = nextclick.spark.evaluate(spark, path, [*exact, "popular"], fill=False, keep=11)
    local = nextclick.evaluate(path, [*exact, "popular"], fill=False)
    assert figures(remote) == [pytest.approx(row) for row in figures(local)]
    assert remote.splits[0].description == local.splits[0].description


def test_the_blend_is_identical_when_nothing_is_pruned(spark, shop):
    visitors = shop.clicks.to_frame().select(
        user=pl.col("session_id") % 900, sku="item_id", ts=pl.col("time").dt.epoch("ms")
    )
    remote = nextclick.spark.evaluate(spark, spark.createDataFrame(visitors.to_arrow()), keep=10**6)
    assert figures(remote)[0] == pytest.approx(figures(nextclick.evaluate(visitors))[0])


def test_batch_lists_equal_the_local_ones(spark, path, blend, tmp_path):
    remote = pl.DataFrame(nextclick.spark.recommend(spark, blend, path, 3).toArrow())
    blend.export(tmp_path / "local.parquet", path, 3)
    local = pl.read_parquet(tmp_path / "local.parquet").drop("title")
    assert remote.sort("session_id", "rank").equals(local.sort("session_id", "rank"))
    executors = spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1
    assert executors == 2


@pytest.mark.parametrize("task", [{"goal": "purchase"}, {"openings": True}])
def test_purchases_and_openings_equal_the_local_ones(spark, full_path, full_shop, task):
    arguments = {"models": ["blend", "history"], "items": full_shop.items} | task
    remote = nextclick.spark.evaluate(spark, full_path, keep=10**6, **arguments)
    local = nextclick.evaluate(full_path, **arguments)
    assert figures(remote) == [pytest.approx(row) for row in figures(local)]


def test_pruning_keeps_histories(spark, full_path, full_shop, tmp_path, caplog):
    def homes(model):
        return [model.recommend([], visitor_id=n, fill=False).items for n in range(1, 300)]

    local = nextclick.fit(full_path, "history", items=full_shop.items)
    remote = nextclick.spark.fit(spark, full_path, "history", items=full_shop.items, keep=1)
    assert remote.stats.clicks < local.stats.clicks
    assert homes(remote) == homes(local)
    short = nextclick.spark.fit(spark, full_path, "history", keep=1, keep_history=2000)
    assert short.stats.clicks < remote.stats.clicks / 2
    assert "only about the latest 2,000" in caplog.text

    options = {"goal": "revenue", "at_most": {"brand": 1}, "fields": ["title", "price"]}
    lists = pl.DataFrame(nextclick.spark.recommend(spark, local, full_path, 3, **options).toArrow())
    local.export(tmp_path / "local.parquet", full_path, 3, **options)
    expected = pl.read_parquet(tmp_path / "local.parquet")
    assert lists.sort("session_id", "rank").equals(expected.sort("session_id", "rank"))


def test_a_test_log_loses_the_sessions_of_training(spark, path):
    train = spark.read.parquet(str(path)).where("session_id <= 4000")
    remote = nextclick.spark.evaluate(spark, train, "popular", test=path)
    local = nextclick.evaluate(pl.DataFrame(train.toArrow()), "popular", test=path)
    assert remote.overlap == local.overlap == 4000
    assert figures(remote)[0] == pytest.approx(figures(local)[0])


@pytest.mark.parametrize("zone", ["+05:30", "PST"])
def test_nested_fields_zones_and_remarks(spark, zone, caplog):
    time = datetime(2026, 1, 1, tzinfo=UTC)
    rows = [(("s",), time, "buy", [("a",), ("b",)]), (("t",), time, "ping", [("c",)])]
    schema = "who struct<sid string>, time timestamp, event string, lines array<struct<sku string>>"
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        model = nextclick.spark.fit(spark, spark.createDataFrame(rows, schema), "popular")
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    assert sorted(model.session("s")) == ["a", "b"]
    assert "Left out 1 row(s) of other event types: 'ping'" in caplog.text


def test_the_driver_takes_more_than_its_limit_on_results(spark):
    assert collected(spark.range(1_000_000, numPartitions=4))["id"].n_unique() == 1_000_000


def test_refusals_name_the_remedy(spark, full_path, tmp_path):
    with pytest.raises(nextclick.InputError, match="Spark Connect"):
        nextclick.spark.fit(object(), full_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(nextclick.InputError, match="Delta Lake"):
        nextclick.spark.fit(spark, tmp_path)
    with pytest.raises(nextclick.InputError, match="no row has the event type 'crat'"):
        nextclick.spark.fit(spark, full_path, events="view,crat")


def test_tuning_equals_the_local_search(spark, path):
    remote = nextclick.spark.tune(spark, path, "vmis", trials=2)
    assert remote.trials == [
        pytest.approx(trial) for trial in nextclick.tune(path, "vmis", trials=2).trials
    ]


def test_a_bad_row_on_an_executor_gives_a_plain_message(spark):
    bad = spark.createDataFrame(
        [("s", "a", "2026-01-01"), ("s", "b", "soon")], "sid string, sku string, time string"
    )
    with pytest.raises(nextclick.InputError, match="row 1: 'soon' is not a time"):
        nextclick.spark.fit(spark, bad)


def test_the_command_line(path, tmp_path):
    need("java")
    done = run(
        "fit",
        path,
        "-o",
        "model",
        "--model",
        "cknn",
        "--spark",
        "local[2]",
        "--json",
        cwd=tmp_path,
        env=os.environ,
    )
    assert json.loads(done.stdout)["clicks"] == 20_000, done.stderr


def test_an_order_that_spark_read_counts_once(spark, tmp_path):
    line = {"session_id": "s", "item_id": "a", "time": 1_700_000_000, "event": "purchase"}
    pl.DataFrame([line | {"order_id": "#1001"}]).write_parquet(path := tmp_path / "orders.parquet")
    model = nextclick.spark.fit(spark, path, "cknn")
    model.learn_click("page", "a", 1_700_000_900, event="purchase", order_id=1001)
    assert model.stats.clicks == 1
