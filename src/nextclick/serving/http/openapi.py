"""The API description, made from the endpoints and their types."""

import re
from importlib.metadata import version
from types import UnionType
from typing import Any, get_args, get_type_hints

import msgspec

from nextclick.serving.http.call import JSON, Endpoint
from nextclick.serving.http.guard import Access
from nextclick.serving.http.messages import Problem

_FORMATS = {"integer": "int64", "number": "double"}  # generated clients would take 32 bits


def _with_formats(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_with_formats, schema))
    if not isinstance(schema, dict):
        return schema
    schema = {key: _with_formats(value) for key, value in schema.items()}
    kind = schema.get("type")
    return (
        schema | {"format": _FORMATS[kind]}
        if isinstance(kind, str) and kind in _FORMATS
        else schema
    )


def describe(endpoints: list[Endpoint]) -> dict[str, Any]:
    components: dict[str, Any] = {}

    def schema(kind: Any) -> dict[str, Any]:
        if kind is bytes:
            return {"schema": {"type": "string"}}
        if isinstance(kind, UnionType):  # msgspec joins only structs that have tags
            return {"schema": {"anyOf": [schema(each)["schema"] for each in get_args(kind)]}}
        (found,), named = msgspec.json.schema_components(
            [kind], ref_template="#/components/schemas/{name}"
        )
        components.update(named)
        return {"schema": found}

    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        reply = get_type_hints(endpoint.handle)["return"]
        places = [("path", name, True, str) for name in re.findall(r"{(\w+)}", endpoint.path)]
        for field in msgspec.structs.fields(endpoint.parameters or msgspec.Struct):
            places.append(("query", field.name, field.required, field.type))
        operation = {
            "operationId": endpoint.handle.__name__,
            "summary": (endpoint.handle.__doc__ or "").splitlines()[0],
            "security": [{"key": []}] if endpoint.access > Access.PUBLIC else [],
            "parameters": [
                {"in": place, "name": name, "required": required, **schema(kind)}
                for place, name, required, kind in places
            ],
            "responses": {
                "200": {"description": "Done", "content": {endpoint.media: schema(reply)}},
                "default": {"description": "The cause", "content": {JSON: schema(Problem)}},
            },
        }
        if endpoint.body:
            content = {JSON: schema(endpoint.body)}
            if endpoint.takes_tables:
                content["application/octet-stream"] = {
                    "schema": {"type": "string", "format": "binary"}
                }
            operation["requestBody"] = {"required": True, "content": content}
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "nextclick", "version": version("nextclick")},
        "paths": _with_formats(paths),
        "components": {
            "schemas": _with_formats(components),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
