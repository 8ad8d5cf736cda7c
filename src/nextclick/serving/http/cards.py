"""Lists that are shown as cards, where an item without a title has no place."""

import msgspec

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.ids import Id
from nextclick.retrieval.options import ListOptions
from nextclick.runtime.results import Recommendations
from nextclick.runtime.searcher import UserContext
from nextclick.serving.http.lister import Lister

_BYTES_PER_ID = 8  # as if the items that a list leaves out had come in the body
_LOOK_AHEAD = 200  # places beyond the list, among which titled items are sought

Cards = dict[Id, dict[str, object]]  # each item's fields, in the order of the list


def without(options: ListOptions, items: list[Id]) -> ListOptions:
    if not items:
        return options
    return msgspec.structs.replace(options, exclude=[*(options.exclude or []), *items])


def _cards_of(found: Recommendations) -> Cards:
    fields = found.fields or [{}] * len(found)
    return {item: dict(own) for item, own in zip(found.items, fields, strict=True)}


def _untitled(cards: Cards) -> list[Id]:
    return [item for item, fields in cards.items() if fields["title"] in (None, "")]


async def find_cards(
    lister: Lister, user: UserContext, options: ListOptions, catalogue: Catalogue
) -> Cards:
    async def find(wanted: ListOptions) -> Cards:
        size = len(wanted.exclude or []) * _BYTES_PER_ID
        return _cards_of(await lister.find(user, wanted, size=size))

    cards = await find(options)
    shows_titles = "title" in (options.fields or []) and catalogue.find_name("title")
    if not shows_titles or not _untitled(cards):
        return cards
    longer = msgspec.structs.replace(options, n=options.n + _LOOK_AHEAD, fields=["title"])
    cards = await find(without(options, _untitled(await find(longer))))
    for item in _untitled(cards):
        del cards[item]
    return cards
