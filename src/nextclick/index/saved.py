"""Which arrays of an index are saved, and the checks that make loaded ones safe for kernels."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from nextclick.compiled import Array, i64, kernel
from nextclick.index.boards import STANDING, empty_boards
from nextclick.index.build import MAX_CLICKS, Sizes, add_unheld, allocate, survey
from nextclick.index.folder import DamagedError, Manifest
from nextclick.index.ids import Id
from nextclick.index.index import LONGEST_BOUND, Index
from nextclick.index.layout import LOW, NONE, REPEAT, SPAN, Store
from nextclick.index.log import Unheld, unheld_in
from nextclick.index.mapping import map_with_room

_KINDS: dict[str, Any] = {
    "item_ids": np.uint8,
    "session_keys": np.int64,
    "session_lengths": np.uint16,
    "visits": np.uint32,
    "visit_clicks": np.uint32,
    "postings": np.int64,
    "time_lows": np.uint32,
    "spans": SPAN,
}


def _board_arrays(index: Index) -> dict[str, Array]:
    """One leaderboard is quick to work out again, but the blend's three would slow loading."""
    half_lives, standings, _ = index.boards
    if len(half_lives) < 3:
        return {}
    return {
        "half_lives": half_lives,
        "standings": np.ascontiguousarray(standings[:, : index.total("items")]),
    }


def _restore_boards(index: Index, half_lives: Array, saved: Array) -> None:
    items = index.total("items")
    _require(
        (half_lives.dtype, half_lives.ndim, saved.dtype) == (np.dtype(np.int64), 1, STANDING)
        and saved.shape == (len(half_lives), items)
        and half_lives.min(initial=0) >= 0,
        "its leaderboards have the wrong shape",
    )
    boards = empty_boards(index.store, half_lives.tolist())
    boards.standings[:, :items].view(np.int64)[:] = saved.view(np.int64)
    for heap, places in zip(boards.heaps, saved["place"], strict=True):
        _require(items == 0 or 0 <= places.min() <= places.max() < items, "a leaderboard is wrong")
        heap[:items] = NONE
        heap[places] = np.arange(items)
        _require(heap[:items].max(initial=0) < NONE, "a leaderboard is wrong")
    index.boards = boards


def arrays_of(index: Index) -> dict[str, Array]:
    """The arrays to save, for an index that has not changed since it was built or loaded."""
    store, sessions, clicks = index.store, index.total("sessions"), index.total("clicks")
    item_ids = msgspec.json.encode(index.vocabulary.ids[: index.total("items")])
    unheld = unheld_in(store)
    counted = (
        {"unheld": np.append(unheld.items, unheld.sessions).astype(np.int64)} if unheld else {}
    )
    return (
        counted
        | _board_arrays(index)
        | {
            "item_ids": np.frombuffer(item_ids, np.uint8),
            "session_keys": index.directory.keys[:sessions],
            "session_lengths": store.sessions["length"][:sessions].copy(),
            "visits": store.visits[:clicks],
            "visit_clicks": store.visit_clicks[:clicks],
            "postings": store.postings[: index.total("postings")],
            "time_lows": store.time_lows[:clicks],
            "spans": store.spans[: index.total("spans")],
        }
    )


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise DamagedError(cause)


@kernel
def _in_range(store: Store, postings: int) -> bool:
    totals = store.totals[0]
    item = click = session = -1
    for at in range(totals.clicks):
        item = max(item, i64(store.visits[at]) & (REPEAT - 1))
        click = max(click, i64(store.visit_clicks[at]))
    for at in range(postings):
        click = max(click, store.postings[at] >> 32 & LOW)
        session = max(session, store.postings[at] & LOW)
    return bool(item < totals.items and click < totals.clicks and session < totals.sessions)


def index_from(
    folder: Path, manifest: Manifest, arrays: dict[str, np.memmap], described: int
) -> Index:
    """Checksums catch accidents. These checks also keep a folder made elsewhere within bounds."""
    for name, kind in _KINDS.items():
        fits = name in arrays and arrays[name].ndim == 1 and arrays[name].dtype == kind
        _require(fits, f"{name} is missing or has the wrong type")
    try:
        item_ids = msgspec.json.decode(arrays["item_ids"].tobytes(), type=list[Id])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedError(f"item_ids cannot be read: {error}") from None
    lengths, bound = arrays["session_lengths"], manifest.max_session_clicks
    sizes = Sizes(len(lengths), len(item_ids), int(lengths.sum()))
    _require(
        len(arrays["session_keys"]) == sizes.sessions
        and {len(arrays[name]) for name in ("visits", "visit_clicks", "time_lows")}
        == {sizes.clicks}
        and max(len(arrays["spans"]), len(arrays["postings"])) <= sizes.clicks <= MAX_CLICKS,
        "its arrays disagree in length",
    )
    _require(lengths.max(initial=1) <= bound <= LONGEST_BOUND, "a session is longer than the bound")

    store, directory = allocate(
        sizes,
        bound,
        lambda name, kind, n: map_with_room(manifest.file(folder, name), arrays[name], kind, n),
        described,
    )
    store.sessions["length"][: sizes.sessions] = lengths
    for name, size in {**sizes._asdict(), "spans": len(arrays["spans"])}.items():
        store.totals[name] = size
    _require(_in_range(store, len(arrays["postings"])), "it refers to clicks that it does not hold")
    survey(store, directory)
    _require(store.totals[0]["pairs"] == len(arrays["postings"]), "postings and visits disagree")
    if (unheld := arrays.get("unheld")) is not None:
        fits = unheld.dtype == np.int64 and unheld.shape == (sizes.items + 1,) and unheld.min() >= 0
        _require(
            fits and unheld[:-1].max(initial=0) < 2**31, "its counts of older sessions are wrong"
        )
        add_unheld(store, Unheld(unheld[:-1].astype(np.uint32), int(unheld[-1])))
    index = Index(store, directory, item_ids, manifest.timed)
    if arrays.keys() >= {"half_lives", "standings"}:
        _restore_boards(index, arrays["half_lives"], arrays["standings"])
    return index
