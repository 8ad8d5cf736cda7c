"""Ties between sessions and people that no event carries."""

from collections.abc import Iterable

import numpy as np

from nextclick.jit import Array, record
from nextclick.runtime.erasures import ErasedIds
from nextclick.storage.records import Erasure, Record, SignIn

# The session is the visitor's, who had the key `alias` in it too, or 0. A link comes from a sign-in
# or a request for a list. Or it is paired: `visitor` is a file's id for a logged session.
LINK = record(session=np.int64, visitor=np.int64, alias=np.int64, time=np.int64, is_paired=np.bool_)


class Links:
    """One thread may change them while others read."""

    def __init__(self, links: Array = np.empty(0, LINK)) -> None:  # noqa: B008 (it never changes)
        self._links = np.sort(links, order="session")
        self._sessions = self._links["session"].copy()
        self._recent: dict[tuple[int, int, int], int] = {}  # the time of each link's keys

    def to_array(self) -> Array:
        recent = [(*keys, time, False) for keys, time in list(self._recent.items())]
        return np.append(self._links, np.array(recent, LINK))

    def has(self, session: int, visitor: int, alias: int) -> bool:
        if (session, visitor, alias) in self._recent:
            return True
        links, sessions = self._links, self._sessions
        own = links[sessions.searchsorted(session) : sessions.searchsorted(session, "right")]
        return (visitor, alias, False) in own[["visitor", "alias", "is_paired"]].tolist()

    def after(self, records: Iterable[Record]) -> "Links":
        """Take in sign-ins. An erasure that removes some gives new links, and leaves these."""
        erasures = []
        for each in records:
            if type(each) is SignIn:
                self._recent[each.session, each.visitor, each.anonymous] = each.time
            elif type(each) is Erasure:
                erasures.append(each)
        if not erasures:
            return self
        links = self.to_array()
        is_erased = links["time"] <= ErasedIds(erasures).times_for(
            links["session"], links["visitor"]
        )
        return Links(links[~is_erased]) if is_erased.any() else self

    def joined(self, more: Array) -> "Links":
        return Links(np.unique(np.append(self.to_array(), more)))

    def of_sessions(self, held: Array, since: int) -> "Links":
        """Those of the sessions with these keys, and those made from this time on."""
        links, held = self.to_array(), np.sort(held)  # `isin` hashes them, 100 times more slowly
        sessions = links["session"]
        is_held = held.searchsorted(sessions) < held.searchsorted(sessions, "right")
        return Links(links[is_held | (links["time"] >= since)])
