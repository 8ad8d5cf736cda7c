"""Whether an item can be bought, from the columns and words in which shops say so."""

import re
from collections.abc import Collection
from functools import lru_cache

from nextclick.catalogue.roles import is_prose, plain
from nextclick.catalogue.values import BOOLEANS, Value, as_text, as_word, shortened
from nextclick.errors import InputError

_STOCK = re.compile(
    "(is)?(available|instock)|availableforsale|(product|item|stock)?availability(status)?"
    "|(stock|inventory)status|verfügbar(keit)?|vorrätig|lieferbar|disponibilit[éeà]|enstock"
    "|disponib(le|ilidad|ilidade)|eninventario|beschikbaarheid|opvoorraad"
)
_NO_STOCK = re.compile("(is)?(outofstock|soldout|unavailable|discontinued)")
_QUANTITY = re.compile(
    "(stock|inventory)(quantity|qty|level|count)?|(quantity|qty)(instock|available|onhand)?"
    "|quantitytosellonfacebook|(lager)?bestand"
)
_SHOWN = re.compile(
    "(is)?(published|active|enabled|visible)|publishedononlinestore|veröffentlicht|productonline"
    "|availablefororder"
)
_STATUS = re.compile("(post|product)?status|visibility(incatalog)?")

_CAN_BE_BOUGHT = re.compile(
    "instock|available(fororder|now)?|(on)?(pre|back)order(ed)?|presale|limited(availability|stock)?"
    "|lowstock|onlineonly|madetoorder|auflager|(sofort)?lieferbar|verfügbar|vorrätig|enstock"
    "|disponib(i)?le|opvoorraad|emestoque|précommande|vorbestell(ung|bar)"
)
_CANNOT = re.compile(
    "outofstock|oos|soldout|(not|un|nolonger)available(fororder)?|(no|notin)stock|discontinued"
    "|(temporarily|currently)(outofstock|unavailable)|instoreonly|reserved|markassold|sold|pending"
    "|ausverkauft|vergriffen|nicht(auflager|lieferbar|verfügbar|vorrätig)|(en)?rupture(destock)?"
    "|épuisé|(in|no|non)disponib(i)?le|agotado|sinstock|esaurito|esgotado|uitverkocht"
    "|nietopvoorraad"
)
_WITHDRAWN = re.compile(
    "draft|archived|unlisted|hidden|staging|private|trash|deleted|disabled|inactive|unpublished"
    "|notvisibleindividually|whitelistonly|search"  # the last: shown in search results only
)
# Words that withdraw an item only in one column: pending review in WooCommerce, disabled in
# Magento, and shown nowhere in PrestaShop.
_WITHDRAWN_IN = {"published": "2", "productonline": "2", "visibility": "none"}
_LIVE = re.compile("active|publish(ed)?|visible|catalog(search)?|both|enabled|live")


def tells_availability(name: str) -> bool:
    return tells_status(name) or bool(stock_columns([name]))


def describes(name: str) -> bool:
    """Whether an attribute says what kind of thing an item is, and so makes items alike."""
    return name == "title" or not (is_prose(name) or tells_availability(name))


def is_quantity(name: str) -> bool:
    return bool(_QUANTITY.fullmatch(plain(name)))


def stock_columns(names: Collection[str]) -> list[str]:
    """Those that set `available`. A quantity yields to a word, as a shop may take back orders."""
    stated = any(_STOCK.fullmatch(plain(name)) for name in names)
    kinds = (_STOCK, _NO_STOCK) if stated else (_NO_STOCK, _QUANTITY)
    return [name for name in names if any(kind.fullmatch(plain(name)) for kind in kinds)]


@lru_cache(4096)
def tells_status(name: str) -> bool:
    """Whether it can withdraw an item whatever its stock, as a draft is."""
    return bool(_SHOWN.fullmatch(plain(name)) or _STATUS.fullmatch(plain(name)))


def is_available(name: str, value: Value) -> bool | None:
    """What a value of a column of stock or status says, or None if it says nothing."""
    column = plain(name)
    text = "" if value is None or isinstance(value, tuple) else as_word(as_text(value)).strip(" '")
    word = re.sub(r"^https?://schema\.org/|[\W_]", "", text)
    is_code = _WITHDRAWN_IN.get(column) == text.removesuffix(".0")
    if _CANNOT.fullmatch(word) or _WITHDRAWN.fullmatch(word) or is_code:
        return False
    if _CAN_BE_BOUGHT.fullmatch(word) or _LIVE.fullmatch(word):
        return True
    if _STATUS.fullmatch(column):  # its numbers are codes of unknown meaning
        return None
    is_number = re.fullmatch(r"-?\d+([.,]\d+)?", text)
    flag = float(text.replace(",", ".")) > 0 if is_number else BOOLEANS.get(word)
    if _NO_STOCK.fullmatch(column):
        return None if flag is None else not flag
    if flag is None and value not in (None, "") and _STOCK.fullmatch(column):
        raise InputError(
            f"{shortened(value)} does not say whether the item is available; write true or false, "
            "or in stock, out of stock, preorder or backorder"
        )
    return flag
