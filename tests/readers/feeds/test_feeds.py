import gzip
import json
import unicodedata

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from samples import log

import nextclick
from nextclick import InputError

L = log("a b", "a c", "a b")


def listed(items, session="a", **options):
    return sorted(nextclick.fit(L, "cknn", items=items).recommend([session], **options).items)


def column(text, name):
    return nextclick.read_items(text.encode())[name].to_list()


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("availability", "in stock", "out of stock"),
        ("availability", "preorder", "out_of_stock"),
        ("g:availability", "available for order", "discontinued"),
        ("Availability", "https://schema.org/InStock", "https://schema.org/SoldOut"),
        ("In stock?", "backorder", "0"),
        ("stock_status", "onbackorder", "outofstock"),
        ("Available", "WAHR", "FALSCH"),
        ("sold_out", "no", "yes"),
        ("stock", "12", "0"),
        ("Status", "active", "draft"),
        ("Published", "1", "'-1"),
        ("Verfügbarkeit", "auf Lager", "ausverkauft"),
    ],
)
def test_availability(name, yes, no):
    assert listed(f"id,{name}\na,\nb,{yes}\nc,{no}\n".encode()) == ["b"]
    model = nextclick.fit(L, "cknn")
    model.set_item("b", **{name: no})
    assert model.recommend(["a"]).items == ["c"]
    model.set_item("b", **{name: yes})
    assert model.recommend(["a"]).items == ["b", "c"]


def test_a_merge_changes_only_what_it_speaks_of():
    table = b"id,title,label,status,stock\na,A,x,active,1\nb,B,x,draft,0\nc,C,x,active,0\n"
    model = nextclick.fit(L, "cknn", items=table)
    model.set_items([{"id": "b", "stock": 5}, {"id": "c", "status": "active", "label": "y"}])
    assert model.recommend(["a"]).items == []
    assert (model.item("b")["available"], model.item("c")["title"]) == (False, "C")
    assert nextclick.read_items(b"id,status\na,draft\nb,\n")["available"].to_list() == [False, True]
    model.set_item("b", status="active")
    assert model.recommend(["a"]).items == ["b"]


def test_a_quantity_yields_to_a_word():
    assert listed(b"id,availability,stock\na,,\nb,backorder,0\nc,out of stock,5\n") == ["b"]


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        ("9.50 USD;$9.50;1,299.00;USD 7", [9.5, 9.5, 1299, 7]),
        ("9,50 €;1.299,00 €;1.299;1 299,5 zł;12,-", [9.5, 1299, 1299, 1299.5, 12]),
        ("CHF 1'299.50;₹1,29,999.00;R$ 5.5;1\u202f000.25 kr", [1299.5, 129999, 5.5, 1000.25]),
        ("¥1,299;1,299円;980 JPY", [1299, 1299, 980]),
        ("1.250 KWD;0.5 KWD", [1.25, 0.5]),
        ("1.250;0.001;N/A;free;-5.00", [1.25, 0.001, None, 0, -5]),
    ],
)
def test_prices(written, numbers):
    rows = "".join(f"{at}\t{price}\n" for at, price in enumerate(written.split(";")))
    assert column("id\tprice\n" + rows, "price") == numbers


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,price\na,1\nb,call us\n", r"line 3: in the column 'price', 'call us' is not a price"),
        ("id,price\na,10-20\n", "'10-20' is not a price"),
        ("id,price\na,2 for 5\n", "is not a price"),
        ("id,price\na,1.2.3\n", "is not a price"),
        ("id,price\na,5 kg\n", "is not a price"),
        ("id,price\na,1.299\n", "could be 1299 or 1.2990"),
        ("id,availability\na,soon\n", "line 2: in the column 'availability', 'soon' does not say"),
        (
            "id,colour\na,red\nb,red\na,blue\n",
            "differing rows for the item 'a', at .* 2 and line 4",
        ),
        ("id,colour\na,red\n,blue\n", "line 3: 'blue' has no item"),
        ("id,size,size\na,1,2\n", "more than one column 'size'"),
        ("colour,size\nred,1\n", "Rename the one with the ids to item_id"),
        ('[{"id": "a"}, {"price": 1}]', "item 2: .* has no item"),
        ('[{"id": "a"}, 7]', "item 2: an item is an object"),
        ('[{"id": "a", "price": {"net": 1}}]', "item 1: price must be text"),
        ('[{"id": "a", "title": "\\ud800"}]', "half of a character"),
        ('{"items": [{"id": "a"}, {"id": "b"', "item 2 is not valid JSON, or is cut short"),
        ('{"items": [{"id": "a"}', "cut short"),
        ('{"items": [{"id": "a"}], "replace": true}', "nothing after it"),
        ('[{"id": ' + "[" * 50_000, "nested too deeply"),
        ("<rss><channel><item><id>a</id></item>", "not well-formed XML"),
        ("", "is empty"),
    ],
    ids=range(21),
)
def test_what_cannot_be_read_is_named(table, cause):
    with pytest.raises(InputError, match=cause):
        nextclick.read_items(table.encode())


def test_bad_rows_can_be_skipped(caplog):
    table = nextclick.read_items(b"id,price\na,1\nb,?\n,3\nc,2\n", skip_bad_rows=True)
    assert table.rows() == [("a", 1), ("c", 2)]
    assert "2 bad row(s)" in caplog.text


def test_a_row_of_totals_is_no_item(caplog):
    assert column("id,price\na,\uff11.50\nb,2\nTotal,3.50\n", "price") == [1.5, 2]
    assert "Passed over the last row" in caplog.text


def test_spaces_and_their_kinds_do_not_hide_a_value():
    items = [{"id": "b", "brand": " Acme\u00a0Co "}, {"id": "c", "brand": ["x ", " acme co"]}]
    assert listed(items, where={"brand": "Acme Co"}) == ["b", "c"]


def test_types_from_text():
    table = "id,weight,organic,zip,country,note,gtin\n"
    table += "a,1.5,yes,01234,NO,7,4006381333931\nb,2,no,99,NO,x,1\n"
    assert nextclick.read_items(table.encode()).row(0) == (
        ("a", 1.5, True, "01234", "NO", "7", "4006381333931")
    )


TAGS = [[], ["Action", "Comedy"], ["Drama"]]
ROWS = [{"id": item, "tags": tags} for item, tags in zip("abc", TAGS, strict=True)]
FEED = """<?xml version="1.0" encoding="ISO-8859-1"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0"><id>feed</id>
<entry><id>tag:1</id><g:id>b</g:id><title><![CDATA[Café & co]]></title><link href="/b"/>
<g:tags>Action</g:tags><g:tags>Comedy</g:tags><g:shipping><g:price>4 EUR</g:price></g:shipping>
</entry><entry><g:id>c</g:id><g:tags>Drama</g:tags></entry></feed>""".encode("latin-1")


@pytest.mark.parametrize(
    "items",
    [
        b"id,tags\nb,Action|Comedy\nc,Drama\n",
        b'id,Tags\nb,"Action, Comedy"\nc,Drama\n',
        b"id,tags\nb,\"['Action', 'Comedy']\"\nc,['Drama']\n",
        b"item_id:token\ttags:token_seq\nb\tAction Comedy\nc\tDrama\n",
        b"id,tags\nb,Films > COMEDY > Silent\nc,Films > Drama\n",
        json.dumps(ROWS, indent=2).encode(),
        gzip.compress(json.dumps({"items": ROWS}).encode()),
        "\n".join(map(json.dumps, ROWS)).encode(),
        FEED,
        ROWS,
        pl.DataFrame(ROWS),
        pd.DataFrame(ROWS),
        pl.DataFrame(ROWS).to_pandas(),
    ],
    ids=range(13),
)
def test_one_value_of_a_list_is_found(items):
    assert listed(items, where={"tags": "Comedy"}) == ["b"]
    assert listed(items, where={"tags": {"not": "Comedy"}}) == ["c"]


def test_a_feed_in_xml():
    assert nextclick.read_items(FEED).row(0) == ("b", "Café & co", "/b", ["Action", "Comedy"])


def test_json_longer_than_one_piece():
    rows = [{"id": number, "title": "é" * (number % 97 + 1)} for number in range(3000)]
    table = nextclick.read_items(json.dumps(rows, ensure_ascii=False).encode())
    assert table.rename({"item_id": "id"}).to_dicts() == rows


def test_movielens():
    rows = nextclick.read_items(b"1::Tide, Again (1995)::Comedy|Drama\n2::Moor::Drama\n").rows()
    assert rows == [("1", "Tide, Again (1995)", ["Comedy", "Drama"]), ("2", "Moor", ["Drama"])]


SHOPIFY = """Handle,Title,Vendor,Tags,Published,Option1 Value,Variant SKU,\
Variant Inventory Tracker,\
Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src,Status
{0},Shirt,V,"linen, summer",TRUE,S,{3},shopify,0,deny,10.00,front.jpg,active
{0},,,,,M,{4},shopify,3,deny,12.00,back.jpg,
{0},,,,,,,,,,,side.jpg,
{1},Cap,V,,TRUE,Default Title,{5},shopify,0,continue,5.00,,active
{2},Belt,V,,TRUE,Default Title,,,0,deny,7.00,,draft
"""
NEWER_NAMES = "URL handle,Title,Vendor,Tags,Published on online store,Option1 value,SKU,\
Inventory tracker,Inventory quantity,Continue selling when out of stock,Price,\
Product image URL,Status"


@pytest.mark.parametrize("header", [SHOPIFY.splitlines()[0], NEWER_NAMES])
def test_shopify_by_handle_or_by_sku(header):
    export = header + SHOPIFY[SHOPIFY.index("\n") :]
    model = nextclick.fit(L, "cknn", items=export.format(*"bacxyz").encode())
    assert model.recommend(["a"], where={"tags": "summer", "price": 12}).items == ["b"]
    assert [model.item(item)["available"] for item in "abc"] == [True, True, False]
    assert model.item("b")["link"] == "/products/b"

    model = nextclick.fit(L, "cknn", items=export.format(*"xyzcba").encode())
    assert [model.item(item)["available"] for item in "abc"] == [True, True, False]
    (fields,) = model._writer.catalogue.fields(["b"], ["title", "price", "image", "variant"])
    assert fields == {"title": "Shirt", "price": 12, "image": "front.jpg", "variant": "x"}


def test_woocommerce():
    export = b"""ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Stock,Sale price,\
Regular price,Categories,Images,Parent
1,variable,a,Hoodie,1,visible,1,,,,"Clothes > Tops, Gifts\\, small","a.jpg, b.jpg",
2,variation,b,Hoodie - Red,1,visible,backorder,0,"39,90","45,00",,,a
3,variation,c,Hoodie - Blue,1,visible,0,0,,"46,00",,,id:1
4,variable,d,Cap,'-1,visible,1,,,,Hats,,
5,variation,e,Cap - Red,1,visible,1,,,9,,,d
6,simple,f,Sample,1,hidden,1,,,1,,,
"""
    model = nextclick.fit(L, "cknn", items=export)
    assert model.item_report.id_column == "SKU"
    assert [item for item in "abcdef" if model.item(item)["available"]] == ["a", "b"]
    assert [model.item(item)["item_group_id"] for item in "abcdef"] == list("111446")
    assert model.item("a")["Regular price"] == 45
    red = model.item("b")
    assert red["Categories"] == ("Clothes > Tops", "Gifts, small")
    assert (red["Sale price"], red["Images"]) == (39.9, "a.jpg")


@pytest.mark.parametrize(
    "table",
    [
        b"ID,SKU\na,x\nb,y\nc,z\n",
        b"ID,SKU\nx,a\ny,b\nz,c\n",
        b"Handle,Title\na,A\nb,B\nc,C\n",
        b"Ref,Colour\na,red\nb,red\nc,red\n",
        b"id,item_group_id,availability\n1,a,\n2,b,out of stock\n3,b,in stock\n4,c,\n",
    ],
)
def test_the_column_that_matches_the_log_is_joined(table):
    assert listed(table) == ["b", "c"]


def test_a_sync_of_new_variants_keeps_to_the_same_column():
    model = nextclick.fit(L, "cknn", items=b"id,item_group_id\na,a\nb,b\nc,c\n")
    assert model.set_items(b"id,item_group_id\nd,a\n").added == 1


def test_a_table_that_matches_little_is_refused_unless_open():
    table = b"id,title\nx,X\ny,Y\n"
    with pytest.raises(InputError, match=r"only 0% .* 'a', 'b', 'c'; .* 'id' has 'x', 'y'"):
        listed(table)
    model = nextclick.fit(L, "cknn", items=table, open_catalogue=True)
    assert model.recommend(["a"]).items == ["b", "c", "x", "y"]


def test_the_report():
    report = nextclick.inspect_items(b"id,Name,Price,In stock\na,A,$1,1\nb,B,$2,0\n", L)
    assert report.coverage == nextclick.Coverage(5 / 6, 2 / 3, ["c"])
    assert (report.unavailable, report.roles) == (1, {"title": "title", "price": "Price"})
    assert "83.3% of the log's events" in str(report)


def test_json_as_python_writes_it():
    rows = [{"id": 2**64 - 1, "price": float("nan")}, {"id": 1, "price": 2.5}]
    table = nextclick.read_items(json.dumps(rows).encode())
    assert table["item_id"].cast(str).to_list() == [str(2**64 - 1), "1"]
    assert table["price"].to_list() == [None, 2.5]


def test_json_with_half_of_a_character_is_refused():
    with pytest.raises(InputError, match="item 1"):
        nextclick.read_items(json.dumps([{"id": "a\ud800b"}]).encode())


def test_accents_that_are_written_apart_mean_the_same():
    feed = "id,title,stock,colour,bio\na,Thé,épuisé,crème,sí\nb,Café,3,crème,não\nc,Pot,1,red,sí\n"
    model = nextclick.fit(items=unicodedata.normalize("NFD", feed).encode(), model="content")
    assert model.recommend([]).items == ["b", "c"]
    assert model.recommend([], where={"colour": "Crème", "bio": False}).items == ["b"]


@pytest.mark.parametrize("start", [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff\xe0", b"%PDF-1.7\n"])
def test_a_picture_is_named_as_one(start):
    with pytest.raises(nextclick.InputError, match="is a picture or a PDF"):
        nextclick.read_items(start + bytes(100))


def test_the_sheet_of_an_item_table_beside_a_log(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "shop.xlsx") as book:
        pl.DataFrame({"session_id": 1, "item_id": ["a", "b"]}).write_excel(book, "Visits")
        for sheet, price in (("Last year", 1), ("This year", 2)):
            pl.DataFrame({"id": ["a", "b"], "price": price}).write_excel(book, sheet)
    with pytest.raises(nextclick.InputError, match="choose one with --item-sheet"):
        nextclick.fit(path, "cknn", items=path, sheet="Visits")
    model = nextclick.fit(path, "cknn", items=path, sheet="Visits", item_sheet="This year")
    assert model.item("a") == {"price": 2}
