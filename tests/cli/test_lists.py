import json
from dataclasses import fields

import msgspec
import polars as pl
import pytest

import nextclick
from nextclick.cli import main
from nextclick.cli.list_flags import ListFlags


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    shop = nextclick.simulate_shop(10_000, 200)
    path = tmp_path_factory.mktemp("model")
    nextclick.fit(shop.clicks, "cknn", items=shop.items).save(path)
    return path


@pytest.fixture
def cli(folder, capsys):
    def cli(command, line, status=0):
        assert main([command, str(folder), *line.split()]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in line else out

    return cli


def as_printed(found):
    given = json.loads(msgspec.json.encode(found))
    return {name: value for name, value in given.items() if value is not None}


FLAGS = (
    "--goal revenue --where category!=@current --where price<=90 --at-most brand=5 "
    "--boost 3:category=Audio --pin 9=4 --fields price --explain"
)
OPTIONS = {
    "goal": "revenue",
    "where": {"category": {"same": False}, "price": {"max": 90}},
    "at_most": {"brand": 5},
    "boost": [{"where": {"category": "Audio"}, "by": 3}],
    "pin": {9: 4},
    "fields": ["price"],
    "explain": True,
}


def test_there_is_a_flag_for_each_option():
    assert {field.name for field in fields(ListFlags)} == {*nextclick.ListOptions.__struct_fields__}


def test_the_commands_give_the_librarys_lists(cli, folder, tmp_path):
    model, session = nextclick.load(folder), [1, (2, "cart")]
    found = model.recommend(session, 8, cart=[3, 4], offset=2, **OPTIONS)
    assert len(found) == 8
    printed = cli("recommend", f"1 2:cart --cart 3 4 -n 8 --offset 2 {FLAGS} --json")
    assert printed == as_printed(found)

    given = [*map(str, range(1, 30)), "typo"]
    printed = cli("rank", f"1 2:cart --candidates {' '.join(given)} {FLAGS} --json")
    assert printed == as_printed(model.rank(session, given, **OPTIONS))

    cli("export", f"-o {tmp_path / 'lists.parquet'} -n 5 {FLAGS}")
    rows = pl.read_parquet(tmp_path / "lists.parquet").filter(for_item_id=1)
    assert rows["item_id"].to_list() == model.recommend([1], 5, **OPTIONS).items


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--at-most brand", "as in brand=2"),
        ("--pin 5=1 --pin 6=1", "both '5' and '6' in place 1"),
        ("--pin 5=1 --pin 5=2", "names '5' twice"),
        ("--boost brand=Acme", "as in 1.5:brand=Acme"),
        ("--boost 0:category=Audio", "above 0"),
        ('--boost {"by":2', "or JSON"),
    ],
)
def test_bad_flags_are_named(cli, line, cause):
    assert cause in cli("recommend", f"1 {line}", 2)


def test_an_export_for_visitors_takes_a_model(cli, folder, tmp_path):
    customers, lists = tmp_path / "customers.csv", tmp_path / "lists.parquet"
    customers.write_text("customer_id\n1\n2\n3\n")
    cli("export", f"--visitors {customers} -o {lists} -n 4 --model popular --goal purchase")
    best = nextclick.load(folder).recommend([], 4, visitor_id=2, model="popular", goal="purchase")
    rows = pl.read_parquet(lists).filter(pl.col("visitor_id").cast(pl.String) == "2")
    assert rows["item_id"].to_list() == best.items
