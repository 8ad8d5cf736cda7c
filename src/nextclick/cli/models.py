"""Commands that make and use a model."""

from dataclasses import asdict
from json import dumps
from typing import Annotated, Literal

from cyclopts import Parameter

import nextclick
from nextclick.cli.arguments import AS_FOUND, Bound, Fill, Folder, Json, Length, Log, Reading, Spec
from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.progress import notes
from nextclick.tables import text_table


def fit(
    log: Log,
    /,
    *,
    output: Annotated[str, Parameter(name=["--output", "-o"], help="The folder to save to.")],
    model: Spec = None,
    max_session_clicks: Bound = MAX_SESSION_CLICKS,
    json: Json = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Fit a model to a log, and save it."""
    fitted = nextclick.fit(log, model, max_session_clicks=max_session_clicks, options=reading)
    fitted.save(output)
    stats = fitted.stats
    if json:
        print(dumps({"model": str(fitted.config), "folder": output, **asdict(stats)}))
    else:
        print(
            f"Saved {fitted.config} to {output}: {stats.clicks:,} clicks, "
            f"{stats.sessions:,} sessions, {stats.items:,} items."
        )


def recommend(
    folder: Folder,
    /,
    *items: Annotated[str, Parameter(help="The session's clicks, oldest first.")],
    n: Length = 20,
    repeats: Literal["skip-last", "skip-seen", "allow"] = "skip-last",
    fill: Fill = True,
    exclude: list[str] | None = None,
    only: list[str] | None = None,
    session_id: str | None = None,
    json: Json = False,
) -> None:
    """List the items most likely to be opened next.

    Args:
        repeats: Which items of the session the list may hold.
        exclude: An item never to list. Repeat it for more.
        only: An item that may be listed. Repeat it for more.
        session_id: The session's id, if the model has learned it.
    """
    model = nextclick.load(folder)
    if unknown := [item for item in items if item not in model]:
        notes.warning("Passed over unknown items: %s", ", ".join(map(repr, unknown)))
    found = model.recommend(
        items, n, repeats=repeats, fill=fill, exclude=exclude, only=only, session_id=session_id
    )
    if json:
        print(dumps({"items": found.items, "scores": found.scores, "sources": found.sources}))
    else:
        scores = [f"{score:.4g}" for score in found.scores]
        rows = zip(found.items, scores, found.sources, strict=True)
        print(text_table([("Item", "Score", "Source"), *rows], "<><"))


def demo() -> None:
    """Try nextclick on a simulated shop."""
    print(nextclick.evaluate(nextclick.simulate_shop().clicks))
