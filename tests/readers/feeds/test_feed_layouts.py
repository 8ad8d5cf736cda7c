import io

import pandas as pd
import pytest
import xlsxwriter
from samples import log

import nextclick
from nextclick import InputError


def items(text, **options):
    rows = nextclick.read_items(text.encode(), **options).to_dicts()
    return {str(row["item_id"]): row for row in rows}


def available(text):
    return [item for item, row in items(text).items() if row["available"]]


MAGENTO = r"""sku,store_view_code,product_type,categories,name,product_online,visibility,price,special_price,special_price_to_date,url_key,base_image,created_at,additional_attributes,qty,is_in_stock,manage_stock,configurable_variations
lamp,de,simple,,Lampe,2,,,,,,,,,,,,
lamp,,simple,"Default Category,Default Category/Light/In\/out",Lamp,1,"Catalog, Search",40.000000,30.000000,6/23/16,lamp,/l/a/lamp.jpg,"6/23/16, 4:30 PM","color=Red,manufacturer=Lux, Ltd",0,0,0,
rug,,simple,,Rug,2,Catalog,9,,,rug,no_selection,,,3,1,1,
vase,,simple,,Vase,1,3,9,,,vase,,,,3,1,1,
bowl,,simple,,Bowl,1,Catalog,9,,,bowl,,,,0,0,1,
coat-s,,simple,,Coat S,1,Not Visible Individually,80,60,,coat-s,,,,3,1,1,
coat,,configurable,Shop/Clothes,Coat,1,Catalog,,,,coat,/c/o/coat.jpg,,,0,1,1,"sku=coat-s,size=S|sku=coat-m,size=M"
"""  # noqa: E501


def test_magento():
    assert available(MAGENTO) == ["lamp", "coat"]
    table = items(MAGENTO)
    lamp, coat, small = table["lamp"], table["coat"], table["coat-s"]
    assert (lamp["title"], lamp["categories"]) == ("Lamp", ["Light > In/out"])
    assert (lamp["link"], lamp["base_image"]) == (
        "/lamp.html",
        "/media/catalog/product/l/a/lamp.jpg",
    )
    assert (lamp["color"], lamp["manufacturer"]) == ("Red", "Lux, Ltd")
    assert (lamp["special_price_to_date"], lamp["created_at"]) == (
        "2016-06-23",
        "2016-06-23T16:30:00Z",
    )
    assert (small["item_group_id"], small["categories"]) == ("coat", ["Clothes"])
    assert (coat["item_group_id"], coat["price"], coat["special_price"]) == ("coat", 80, 60)
    assert table["rug"]["base_image"] is None


PRESTASHOP = """Product ID;Active (0/1);Name *;Categories (x,y,z...);Price tax excluded;\
Discount amount;Discount percent;Discount to (yyyy-mm-dd);Reference #;Quantity;Visibility;\
Unit price;Available for order (0 = No, 1 = Yes);Image URLs (x,y,z...);Out of stock;\
Expiration date (yyyy-mm-dd)
11;1;Lamp;Light,Home;40,00;;25;0000-00-00;a;2;both;7;1;https://x.test/1.jpg,https://x.test/2.jpg;0;2001-01-01
12;1;Rug;Home;9,50;2;;2001-01-01;b;0;catalog;;1;;1;
13;0;Vase;Home;9;;;;c;2;both;;1;;0;
14;1;Bowl;Home;9;;;;d;2;none;;1;;0;
15;1;Coat;Home;9;;;;e;2;both;;0;;0;
16;1;Hat;Home;9;;;;f;0;both;;1;;2;
"""


def test_prestashop():
    assert available(PRESTASHOP) == ["11", "12"]
    lamp = items(PRESTASHOP)["11"]
    assert (lamp["title"], lamp["Categories (x,y,z...)"]) == ("Lamp", ["Light", "Home"])
    assert lamp["Image URLs (x,y,z...)"] == "https://x.test/1.jpg"
    assert (lamp["Price tax excluded"], lamp["sale_price"]) == (40, 30)
    report = nextclick.inspect_items(PRESTASHOP.encode(), log("a b", "a c"))
    assert (report.layout, report.id_column) == ("PrestaShop", "Reference #")
    assert report.roles["price"] == "Price tax excluded"
    assert report.roles["sale_end"] == "Discount to (yyyy-mm-dd)"


def test_prestashops_product_list():
    export = "Product ID;Name;Price (tax excl.);Quantity;Status\n1;Lamp;4;2;1\n2;Rug;4;2;0\n"
    assert available(export) == ["1"]


def test_shopify_skus_that_are_guarded_or_shared():
    export = b"""Handle,Title,Option1 Value,Variant SKU,Variant Inventory Qty,Variant Price
lamp,Lamp,Red,'7001,0,10
lamp,,Blue,'7001,4,12
rug,Rug,Red,'7002,1,9
"""
    model = nextclick.fit(log("7001 7002", "7001 7002"), "cknn", items=export)
    assert model.item_report.id_column == "Variant SKU"
    assert model.recommend(["7002"], where={"price": 12}).items == ["7001"]


def test_shopify_with_its_stock_in_another_file(caplog):
    export = b"""Handle,Title,Variant SKU,Variant Inventory Tracker,Variant Price
a,Lamp,x,shopify,10
b,Rug,y,shopify,9
c,Hat,z,shopify,9
"""
    stock = b"""Handle,Title,Option1 Value,SKU,Location,Unavailable,Available
b,Rug,Red,y,North,0,not stocked
b,Rug,Red,y,South,1,2
c,Hat,Red,z,North,0,0
"""
    model = nextclick.fit(log("a b", "a c"), "cknn", items=export)
    assert "holds no stock" in caplog.text
    assert not model.item_report.availability
    model.set_items(stock)
    assert model.recommend(["a"]).items == ["b"]


def test_woocommerce_pending_review():
    export = "ID,Published,In stock?,Regular price,Parent\n1,2,1,,\n2,1,1,5,id:1\n3,1,1,5,\n"
    assert available(export) == ["3"]


def test_metas_listings():
    listing = "<listing><id>a</id><image><url>a.jpg</url></image><price>5 USD</price></listing>"
    feed = f"<listings><title>Shop</title>{listing}</listings>"
    assert items(feed) == {"a": {"item_id": "a", "image": "a.jpg", "price": 5}}


def test_metas_template():
    feed = """"# Required | The id, once","# Required | A title",# Optional | Shown,# Optional
id,title,visibility,image[0].url
a,Lamp,published,a.jpg
b,Rug,staging,b.jpg
"""
    assert available(feed) == ["a"]
    assert items(feed)["a"]["image_link"] == "a.jpg"


def test_google():
    feed = b"id,title,link,image_link,availability\na,Lamp,/a,a.jpg,in_stock\n"
    assert nextclick.inspect_items(feed).layout == "Google Merchant"


@pytest.mark.parametrize(
    "notes",
    [
        "Required,Required,Optional",
        "Product ID,Product name,Quantity",
        "Fill in one row for each product,,",
        '"The id.\nUse the SKU",The name,How many',
    ],
)
@pytest.mark.parametrize("header", ["id,title,stock", "sku,product_name,stock", "id,Titel,stock"])
def test_notes_above_the_header(notes, header):
    assert available(f"{notes}\n{header}\na,Lamp,1\nb,Rug,0\n") == ["a"]


@pytest.mark.parametrize("table", ["id,title,price\n", "<listings><title>x</title></listings>"])
def test_a_feed_without_items_is_refused(table):
    with pytest.raises(InputError, match="has no items"):
        items(table)


@pytest.mark.parametrize("written", ["1,200", "1.200"])
def test_a_count_with_thousands(written):
    table = items(f"id;stock\na;3\nb;{written}\n")
    assert [row["stock"] for row in table.values()] == [3, 1200]


@pytest.mark.parametrize("last", ["b,Ru", "b", 'b,"Rug, red"', 'b,"Rug, r'])
def test_a_feed_that_is_cut_off_in_a_row_is_refused(last):
    with pytest.raises(InputError, match=r"line 3: .*(cut short|quote is not closed)"):
        items(f"id,title,price\na,Lamp,5\n{last}")


@pytest.mark.parametrize("rows", ["a,Lamp,5\nb,Rug,", "a,Lamp\nb,Rug", 'a,Lamp,5\nb,"R\nug",4'])
def test_a_last_line_needs_no_line_end(rows):
    assert list(items(f"id,title,price\n{rows}")) == ["a", "b"]


def test_bigcommerce():
    export = """Item,ID,Name,Inventory Tracking,Current Stock,Internal Image URL (Export)
Product,1,Lamp,variant,0,
Variant,2,,,3,
Image,3,,,,a.jpg
Product,2,Rug,product,0,
Product,3,Hat,none,0,
"""
    assert available(export) == ["1", "3"]
    assert [row["image_link"] for row in items(export).values()] == ["a.jpg", None, None]


def test_wix():
    export = """handleId,fieldType,name,collection,sku,price,discountMode,discountValue,inventory
p1,Product,Lamp,Home;Light,,20,PERCENT,10,InStock
p1,Variant,,,x,,,,OutOfStock
p2,Product,Rug,,,9,AMOUNT,0,OutOfStock
"""
    assert available(export) == ["p1"]
    lamp, rug = items(export).values()
    assert (lamp["categories"], lamp["sale_price"]) == (["Home", "Light"], 18)
    assert rug["sale_price"] is None


def test_squarespace():
    export = """Product ID [Non Editable],Variant ID [Non Editable],Product Page,Product URL,Title,\
Price,Sale Price,On Sale,Stock
p1,v1,shop,lamp,Lamp,20,15,Yes,0
,v2,,,,22,15,No,Unlimited
p2,v3,shop,rug,Rug,9,5,Yes,0
"""
    assert available(export) == ["p1"]
    lamp = items(export)["p1"]
    assert (lamp["title"], lamp["Price"], lamp["Sale Price"]) == ("Lamp", 22, None)
    assert lamp["Product URL"] == "/shop/p/lamp"


def test_bigcommerces_older_export():
    export = """Item Type,Product ID,Product Code/SKU,Product Visible?,Product Availability,\
Track Inventory,Current Stock Level
Product,,a,Y,Ships in a day,none,0
  SKU,,a-red,,,,4
Product,,b,N,,none,0
Product,,c,Y,,by product,0
"""
    assert list(items(export)) == ["a", "b", "c"]
    assert available(export) == ["a"]


@pytest.mark.parametrize(("export", "separator"), [(MAGENTO, ","), (PRESTASHOP, ";")], ids=range(2))
def test_an_export_that_pandas_saved_again(export, separator):
    table = pd.read_csv(io.StringIO(export), sep=separator)
    assert available(table.to_csv(index=False)) == available(export)


def test_codes_that_became_decimals():
    assert available("sku,product_online,visibility\na,2.0,4.0\nb,1.0,1.0\nc,1.0,4.0\n") == ["c"]


def test_a_hint_in_wide_brackets():
    assert available("id,Active\uff080/1\uff09\na,0\nb,1\n") == ["b"]


def test_a_workbooks_sheet_can_be_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "feed.xlsx") as book:
        for name, item in (("Old", "a"), ("New", "b")):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["id", "title", "price"])
            sheet.write_row(1, 0, [item, "Lamp", 5])
    with pytest.raises(InputError, match="--sheet"):
        nextclick.fit(items=path, model="cknn")
    assert nextclick.fit(items=path, model="cknn", sheet="New").item("b")["title"] == "Lamp"
