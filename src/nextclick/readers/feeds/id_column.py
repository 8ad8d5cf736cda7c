"""Which column of an item table holds the log's ids."""

import polars as pl

from nextclick.catalogue.coverage import KnownItems
from nextclick.catalogue.roles import ROLES, plain, with_role
from nextclick.errors import InputError
from nextclick.readers.column_names import named
from nextclick.readers.parts import listed

_HANDLES = "handle", "urlhandle", "handleid", "productidnoneditable"
_OTHER_KEYS = (
    "id handle urlhandle sku variantsku productcodesku variantid reference stockcode code slug "
    "gtin ean mpn"
)


def _named_keys(names: list[str], chosen: str | None) -> list[str]:
    """The columns that may hold ids, the likeliest first."""
    by_plain = {plain(name): name for name in reversed(names)}
    usual = [name for name in named("item", names) if plain(name) not in ROLES["title"]]
    if "id" in by_plain:  # beside "id", "product" and "url" are attributes
        usual = [name for name in usual if plain(name).endswith("id")]
    first = [by_plain.get(plain(chosen or "\0")), by_plain.get("itemid")]
    handles = map(by_plain.get, _HANDLES) if "id" not in by_plain else ()
    keys = [*first, *handles, *usual, *map(by_plain.get, _OTHER_KEYS.split())]
    return list(dict.fromkeys(filter(None, keys)))


def _matches(frame: pl.DataFrame, names: list[str], known: KnownItems) -> dict[str, int]:
    """How many of the known ids each of these columns holds."""
    ids = pl.Series(list(map(str, known.ids[:: len(known.ids) // 20_000 + 1]))).implode()
    texts = (frame[name].str.slice(1).str.strip_prefix("'") for name in names)
    return {text.name: text.filter(text.is_in(ids)).n_unique() for text in texts}


def choose_id_column(
    frame: pl.DataFrame, chosen: str | None, known: KnownItems | None, source: str
) -> str:
    """The column of ids: the likeliest by its name, unless another matches the log far better."""
    keys = _named_keys(frame.columns, chosen)
    keys = [name for name in keys if name == chosen or (frame[name] != "").any()] or keys
    if known is not None and len(known.ids):
        loose = ROLES["variant"] + ROLES["link"] + ROLES["title"]
        held = set(map(plain, known.attributes))
        free = [name for name in frame.columns if plain(name) not in held]
        others = [name for name in free if not keys or plain(name) in loose]
        keys = [name for name in keys if name in free] or keys
        tried = list(dict.fromkeys(keys + others))
        # The catalogue has this column as an attribute, so it was joined by another.
        is_doubtful = bool(keys) and keys[0] in known.attributes and keys[0] != chosen
        if is_doubtful or len(tried) > len(keys[:1]):
            matches = _matches(frame, tried, known)
            best = max(matches, key=matches.__getitem__)
            if matches[best] > (1.5 * matches[keys[0]] if keys else 0):
                return best
            if is_doubtful and not matches[best]:
                if group := with_role("variant", others):
                    return group
                if plain(keys[0]) not in ("id", "itemid"):
                    raise InputError(
                        f"{source} names its items by {keys[0]!r}, which is an attribute in the "
                        "catalogue, and matches none of its ids; add a column item_id"
                    )
    if not keys:
        raise InputError(
            f"{source} has no column of item ids that is known by name or matches the log; its "
            f"columns are {listed(frame.columns)}. Rename the one with the ids to item_id, or "
            "name it, as in --column id=NAME"
        )
    return keys[0]
