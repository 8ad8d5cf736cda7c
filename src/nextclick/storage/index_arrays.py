"""Which arrays of an index are saved, and the checks that make loaded ones safe for kernels."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from nextclick.data.event_types import PURCHASE
from nextclick.data.id_texts import IdTexts
from nextclick.data.ids import Id
from nextclick.data.text_arrays import Texts
from nextclick.errors import DamagedError
from nextclick.index.build import MAX_CLICKS, Sizes, add_pruned, allocate, derive_tables
from nextclick.index.clock import Clock
from nextclick.index.directory import LINK, NO_CLICK, Visitors, link_visitor
from nextclick.index.index import LONGEST_BOUND, Index
from nextclick.index.layout import LOW, NONE, SPAN, IndexArrays, item_of, type_of
from nextclick.index.popularity import DECAYED_COUNT, empty_popularity
from nextclick.jit import Array, i64, kernel
from nextclick.storage.mapping import with_room

_KINDS: dict[str, Any] = {
    "session_keys": np.int64,
    "session_lengths": np.uint16,
    "visits": np.uint32,
    "visit_clicks": np.uint32,
    "postings": np.int64,
    "time_lows": np.uint32,
    "spans": SPAN,
}
_OPTIONAL: dict[str, Any] = {"values": np.float64, "visitor_keys": np.int64, "visitor_links": LINK}


def json_array(value: object) -> Array:
    return np.frombuffer(msgspec.json.encode(value), np.uint8)


def _popularity_arrays(index: Index) -> dict[str, Array]:
    """One ranking is quick to work out again, but the blend's three would slow loading.

    So would one by sales, which takes a pass over the log.
    """
    half_lives, by_sales, decayed, _ = index.popularity
    if len(half_lives) < 3 and not by_sales.any():
        return {}
    return {
        "half_lives": half_lives,
        "by_sales": by_sales.astype(np.uint8),
        "standings": np.ascontiguousarray(decayed[:, : index.total("items")]),
    }


def _restore_popularity(index: Index, half_lives: Array, by_sales: Array, saved: Array) -> None:
    items = index.total("items")
    _require(
        (half_lives.dtype, half_lives.ndim, saved.dtype) == (np.dtype(np.int64), 1, DECAYED_COUNT)
        and saved.shape == (len(half_lives), items)
        and by_sales.shape == half_lives.shape
        and half_lives.min(initial=0) >= 0,
        "its rankings by popularity have the wrong shape",
    )
    rankings = list(zip(half_lives.tolist(), by_sales.tolist(), strict=True))
    popularity = empty_popularity(index.arrays, rankings)
    popularity.decayed[:, :items].view(np.int64)[:] = saved.view(np.int64)
    for heap, places in zip(popularity.heaps, saved["place"], strict=True):
        _require(items == 0 or 0 <= places.min() <= places.max() < items, "a ranking is wrong")
        heap[:items] = NONE
        heap[places] = np.arange(items)
        _require(heap[:items].max(initial=0) < NONE, "a ranking is wrong")
    index.popularity = popularity


def _id_arrays(ids: Sequence[Id]) -> dict[str, Array]:
    """JSON is the quickest way to a list of them, and many are never made into one."""
    if not isinstance(ids, IdTexts):
        return {"item_ids": json_array(ids)}
    data, starts = ids.texts.arrays
    return {"item_texts": data, "item_starts": starts, "item_integers": ids.integers.view(np.uint8)}


def _saved_ids(arrays: Mapping[str, Array]) -> Sequence[Id]:
    if "item_ids" in arrays:
        ids: list[Id] = _decoded(arrays, "item_ids", list[Id])
        return ids
    _require(arrays.keys() >= {"item_texts", "item_starts", "item_integers"}, "item_ids is missing")
    texts, integers = Texts(arrays["item_texts"], arrays["item_starts"]), arrays["item_integers"]
    _require(texts.is_sound() and integers.shape == (len(texts),), "its items' ids are wrong")
    return IdTexts(texts, np.array(integers, bool))


def arrays_of(index: Index) -> dict[str, Array]:
    """The arrays to save, for an index that has not changed since it was built or loaded."""
    held, sessions, clicks = index.arrays, index.total("sessions"), index.total("clicks")
    arrays = _id_arrays(index.vocabulary.ids[: index.total("items")]) | {
        "clock": json_array(index.clock),
        "session_keys": index.directory.keys[:sessions],
        "session_lengths": held.sessions["length"][:sessions].copy(),
        "visits": held.events[:clicks],
        "visit_clicks": held.click_numbers[:clicks],
        "postings": held.postings[: index.total("postings")],
        "time_lows": held.time_lows[:clicks],
        "spans": held.spans[: index.total("spans")],
    }
    if index.total("has_values"):
        arrays["values"] = held.values[:clicks]
    if links := index.total("links"):
        visitors = index.directory.visitors
        arrays |= {"visitor_keys": visitors.keys[:links], "visitor_links": visitors.links[:links]}
    if index.total("pruned_sessions"):
        aside = index.set_aside()
        arrays["unheld"] = np.append(aside.pruned_items, aside.pruned_sessions).astype(np.int64)
    return arrays | _popularity_arrays(index)


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise DamagedError(cause)


@kernel
def _in_range(index: IndexArrays, postings: int) -> bool:
    totals = index.totals[0]
    item = click = session = kind = -1
    for at in range(totals.clicks):
        item, kind = max(item, item_of(index.events[at])), max(kind, type_of(index.events[at]))
        click = max(click, i64(index.click_numbers[at]))
    for at in range(postings):
        click = max(click, index.postings[at] >> 32 & LOW)
        session = max(session, index.postings[at] & LOW)
    in_range = item < totals.items and click < totals.clicks and session < totals.sessions
    return bool(in_range and kind <= PURCHASE)


@kernel
def _link_all(index: IndexArrays, visitors: Visitors, count: int) -> bool:
    totals = index.totals[0]
    for number in range(count):
        link, key = visitors.links[number], visitors.keys[number]
        is_outside = link.click >= totals.clicks and link.click != NO_CLICK
        if link.session >= totals.sessions or is_outside or key == 0:
            return False
        link_visitor(index, visitors, key, i64(link.session), i64(link.click))
    return bool(totals.links == count)


def _decoded(arrays: Mapping[str, Array], name: str, kind: Any) -> Any:
    try:
        return msgspec.json.decode(arrays[name].tobytes(), type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedError(f"{name} cannot be read: {error}") from None


def index_from(saved: Mapping[str, Array], bound: int, catalogue_size: int) -> Index:
    """Checksums catch accidents. These checks also keep a folder made elsewhere within bounds."""
    arrays = {name: np.empty(0, kind) for name, kind in _OPTIONAL.items()} | dict(saved)
    for name, kind in (_KINDS | _OPTIONAL).items():
        fits = name in arrays and arrays[name].ndim == 1 and arrays[name].dtype == kind
        _require(fits, f"{name} is missing or has the wrong type")
    item_ids, lengths = _saved_ids(arrays), arrays["session_lengths"]
    sizes = Sizes(len(lengths), len(item_ids), int(lengths.sum()), len(arrays["visitor_keys"]))
    _require(
        len(arrays["session_keys"]) == sizes.sessions
        and {len(arrays[name]) for name in ("visits", "visit_clicks", "time_lows")}
        == {sizes.clicks}
        and len(arrays["values"]) in (0, sizes.clicks)
        and len(arrays["visitor_links"]) == sizes.links
        and max(len(arrays["spans"]), len(arrays["postings"])) <= sizes.clicks <= MAX_CLICKS,
        "its arrays disagree in length",
    )
    _require(lengths.max(initial=1) <= bound <= LONGEST_BOUND, "a session is longer than the bound")

    held, directory = allocate(
        sizes, bound, lambda name, kind, n: with_room(arrays[name], kind, n), catalogue_size
    )
    held.sessions["length"][: sizes.sessions] = lengths
    used = {"links": 0, "spans": len(arrays["spans"]), "has_values": len(arrays["values"]) > 0}
    for name, size in (sizes._asdict() | used).items():
        held.totals[name] = size
    _require(_in_range(held, len(arrays["postings"])), "it refers to clicks that it does not hold")
    derive_tables(held, directory)
    _require(held.totals[0]["pairs"] == len(arrays["postings"]), "postings and events disagree")
    _require(
        not sizes.links or _link_all(held, directory.visitors, sizes.links),
        "its visitors do not fit its sessions",
    )
    if (pruned := arrays.get("unheld")) is not None:
        fits = pruned.dtype == np.int64 and pruned.shape == (sizes.items + 1,) and pruned.min() >= 0
        _require(
            fits and pruned[:-1].max(initial=0) < 2**31, "its counts of older sessions are wrong"
        )
        add_pruned(held, int(pruned[-1]), pruned[:-1].astype(np.uint32))
    index = Index(held, directory, item_ids, _decoded(arrays, "clock", Clock))
    if arrays.keys() >= {"half_lives", "standings"}:
        half_lives = arrays["half_lives"]
        by_sales = arrays.get("by_sales", np.zeros(half_lives.shape, bool))
        _restore_popularity(index, half_lives, by_sales, arrays["standings"])
    return index
