"""Finding sessions by their key, and by their visitor's."""

from typing import NamedTuple

import numpy as np

from nextclick.index.layout import NONE, IndexArrays
from nextclick.jit import Array, by_pointer, i64, inline, inner, record
from nextclick.jit.hash_table import find_slot

LINK = record(session=np.uint32, click=np.uint32)  # from this click on, it is the visitor's
NO_CLICK = NONE  # in a link: the session is in the visitor's history, but its clicks are another's


@by_pointer
class Visitors(NamedTuple):
    """Links from visitors to their sessions. A session gets one each time its visitor changes."""

    keys: Array  # int64 by link: the hash of the visitor's id, or 0 once they are forgotten
    links: Array  # LINK
    slots: Array  # a hash table of each visitor's newest link
    earlier: Array  # uint32 by link: the same visitor's link before it + 1, or 0
    latest: Array  # uint32 by session: its newest link + 1, or 0
    replaced: Array  # uint32 by link: the same session's link before it + 1, or 0


@by_pointer
class Directory(NamedTuple):
    keys: Array  # int64 by session: the hash of its id, or 0 once it is forgotten
    slots: Array  # a hash table of each key's newest session
    earlier: Array  # uint32 by session: the one that had its key before a long pause + 1, or 0
    newest: Array  # uint32: the newest click in each group of sessions, or NONE
    visitors: Visitors


@inline
def session_of(directory: Directory, key: int) -> int:
    """The number of the key's newest session, or NONE."""
    held = i64(directory.slots[find_slot(directory.slots, directory.keys, key)]) if key else 0
    return held - 1 if held else NONE


@inline
def enter_session(directory: Directory, number: int) -> None:
    """Make a session the newest of its key."""
    slot = find_slot(directory.slots, directory.keys, directory.keys[number])
    if directory.slots[slot]:
        directory.earlier[number] = directory.slots[slot]
    directory.slots[slot] = number + 1


@inline
def newest_link(visitors: Visitors, key: int) -> int:
    """The visitor's newest link + 1, or 0."""
    return i64(visitors.slots[find_slot(visitors.slots, visitors.keys, key)]) if key else 0


@inner
def link_visitor(
    index: IndexArrays, visitors: Visitors, key: int, session: int, click: int
) -> None:
    latest = i64(visitors.latest[session])
    if latest and visitors.keys[latest - 1] == key:
        return
    slot = find_slot(visitors.slots, visitors.keys, key)
    link = index.totals[0].links
    index.totals[0].links = link + 1
    if visitors.keys[link] != key:  # writing would unshare a mapped page
        visitors.keys[link] = key
        visitors.links[link].session, visitors.links[link].click = session, click
    visitors.earlier[link], visitors.replaced[link] = visitors.slots[slot], latest
    visitors.slots[slot] = link + 1
    if click != NO_CLICK:
        visitors.latest[session] = link + 1


@inline
def link_at(visitors: Visitors, session: int, click: int) -> int:
    """The link + 1 that a click belongs to, or 0. A guest's clicks go to whoever signs in next."""
    link = i64(visitors.latest[session])
    while link and visitors.replaced[link - 1] and visitors.links[link - 1].click > click:
        link = i64(visitors.replaced[link - 1])
    return link
