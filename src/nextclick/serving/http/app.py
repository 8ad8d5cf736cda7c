"""Finding a request's endpoint, and what happens around each: access, errors and metrics."""

import traceback
from dataclasses import fields
from time import perf_counter
from typing import Any

import msgspec
from starlette.exceptions import HTTPException

from nextclick.errors import InputError
from nextclick.progress import notes
from nextclick.serving.http.attributes import AttributeRoutes
from nextclick.serving.http.call import JSON, Call, Endpoint, Reply, reply_headers
from nextclick.serving.http.connection import App
from nextclick.serving.http.events import EventRoutes
from nextclick.serving.http.files import file_endpoints
from nextclick.serving.http.guard import Access, Guard
from nextclick.serving.http.impressions import Impressions
from nextclick.serving.http.items import ItemRoutes
from nextclick.serving.http.lister import Lister
from nextclick.serving.http.lists import ListRoutes
from nextclick.serving.http.messages import Problem
from nextclick.serving.http.openapi import describe
from nextclick.serving.http.placements import PlacementRoutes
from nextclick.serving.http.public import PublicRoutes
from nextclick.serving.http.recorder import Recorder
from nextclick.serving.http.robots import RobotRoutes
from nextclick.serving.http.serenade import SerenadeRoute
from nextclick.serving.http.status import StatusRoutes
from nextclick.serving.metrics import Metrics
from nextclick.serving.peers import SharedMetrics
from nextclick.serving.service import Service
from nextclick.serving.settings import Settings
from nextclick.storage.records import UnavailableError
from nextclick.wording import for_http

_encode = msgspec.json.Encoder().encode
_SETTINGS = {field.name for field in fields(Settings)}
_PATH_SHOWN = 80  # characters
_PREFLIGHT = {
    "access-control-allow-methods": "POST",
    "access-control-allow-headers": "content-type",
    "access-control-max-age": "7200",
}


def _as_http(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, InputError):
        return HTTPException(422, error.args[0])
    if isinstance(error, UnavailableError):
        return HTTPException(503, str(error), {"Retry-After": "1"})
    # Only the kind and the place are logged, as the message could hold an id.
    notes.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return HTTPException(500, "an internal error; see the server's log")


def _cause(problem: HTTPException, endpoint: Endpoint | None) -> str:
    parameters = endpoint.parameters.__struct_fields__ if endpoint and endpoint.parameters else ()
    return for_http(problem.detail, parameters, _SETTINGS).encode(errors="replace").decode()


class _Router:
    def __init__(self, endpoints: list[Endpoint], guard: Guard, metrics: Metrics) -> None:
        self._endpoints, self._guard, self._metrics = endpoints, guard, metrics
        self._fixed = {(each.method, each.path): each for each in endpoints if "{" not in each.path}

    def _mistyped(self, path: str) -> str:
        """The path up to its first unknown part, as the rest may be someone's id."""
        known = ""
        for part in path.split("/")[1:]:
            known += f"/{part}"
            if not any(each.path.startswith(f"{known}/") for each in self._endpoints):
                break
        shown = known[:_PATH_SHOWN]
        return shown if shown == path else f"{shown}/..."

    def _find(self, method: str, path: str) -> tuple[Endpoint, str]:
        """The endpoint, and the id or name in its path."""
        allowed = {}
        for endpoint in self._endpoints:
            if match := endpoint.match(path):
                allowed[endpoint.method] = endpoint, "".join(match.groups())
                if endpoint.method == "GET" and not endpoint.is_traffic:  # which would record
                    allowed["HEAD"] = allowed["GET"]
        if not allowed:
            raise HTTPException(404, f"no such route as {self._mistyped(path)}; see /openapi.json")
        if method not in allowed:
            methods, (known, _) = ", ".join(allowed), next(iter(allowed.values()))
            cause = f"no such method; {known.path} takes {methods}"
            raise HTTPException(405, cause, {"Allow": methods})
        return allowed[method]

    def _count(
        self, call: Call, endpoint: Endpoint | None, status: int, cause: str, seconds: float
    ) -> None:
        label, is_traffic = (endpoint.label, endpoint.is_traffic) if endpoint else ("other", False)
        is_shops = b"x-nextclick-console" not in call.headers
        is_error = cause != "" and call.path not in ("/readyz", "/favicon.ico")
        is_counted = is_shops and (is_traffic or is_error)
        self._metrics.observe(label, status, seconds, is_counted)
        if cause and is_counted:
            self._metrics.refused(label, status, cause)

    async def answer(self, call: Call) -> Reply:
        started, endpoint = perf_counter(), self._fixed.get((call.method, call.path))
        try:
            if endpoint is None:
                endpoint, call.path_id = self._find(call.method, call.path)
            self._guard.check(call.headers, endpoint.access)
            result = await endpoint.handle(call)
            body = result if type(result) is bytes else _encode(result)
            status, headers, cause = 200, endpoint.headers, ""
        except Exception as error:
            problem = _as_http(error)
            status, headers = problem.status_code, reply_headers(JSON, problem.headers)
            cause = _cause(problem, endpoint)
            body = _encode(Problem(cause))
        if endpoint and b"origin" in call.headers:
            headers += self._guard.cross_origin_headers(call.headers, endpoint.access)
        self._count(call, endpoint, status, cause, perf_counter() - started)
        return status, headers + call.reply_headers, body


def create_app(service: Service, metrics: SharedMetrics) -> App:
    recorder, lister = Recorder(service, metrics), Lister(service, metrics.own)
    impressions = Impressions(service)
    public = PublicRoutes(service, recorder, lister, impressions, metrics.own).endpoints()

    async def get_description(call: Call) -> dict[str, Any]:
        """This description."""
        return description

    async def allow(call: Call) -> bytes:
        return b""

    endpoints = [
        *ListRoutes(service, recorder, lister, impressions).endpoints(),
        *SerenadeRoute(service, recorder, lister).endpoints(),
        *EventRoutes(service, recorder).endpoints(),
        *ItemRoutes(service).endpoints(),
        *AttributeRoutes(service).endpoints(),
        *PlacementRoutes(service, impressions).endpoints(),
        *RobotRoutes(service).endpoints(),
        *public,
        *StatusRoutes(service, metrics).endpoints(),
        Endpoint("GET", "/openapi.json", Access.PROBE, get_description),
    ]
    description = describe(endpoints)
    preflights = [
        Endpoint("OPTIONS", each.path, each.access, allow, extra_headers=_PREFLIGHT)
        for each in public
    ]
    endpoints += [*preflights, *file_endpoints()]
    return _Router(endpoints, Guard(service.settings), metrics.own).answer
