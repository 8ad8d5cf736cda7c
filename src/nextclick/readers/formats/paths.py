"""The files that a folder or a pattern stands for, and what their paths say."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from nextclick.errors import InputError

_NOT_DATA = re.compile(r"[._~].*|(readme|licen[cs]e)(\..*)?|.*\.(md|crc)", re.IGNORECASE)
# These keep the files of deleted rows, and only their own metadata tells which are current.
TABLE_FORMATS = {
    "_delta_log": "Delta Lake",
    ".hoodie": "Hudi",
    "metadata/*.metadata.json": "Iceberg",
}


def table_format_error(place: object, name: str) -> InputError:
    return InputError(
        f"{place} is a table in the {name} format, whose folder also holds the files of removed "
        f"rows. Read it with a {name} reader and pass the frame, or export it as Parquet"
    )


def _in_number_order(path: Path) -> list[str]:
    return [
        piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", str(path))
    ]


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    path = Path(source).expanduser()
    if path.exists() and not path.is_dir():
        return [path]
    if path.is_dir() and str(source):
        found = [
            file
            for file in path.rglob("*")
            if not any(map(_NOT_DATA.fullmatch, file.relative_to(path).parts))
        ]
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not (files := [file for file in found if file.is_file()]):
        cause = "holds no files" if path.is_dir() else "does not exist, and matches no file"
        raise InputError(f"{str(source)!r} {cause}")
    for folder in {folder for file in files for folder in file.absolute().parents}:
        for mark, name in TABLE_FORMATS.items():
            if any(folder.glob(mark)):
                raise table_format_error(folder, name)
    return sorted(files, key=_in_number_order)


def partition_values(file: Path, source: str | os.PathLike[str]) -> dict[str, str | None]:
    """The columns that Hive and Spark write as folders below the source, such as event=cart."""
    given = Path(source).expanduser()
    if given.exists():
        file = file.relative_to(given)
    pairs = (folder.split("=", 1) for folder in file.parent.parts if "=" in folder[1:])
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }
