"""The catalogue's attributes and their values, for whoever writes a filter."""

import asyncio
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from starlette.exceptions import HTTPException

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.roles import ROLES
from nextclick.catalogue.value_search import search_values
from nextclick.catalogue.values import Kind
from nextclick.serving.http.call import Call, Endpoint
from nextclick.serving.http.guard import Access
from nextclick.serving.service import Service


class Attribute(msgspec.Struct):
    name: str
    type: Kind
    role: str | None
    items: int


class ValueCount(msgspec.Struct):
    value: str
    items: int


class ValueSearch(msgspec.Struct):
    search: str = ""
    n: Annotated[int, Meta(ge=1, le=200)] = 30


def _attributes(catalogue: Catalogue) -> list[Attribute]:
    roles = {catalogue.role(role): role for role in reversed(ROLES)}
    return [
        Attribute(name, column.values.kind(), roles.get(name), int(np.count_nonzero(column.codes)))
        for name, column in catalogue.columns.items()
    ]


class AttributeRoutes:
    def __init__(self, service: Service) -> None:
        self._service = service

    def endpoints(self) -> list[Endpoint]:
        every, admin = "/v1/attributes", Access.ADMIN
        return [
            Endpoint("GET", every, admin, self.list_attributes),
            Endpoint("GET", every + "/{id}", admin, self.find_values, parameters=ValueSearch),
        ]

    async def list_attributes(self, call: Call) -> list[Attribute]:
        """Each attribute's type and role, and how many items have it."""
        await self._service.refresh()
        return await asyncio.to_thread(_attributes, self._service.writer.catalogue)

    async def find_values(self, call: Call) -> list[ValueCount]:
        """An attribute's values that hold `search`, the commonest first."""
        given, name = call.parameters(ValueSearch), call.path_id
        await self._service.refresh()
        catalogue = self._service.writer.catalogue
        if catalogue.find_name(name) is None:
            raise HTTPException(404, "no such attribute")
        found = await asyncio.to_thread(search_values, catalogue, name, given.search, given.n)
        return [ValueCount(*each) for each in found]
