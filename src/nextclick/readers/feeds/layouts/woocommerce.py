"""WooCommerce's product export, where a variation names its parent by SKU or as `id:12`."""

import polars as pl

from nextclick.readers.feeds.layouts.layout import Layout, Rule, cell, first_of_list

_id, _sku, _parent, _published = map(cell, ["id", "sku", "parent", "published"])
_is_variation = _parent != ""
_own = pl.when(_id != "").then(_id).otherwise(_sku)
_is_named = (_sku != "") & _sku.is_first_distinct()
_parents = _parent.replace(_sku.filter(_is_named), _own.filter(_is_named)).str.strip_prefix("id:")
_parents_status = _published.filter(~_is_variation).first().over(cell("itemgroupid"))
_is_withdrawn = _parents_status.str.contains("(?i)^(0|'?-1|2|false)$")  # private, draft, pending

WOOCOMMERCE = Layout(
    "WooCommerce",
    marks=["instock|visibilityincatalog", "regularprice"],
    product=Rule("parent", pl.when(_is_variation).then(_parents).otherwise(_own)),
    is_variant=_is_variation,
    inherited="categories|tags|images|brands",
    prices=["regularprice", "saleprice", "datesalepricestarts", "datesalepriceends"],
    local_times="datesaleprice(starts|ends)",
    rules=[
        Rule("images", first_of_list("images")),
        Rule("published", pl.when(_is_variation & _is_withdrawn).then(_parents_status)),
    ],
)
