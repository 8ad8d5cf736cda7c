"""Commands that look after a served folder."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from nextclick.cli.arguments import IN_FOLDER, Folder, Json, Stored

if TYPE_CHECKING:
    from nextclick.runtime.writer import Writer

File = Annotated[str, Parameter(help="The backup's file.")]


def _report(news: str, folder: str, writer: "Writer", as_json: bool) -> None:
    model, stats = str(writer.searcher.model), writer.index.stats
    facts = {"model": model, "folder": folder, **asdict(stats)}
    print(dumps(facts) if as_json else f"{news}: {model}, with {stats.clicks:,} clicks.")


def backup(folder: Folder, file: File, /, *, store: Stored = IN_FOLDER, json: Json = False) -> None:
    """Save a folder's model, log and results as one file. The service may be running."""
    from nextclick.folder.backup import backup

    backup(Path(folder), Path(file), store)
    size = Path(file).stat().st_size
    print(dumps({"file": file, "bytes": size}) if json else f"Wrote {size:,} bytes to {file}.")


def restore(
    file: File, folder: Folder, /, *, store: Stored = IN_FOLDER, json: Json = False
) -> None:
    """Check a backup, and make a folder hold what it does. The folder's erasures are kept."""
    from nextclick.folder.backup import restore

    _report(f"Restored {folder}", folder, restore(Path(file), Path(folder), store).writer, json)


def rollback(folder: Folder, /, *, store: Stored = IN_FOLDER, json: Json = False) -> None:
    """Go back to the base before the last refit, and keep all that was logged since."""
    from nextclick.folder.bases import rollback

    _report(f"Rolled {folder} back", folder, rollback(Path(folder), store), json)
