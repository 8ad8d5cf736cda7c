"""Each interface gives advice in its own terms."""

import pytest

import nextclick
from nextclick.cli import main
from nextclick.errors import InputError
from nextclick.wording import for_http, using_flags, worded


@pytest.fixture(autouse=True)
def messages_as_written():
    with using_flags(False):
        yield


@pytest.mark.parametrize(
    ("written", "library", "http"),
    [
        ("give --skip-bad-rows", "give skip_bad_rows=True", "give ?skip_bad_rows=true"),
        ("give --dates day-first.", 'give dates="day-first".', "give ?dates=day-first."),
        ("with --sheet so", "with sheet= so", "with ?sheet=... so"),
        ("as --column id=SKU", 'as columns={"id": "SKU"}', "as ?column=id:SKU"),
        ("set --max-disk-mb", "set --max-disk-mb", "set NEXTCLICK_MAX_DISK_MB"),
        ("the log's 'a --sheet'", "the log's 'a --sheet'", "the log's 'a --sheet'"),
    ],
)
def test_spelling(written, library, http):
    assert worded(written) == library
    assert for_http(written, ["skip_bad_rows", "dates", "sheet", "column"], ["max_disk_mb"]) == http


def test_one_error_in_the_library_and_on_the_command_line(tmp_path, capsys):
    path = tmp_path / "items.csv"
    path.write_text("id,price\na,1\nb,cheap\n")
    with pytest.raises(InputError, match=r"with skip_bad_rows=True$"):
        nextclick.read_items(path)
    assert nextclick.read_items(path, skip_bad_rows=True)["item_id"].to_list() == ["a"]
    assert main(["inspect", "--items", str(path)]) == 2
    assert "with --skip-bad-rows" in capsys.readouterr().err
