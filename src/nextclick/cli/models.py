"""Commands that make and use a model."""

from collections.abc import Mapping
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from nextclick.cli.arguments import (
    AS_FOUND,
    IN_FOLDER,
    Bound,
    Column,
    Folder,
    Items,
    Json,
    Log,
    Reading,
    Spark,
    Spec,
    Stored,
    Threads,
    load,
    verb,
)
from nextclick.cli.list_flags import USUAL_LIST, Listing
from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.errors import InputError


def _remembered_columns(folder: str, store: Stored) -> Mapping[str, str]:
    """Those of the model that a fit replaces. Saving says so if the folder is a wrong one."""
    try:
        return load(folder, store).item_columns.remembered if Path(folder).is_dir() else {}
    except InputError:
        return {}


def fit(
    log: Log | None = None,
    /,
    *,
    output: Annotated[str, Parameter(name=["--output", "-o"], help="The folder to save to.")],
    model: Spec = None,
    items: Items = None,
    column: Column = None,
    open_catalogue: bool = False,
    replace: bool = False,
    force: bool = False,
    store: Stored = IN_FOLDER,
    threads: Threads = None,
    spark: Spark = None,
    max_session_clicks: Bound = MAX_SESSION_CLICKS,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Fit a model to a log, an item table or both, and save it. A served folder keeps its log.

    Args:
        open_catalogue: Also list items that the item table lacks.
        replace: Drop the logged events of the file's period that it lacks.
        force: Save it even if it is far smaller than the base, or matches little of the log.
    """
    from nextclick.catalogue.named_columns import NamedColumns, parse_columns

    if Path(output).is_file():
        raise InputError(f"{output} is a file; a model is saved to a folder")
    if spark and log is None:
        raise InputError("--spark needs a click log; an item table alone is fitted without it")
    remembered = _remembered_columns(output, store) if items else {}
    columns = NamedColumns(parse_columns(column or (), "="), remembered)
    with verb("fit", spark, threads) as run:
        fitted = run(
            log,
            model,
            items=items,
            columns=columns,
            open_catalogue=open_catalogue,
            max_session_clicks=max_session_clicks,
            options=reading,
        )
    refit = fitted.save(
        output, replace=replace, force=force, store=store.address, stream=store.stream
    )
    stats, table = fitted.stats, fitted.item_report
    if json:
        facts = {"model": str(fitted.config), "folder": output, **asdict(stats)}
        parts = {"catalogue": table and table.to_dict(), "refit": refit and asdict(refit)}
        print(dumps(facts | {name: part for name, part in parts.items() if part}))
        return
    held = f"{stats.clicks:,} clicks, {stats.sessions:,} sessions, {stats.items:,} items"
    saved = f"Saved {fitted.config} to {output}: {'an item table alone' if log is None else held}."
    print(*filter(None, [saved, refit, table]), sep="\n")


def export(
    folder: Folder,
    /,
    *,
    output: Annotated[str, Parameter(name=["--output", "-o"])],
    sessions: str | None = None,
    visitors: str | None = None,
    clicks: bool = False,
    impressions: bool = False,
    store: Stored = IN_FOLDER,
    threads: Threads = None,
    spark: Spark = None,
    json: Json = False,
    listing: Listing = USUAL_LIST,
    reading: Reading = AS_FOUND,
) -> None:
    """Write a list for every item or for given sessions or visitors, or what the service logged.

    Args:
        output: A .parquet, .csv or .jsonl file. With --spark, a new folder of Parquet files.
        sessions: A log, for whose sessions to write lists.
        visitors: A log, or a table of customers, for each of whom to write a list. If the table
            has several columns, --visitor names the one with their ids.
        clicks: Write the logged clicks, as a click log.
        impressions: Write a row for each list that a placement served, in the last 90 days.
    """
    rules: dict[str, Any] = listing.keywords() | {"options": reading}
    if (clicks and (sessions or spark)) or (spark and not sessions):
        raise InputError("--spark needs --sessions, and --clicks goes with neither")
    if visitors and (clicks or spark):
        raise InputError("--visitors goes with neither --clicks nor --spark")
    if impressions and (clicks or sessions or visitors or spark):
        raise InputError("--impressions goes with none of --clicks, --sessions and --visitors")
    if clicks or impressions:
        from nextclick.folder.audit_trail import logged_lists
        from nextclick.folder.export import logged_clicks
        from nextclick.recommender.export import write_frames

        logged = logged_clicks if clicks else logged_lists
        rows = write_frames(logged(Path(folder), store), output, quoted=True)
    elif spark:
        if Path(output).exists():
            raise InputError(f"{output} exists; Spark writes a new folder")
        with verb("recommend", spark, threads) as run:
            lists = run(load(folder, store), sessions, **rules)
            lists.write.parquet(output)
            rows = lists.sparkSession.read.parquet(output).count()
    else:
        model = load(folder, store)
        rows = model.export(output, sessions, visitors=visitors, threads=threads, **rules)
    print(dumps({"file": output, "rows": rows}) if json else f"Wrote {rows:,} rows to {output}.")
