"""Reading and changing the catalogue."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated, Any
from urllib.parse import parse_qs

import msgspec
from msgspec import Meta
from starlette.exceptions import HTTPException

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange
from nextclick.catalogue.difference import Doubt, UnconfirmedError
from nextclick.catalogue.named_columns import parse_columns
from nextclick.catalogue.preview import Proposal, Samples
from nextclick.catalogue.unlisted import Unlisted, why_unlisted
from nextclick.data.ids import Id, checked_id
from nextclick.placements.options import MAX_LIST, Text
from nextclick.readers.feeds.read import column_names, read_table, report_on
from nextclick.readers.options import DateOrder, ReadOptions
from nextclick.runtime.item_search import search
from nextclick.serving.http.call import MAX_SMALL_BODY, Call, Endpoint, header_line
from nextclick.serving.http.guard import Access
from nextclick.serving.http.serenade import is_unsigned
from nextclick.serving.service import Service
from nextclick.storage import records

MAX_TABLE = 1_000_000_000  # bytes


class Item(msgspec.Struct, omit_defaults=True):
    id: str | int
    attributes: dict[str, Any]
    sessions: int
    unlisted: list[Unlisted] = []


def _version(item: Item) -> str:
    """It changes with all that an edit can change, and not with visits."""
    state = msgspec.json.encode([item.attributes, item.unlisted], order="sorted")
    return f'"{hashlib.sha256(state).hexdigest()[:16]}"'


class ItemSearch(msgspec.Struct):
    search: str = ""
    n: Annotated[int, Meta(ge=1, le=200)] = 30
    offset: Annotated[int, Meta(ge=0, le=MAX_LIST)] = 0


class ItemRows(msgspec.Struct):
    """Each item has an `id` and its attributes. A table file or a product feed will do too."""

    items: list[dict[str, Any]]


class Removal(msgspec.Struct, forbid_unknown_fields=True):
    items: list[Text | int]


class Merging(msgspec.Struct, forbid_unknown_fields=True):
    item: Annotated[Text | None, Meta(description="The column of ids.")] = None
    column: Annotated[
        Text | None, Meta(description="A role's column, as in price:Cost. Repeat it for more.")
    ] = None
    encoding: Annotated[Text, Meta(description="The encoding of a text file.")] = "utf-8"
    sheet: Annotated[Text | None, Meta(description="The sheet of a workbook.")] = None
    dates: Annotated[DateOrder | None, Meta(description="How to read 03/04/2026.")] = None
    skip_bad_rows: Annotated[bool, Meta(description="Leave out unreadable rows.")] = False
    dry_run: Annotated[bool, Meta(description="Change nothing, and say what would.")] = False
    confirm: Annotated[bool, Meta(description="Needed for what looks like a mistake.")] = False

    def reading(self) -> ReadOptions:
        return ReadOptions(
            item=self.item,
            encoding=self.encoding,
            sheet=self.sheet,
            dates=self.dates,
            skip_bad_rows=self.skip_bad_rows,
        )


class Replacing(Merging):
    open_catalogue: Annotated[bool | None, Meta(description="List other items too.")] = None


class Preview(msgspec.Struct):
    retitled: int
    samples: Samples
    dropped_attributes: list[str]
    columns: list[str]
    report: dict[str, Any]
    needs_confirming: list[Doubt]


class Changed(msgspec.Struct, omit_defaults=True):
    added: int
    changed: int
    removed: int
    unchanged: int
    preview: Annotated[Preview | None, Meta(description="Only from a dry run.")] = None


def _dry_run(proposal: Proposal, columns: list[str]) -> Changed:
    preview = Preview(
        retitled=proposal.retitled(),
        samples=proposal.samples(),
        dropped_attributes=proposal.change.dropped,
        columns=columns,
        report=report_on(proposal.table).to_dict(),
        needs_confirming=list(proposal.doubts()),
    )
    return Changed(*proposal.change.counts, preview)


class ItemRoutes:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._uploading = asyncio.Semaphore(2)  # bounds the memory that bodies take

    def endpoints(self) -> list[Endpoint]:
        every, one, admin = "/v1/items", "/v1/items/{id}", Access.ADMIN
        return [
            Endpoint("GET", every, admin, self.find_items, parameters=ItemSearch),
            Endpoint("POST", every, admin, self.merge_items, ItemRows, Merging, takes_tables=True),
            Endpoint(
                "PUT", every, admin, self.replace_items, ItemRows, Replacing, takes_tables=True
            ),
            Endpoint("POST", f"{every}/remove", admin, self.remove_items, Removal),
            Endpoint("DELETE", one, admin, self.remove_item),
            Endpoint("GET", one, admin, self.get_item),
            Endpoint("PUT", one, admin, self.put_item, dict[str, Any]),
        ]

    def _item(self, item: Id) -> Item:
        searcher = self._service.writer.searcher
        catalogue, sessions = searcher.catalogue, searcher.sessions_with(item)
        return Item(item, catalogue.get(item), sessions, why_unlisted(catalogue, item))

    async def find_items(self, call: Call) -> list[Item]:
        """The items that hold every word of `search`, the most visited first."""
        given = call.parameters(ItemSearch)
        await self._service.refresh()
        searcher = self._service.writer.searcher

        def find() -> list[Item]:
            found = search(searcher, given.search[:200], given.offset + given.n).items
            return list(map(self._item, found[given.offset :]))

        return await asyncio.to_thread(find)

    async def get_item(self, call: Call) -> Item:
        """An item's attributes, how many sessions hold it, and why it is not listed."""
        await self._service.refresh()
        found = await asyncio.to_thread(self._item, checked_id(call.path_id))
        if not (found.attributes or found.sessions):
            raise HTTPException(404, "no such item")
        call.reply_headers += header_line("etag", _version(found))
        return found

    async def put_item(self, call: Call) -> Item:
        """Set attributes, such as title and available. Null removes one, and others stay."""
        item = checked_id(call.path_id, "the item's id")
        attributes = await call.body(dict[str, Any], MAX_SMALL_BODY)
        if isinstance(attributes.get("attributes"), dict):
            attributes.pop("unlisted", None)  # as GET gave it
            attributes = attributes.pop("attributes") | attributes
        searcher = self._service.writer.searcher
        # A path is text, but a new item of a shop with integer ids should come back as an integer.
        first = searcher.index.vocabulary.ids[:1]
        if is_unsigned(item) and first and isinstance(first[0], int):
            item = int(item)
        checked = await asyncio.to_thread(searcher.catalogue.check, attributes)
        async with self._if_unchanged(item, call.headers.get(b"if-match")):
            await self._service.append(
                [records.ItemChange(item, checked, self._service.next_item_time())]
            )
            saved = await asyncio.to_thread(self._item, item)
        call.reply_headers += header_line("etag", _version(saved))
        return saved

    @asynccontextmanager
    async def _if_unchanged(self, item: Id, version: bytes | None) -> AsyncIterator[None]:
        """Refuse a stale version, and keep other such edits out meanwhile."""
        if version is None:
            yield
            return
        async with self._service.changing_catalogue():
            present = _version(await asyncio.to_thread(self._item, item))
            if version.removeprefix(b"W/") != present.encode():  # a proxy that compresses adds W/
                raise HTTPException(412, "the item was changed elsewhere; get it again")
            yield

    async def _change(self, work_out: Callable[[Catalogue], CatalogueChange]) -> Changed:
        async with self._service.changing_catalogue():
            change = await asyncio.to_thread(work_out, self._service.writer.catalogue)
            content = await asyncio.to_thread(change.to_bytes)
            # Even one that changes nothing is logged, as it overrules an older table at a refit.
            await self._service.append(
                [records.BulkChange(content, self._service.next_item_time())]
            )
        return Changed(*change.counts)

    async def _table(self, call: Call, given: Merging) -> tuple[CatalogueChange, list[str]]:
        """The body as a table and, for a dry run, the names of its columns."""
        if call.headers.get(b"content-type", b"").lower().startswith(b"multipart/"):
            advice = "send the file itself as the body, as curl's --data-binary does"
            raise HTTPException(415, f"the body is a multipart form; {advice}")
        writer, options = self._service.writer, given.reading()
        query = parse_qs(call.query.decode(errors="replace"))
        columns = parse_columns(query.get("column", ()), ":")

        def read(content: bytes) -> tuple[CatalogueChange, list[str]]:
            table = read_table(content, options, writer.clicked_ids, columns)
            return table, column_names(content, options) if given.dry_run else []

        async with self._uploading:
            return await asyncio.to_thread(read, await call.content(MAX_TABLE))

    async def _take_table(self, call: Call, given: Merging) -> Changed:
        table, columns = await self._table(call, given)

        def propose(catalogue: Catalogue) -> Proposal:
            if isinstance(given, Replacing):
                return Proposal(catalogue, table, True, given.open_catalogue)
            return Proposal(catalogue, table)

        if given.dry_run:
            async with self._service.changing_catalogue():
                catalogue = self._service.writer.catalogue
                return await asyncio.to_thread(lambda: _dry_run(propose(catalogue), columns))
        try:
            return await self._change(lambda held: propose(held).accepted(given.confirm))
        except UnconfirmedError as error:
            raise HTTPException(409, error.args[0]) from None

    async def merge_items(self, call: Call) -> Changed:
        """Add or change many items: all of them, or none."""
        return await self._take_table(call, call.parameters(Merging))

    async def replace_items(self, call: Call) -> Changed:
        """Make this table the catalogue. Other items are learned from, but not listed."""
        return await self._take_table(call, call.parameters(Replacing))

    async def remove_items(self, call: Call) -> Changed:
        """Take many items out of the catalogue, and off all lists."""
        items = (await call.body(Removal)).items
        return await self._change(lambda catalogue: catalogue.removal_of(items))

    async def remove_item(self, call: Call) -> Changed:
        """Take an item out of the catalogue, and off all lists."""
        return await self._change(lambda catalogue: catalogue.removal_of([call.path_id]))
