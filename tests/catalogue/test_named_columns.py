"""Naming a role's column, and what a report says of roles."""

import json

import pytest
from samples import L

import nextclick
from nextclick.catalogue.change import CatalogueChange
from nextclick.cli import main
from nextclick.errors import InputError

FEED = b"Nr,Bezeichnung,Cost GBP,price,Da\na,Tasse,4.50 GBP,on request,ja\nb,Topf,9 GBP,ask,nein\n"
NAMED = {"id": "Nr", "title": "Bezeichnung", "price": "Cost GBP", "available": "Da"}


def card(model, item):
    return model._writer.catalogue.fields([item], ["title", "price", "available"])[0]


def test_named_columns_are_read_as_their_roles():
    table = nextclick.read_items(FEED, columns=NAMED)
    assert table.select("item_id", "title", "price", "available").rows() == [
        ("a", "Tasse", 4.5, True),
        ("b", "Topf", 9, False),
    ]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({"cost": "Da"}, "no role 'cost'"), ({"price": "Cots"}, "no column 'Cots'.*'Cost GBP'")],
)
def test_a_wrong_name_is_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        nextclick.read_items(FEED, columns=columns)


def test_the_report_names_missing_and_implausible_roles():
    report = nextclick.inspect_items(b"id,label,url,preis\na,yes,no,1\nb,no,yes,2\n")
    assert report.implausible["link"] == "url"
    assert report.roles["price"] == "preis"
    assert {"link", "image", "available"} <= set(report.missing_roles)
    assert "'url' is not taken for the link" in str(report)
    assert json.loads(json.dumps(report.to_dict()))["missing_roles"] == report.missing_roles
    numbered = [{"id": f"i{at}", "name": at} for at in range(30)]
    assert nextclick.inspect_items(numbered).implausible == {"title": "name"}


def test_the_choice_outlasts_saving_and_partial_syncs(tmp_path):
    nextclick.fit(L, "cknn", items=FEED, columns=NAMED, open_catalogue=True).save(tmp_path)
    model = nextclick.load(tmp_path)
    model.set_items(b"Nr,Da\nb,ja\n")
    model.set_items(b"Nr,Cost GBP\nb,7 GBP\nnew,1 GBP\n")
    assert card(model, "b") == {"title": "Topf", "price": 7, "available": True}


def test_a_refit_on_the_command_line_keeps_the_choice(tmp_path):
    feed, folder = tmp_path / "feed.csv", str(tmp_path / "model")
    fit = ["fit", "--items", str(feed), "--model", "cknn", "-o", folder]
    feed.write_bytes(FEED)
    assert main(fit + [f"--column={role}={name}" for role, name in NAMED.items()]) == 0
    feed.write_bytes(FEED.replace(b"4.50", b"5.50"))
    assert main(fit) == 0
    assert card(nextclick.load(folder), "a")["price"] == 5.5


def test_a_change_that_was_logged_without_named_columns_is_read():
    logged = CatalogueChange.of(["a"], [{"price": 1}]).to_bytes()
    older = logged.replace(b',"named_columns":{}', b"")
    assert older != logged
    assert list(CatalogueChange.from_bytes(older).columns) == ["price"]


@pytest.mark.parametrize(
    ("held", "merged", "updates"),
    [
        ("price", "Regular price", True),
        ("Preis", "Variant Price", True),
        ("brand", "Vendor", True),
        ("price", "Sale price", False),
        ("price", "price_usd", False),
        ("description", "Short description", False),
    ],
)
def test_a_merged_column_updates_the_attribute_with_its_role(held, merged, updates):
    model = nextclick.fit(L, "cknn", items=[{"id": "a", held: 9}], open_catalogue=True)
    model.set_items([{"id": "a", merged: 7}])
    expected = {held: 7} if updates else {held: 9, merged: 7}
    assert model._writer.catalogue.get("a") == expected
