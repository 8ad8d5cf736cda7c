"""PrestaShop's products, in the columns of its import and of its product list's export."""

import polars as pl

from nextclick.readers.feeds.layouts.layout import (
    Layout,
    Rule,
    cell,
    first_of_list,
    number,
    reduced,
)

_PRICE = "pricetaxexcluded|pricetaxexcl|pricetaxincluded|pricetaxincl"
_WHEN_SOLD_OUT = "actionwhenoutofstock|outofstockaction|outofstock"  # 1 allows orders
_DATES = "discountfrom", "discountto", "productcreationdate"

_price, _amount, _percent = map(number, [_PRICE, "discountamount", "discountpercent"])
_discount = pl.when(_amount > 0).then(_amount).otherwise(_price * _percent / 100)
_is_in_stock = (number("quantity") > 0).fill_null(True) | (cell(_WHEN_SOLD_OUT) == "1")

PRESTASHOP = Layout(
    "PrestaShop",
    local_times="discount(from|to).*",
    marks=["productid|id|reference", _PRICE],
    rules=[
        Rule("discountamount|discountpercent", reduced(_price, _discount), "sale_price"),
        *(Rule(name, cell(name).str.replace("^0000-00-00.*", "")) for name in _DATES),
        Rule("quantity", _is_in_stock, "In stock"),
        Rule("status", cell("status").replace({"0": "disabled", "1": "enabled"})),
        Rule("imageurls", first_of_list("imageurls")),
    ],
    # Its expiration date is that of a download, and its unit price is by the kilo or the litre.
    unused=f"{_WHEN_SOLD_OUT}|expirationdate|unitprice|deleteexistingimages",
    repeats=True,  # once for each shop
)
