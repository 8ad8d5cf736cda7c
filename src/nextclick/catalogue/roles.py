"""What a column is for, by the names that feeds and shops' exports use."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# For each role, plain names from the surest down.
_ROLES = {
    "title": "title name itemname productname itemtitle producttitle posttitle label",
    "price": "price regularprice variantprice pricetaxexcluded pricetaxexcl pricetaxincluded "
    "pricetaxincl unitprice itemprice productprice priceusd priceeur "
    "pricegbp preis prix precio prezzo prijs preco preço pris cena regulärerpreis tarifrégulier "
    "precionormal saleprice",
    "link": "link url producturl productlink itemurl permalink canonicallink externalurl",
    "image": "imagelink image imageurl productimageurl imagesrc images variantimage "
    "variantimageurl baseimage imageurls image1 thumbnail picture photo",
    "variant": "itemgroupid variantgroup variantgroupid",
    "category": "category categories producttype productcategory itemcategory "
    "googleproductcategory fbproductcategory categorypath genres genre kategorie kategorien "
    "catégorie catégories categoría categorías categoria type",
    "brand": "brand brands brandname itembrand productbrand vendor manufacturer marke hersteller "
    "marque marca merk",
    "tags": "tags tag producttags keywords schlagwörter étiquettes etiquetas",
    "description": "description productdescription itemdescription bodyhtml shortdescription "
    "summary abstract excerpt overview body beschreibung descripción descrizione descrição",
    "published": "published publishedat publisheddate publishdate datepublished publicationdate "
    "pubdate firstpublishedat releasedate releasedat released launchdate postdate createdat "
    "datecreated createddate creationdate created dateadded addedat dateadd "
    "productcreationdate date",
    "expiration_date": "expirationdate",
    "sale_price": "saleprice specialprice",
    "sale_start": "salepriceeffectivedate datesalepricestarts dateonsalefrom salestart "
    "specialpricefromdate discountfrom",
    "sale_end": "salepriceeffectivedate datesalepriceends dateonsaleto saleend "
    "specialpricetodate discountto",
    "compare_at": "compareatprice variantcompareatprice",
}
ROLES = {role: names.split() for role, names in _ROLES.items()}
_STAND_INS = ("genres", "genre", "type")  # they do for a category, but are not one

_IDENTIFIER = re.compile(
    r"(^|[\W_])(id|sku|gtin|ean|upc|isbn|mpn|barcode|reference|zip|postcode|code|handle)$",
    re.IGNORECASE,
)
# A template's header may say how to fill the column in, as in `Active (0/1)`.
_HINT = r"\((0/1|0 ?= ?no.*|x,y,z.*|yyyy-mm-dd|required|optional)\)"


@lru_cache(4096)
def plain(name: str) -> str:
    """Lower-case letters and digits, without Google's prefix, a type, a currency or a hint."""
    name = unicodedata.normalize("NFKC", name)
    return re.sub(rf"^g:|:(token|float)(_seq)?$|\([^\w\s]\)|{_HINT}|[\W_]", "", name.lower())


def with_role(role: str, names: Iterable[str]) -> str | None:
    """The column that fits a role best."""
    names = list(names)
    if role in names:
        return role
    by_plain = {plain(name): name for name in reversed(names)}
    return next((by_plain[name] for name in ROLES.get(role, ()) if name in by_plain), None)


def means_the_same(name: str, column: str) -> bool:
    """Whether a value given under this name belongs in this column, such as `image_link`."""
    is_role = name not in ("title", "variant") and plain(column) in ROLES.get(name, ())
    return plain(name) == plain(column) or (is_role and plain(column) not in _STAND_INS)


def is_price(name: str) -> bool:
    return plain(name) in ROLES["price"] or plain(name).endswith("price")


def is_scheduled(name: str) -> bool:
    """Whether its dates change what is listed, or at what price."""
    return plain(name) in ROLES["expiration_date"] + ROLES["sale_start"] + ROLES["sale_end"]


def is_dated(name: str) -> bool:
    return is_scheduled(name) or plain(name) in ROLES["published"]


def is_identifier(name: str) -> bool:
    """Whether its digits are a name, and not an amount."""
    return bool(_IDENTIFIER.search(name)) or name.endswith("Id") or plain(name) in ROLES["variant"]


def is_prose(name: str) -> bool:
    """Whether it is free text or an address, which is never cut into a list."""
    named = ROLES["title"] + ROLES["link"] + ROLES["image"]
    pattern = "description|body|html|content|excerpt|summary|title|link|url|image"
    return plain(name) in named or bool(re.search(pattern, plain(name)))
