"""The library's verbs, for a SparkSession and a DataFrame or a Parquet path."""

import os
from collections.abc import Iterator
from typing import Any, TypeAlias, Unpack

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from nextclick.catalogue.named_columns import Columns
from nextclick.data.events import Events
from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.errors import InputError
from nextclick.evaluation.measure import Models, labelled, measure
from nextclick.evaluation.protocol import EvaluateKeywords
from nextclick.evaluation.results import Evaluation
from nextclick.evaluation.splits import Setup, split_settings
from nextclick.evaluation.tuning import Metric, SettingsSearch, Tuning, search_on
from nextclick.models.base import Model
from nextclick.models.spec import parse_spec
from nextclick.readers.logs.read import options_from
from nextclick.readers.options import ItemSource, ReadKeywords
from nextclick.recommender.export import list_frames, split_keywords
from nextclick.recommender.recommender import ExportKeywords, Recommender, read_catalogue
from nextclick.runtime.statements import table_time
from nextclick.runtime.writer import Writer
from nextclick.spark.batches import events_in, to_batches, whole_partition
from nextclick.spark.fold import SparkFold, check_protocol
from nextclick.spark.pruning import Pruning
from nextclick.spark.reading import read_table
from nextclick.spark.session import plain_errors
from nextclick.spark.shipping import ship, shipped

Log: TypeAlias = DataFrame | str | os.PathLike[str]


def fit(
    spark: SparkSession,
    clicks: Log,
    model: str | Model | None = None,
    *,
    items: ItemSource | None = None,
    open_catalogue: bool = False,
    columns: Columns = None,
    keep: int | None = None,
    keep_history: int | None = None,
    max_session_clicks: int = MAX_SESSION_CLICKS,
    **reading: Unpack[ReadKeywords],
) -> Recommender:
    """Fit an ordinary model, from only those sessions that its queries can reach.

    Args:
        spark: The session to run in.
        clicks: A Spark DataFrame, or the path of a Parquet log.
        model: A spec or a config, as for `nextclick.fit`.
        items: An item table, which the driver reads.
        open_catalogue: Also list the items that the table lacks.
        columns: The table's column for a role, as for `nextclick.fit`.
        keep: How many of each item's latest sessions to keep. Default: all that the model reads.
        keep_history: About how many more events to keep for visitors' histories, the latest first.
            Default: 100 million if the model reads histories.
        max_session_clicks: A longer session is taken for a robot and set aside.
        **reading: Fields of `ReadOptions`.
    """
    config, dated = parse_spec(model), None if items is None else table_time(items)
    pruning = Pruning.of([config], keep, keep_history)
    with plain_errors(spark):
        table = read_table(spark, clicks, options_from(**reading))
        events, aside = pruning.apply(table.without_robots(max_session_clicks)[0])
    catalogue = read_catalogue(items, reading, events, open_catalogue, columns)
    writer = Writer.fit(
        events, config, catalogue, max_session_clicks, aside=aside, table_time=dated
    )
    return Recommender(writer)


def recommend(
    spark: SparkSession,
    fitted: Recommender,
    sessions: Log,
    n: int = 20,
    **options: Unpack[ExportKeywords],
) -> DataFrame:
    """A DataFrame of session_id, rank, item_id, score and any `fields`, for each session of a log.

    Args:
        spark: The session to run in.
        fitted: A fitted model, which is sent to every executor.
        sessions: A Spark DataFrame, or the path of a Parquet log.
        n: The length of each list.
        **options: Fields of `ListOptions` for the lists, and of `ReadOptions` for the log.
    """
    lists, reading = split_keywords(n, options)
    lists.fields = lists.fields or []  # titles only on request
    with plain_errors(spark):
        name = ship(spark, fitted.save)
        # With no sessions this refuses bad options here, and tells the columns' types.
        (empty,) = list_frames(shipped(name, lists.model), lists, Events.of([]), 1)
        table = read_table(spark, sessions, options_from(**reading))
    timed = table.timed

    def work(batches: Iterator[Any]) -> Iterator[Any]:
        if (rows := whole_partition(batches)) is not None:
            events = events_in(rows.sort("row"), timed)
            for part in list_frames(shipped(name, lists.model), lists, events, 1):
                yield from to_batches(part)

    rest = from_arrow_schema(empty.drop("session_id").to_arrow().schema)
    schema = StructType([table.frame.schema["session_id"], *rest])
    found: DataFrame = table.frame.mapInArrow(work, schema)
    return found


def evaluate(
    spark: SparkSession,
    clicks: Log,
    models: Models = None,
    *,
    test: Log | None = None,
    items: ItemSource | None = None,
    keep: int | None = None,
    keep_history: int | None = None,
    **settings: Unpack[EvaluateKeywords],
) -> Evaluation:
    """As `nextclick.evaluate`, static, on one cut or a test log.

    Args:
        spark: The session to run in.
        clicks: A Spark DataFrame, or the path of a Parquet log.
        models: Specs or configs.
        test: The log to test on. Without it, `clicks` is cut in time.
        items: An item table, which the driver reads.
        keep: As for `fit`.
        keep_history: As for `fit`.
        **settings: Fields of `Protocol`, such as `goal` and `openings`, and of `ReadOptions`.
    """
    configs, (protocol, reading) = labelled(models), split_settings(settings)
    check_protocol(protocol)
    ours = [model for _, model in configs if isinstance(model, Model)]
    if len(ours) < len(configs):
        raise InputError("a model of your own is not available with Spark; run it on one machine")
    pruning, options = Pruning.of(ours, keep, keep_history), options_from(**reading)
    bound, overlap = protocol.max_session_clicks, 0
    with plain_errors(spark):
        train, robots = read_table(spark, clicks, options).without_robots(bound)
        if test is None:
            train, later, description = train.cut(protocol.test_days)
        else:
            later, more = read_table(spark, test, options).without_robots(bound)
            later, overlap = later.without_copies_of(train)
            robots, description = robots + more, "the given test log"
        fold = SparkFold(spark, (train, later, description), pruning, protocol, items, reading)
        return measure(Setup(protocol, [], robots, fold.catalogue, 1, overlap), configs, [fold])


def tune(
    spark: SparkSession,
    clicks: Log,
    model: str | Model | None = None,
    *,
    trials: int | None = None,
    seconds: float | None = None,
    metric: Metric = "ndcg",
    journal: str | os.PathLike[str] | None = None,
    items: ItemSource | None = None,
    keep: int | None = None,
    keep_history: int | None = None,
    **settings: Unpack[EvaluateKeywords],
) -> Tuning:
    """As `nextclick.tune`, whose arguments it takes, with `keep` and `keep_history` as for `fit`.

    Each trial's sessions are spread over the executors.
    """
    search = SettingsSearch(model, trials, seconds, metric, journal)
    protocol, reading = split_settings(settings)
    check_protocol(protocol)
    deepest = search.space.get("k_recent", (0, 0))[1]
    pruning = Pruning.of([search.start], keep, keep_history, deepest)
    with plain_errors(spark):
        table = read_table(spark, clicks, options_from(**reading))
        train = table.without_robots(protocol.max_session_clicks)[0].cut(protocol.test_days)[0]
        sides = train.cut(protocol.test_days)
        fold = SparkFold(spark, sides, pruning, protocol, items, reading)
        return search_on(fold, search, sides[2])
