"""The OpenAPI document, derived from the table of routes."""

import inspect
import re
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from toprung.http.auth import Role
from toprung.http.routing import ROUTES, Problem, Route

_REF = "#/components/schemas/{name}"
_TAGS = {
    "writes": "Results and players",
    "reads": "Rankings",
    "streams": "Live updates and exports",
    "overview": "Overviews",
    "admin": "Boards and keys",
    "periods": "Periods and winners",
    "contests": "Leagues, teams and tournaments",
    "moderation": "Moderation and privacy",
    "webhooks": "Webhooks",
    "operations": "Operations",
    "service": "Service",
}
_PATH_PARAMETERS = {
    "board": "A leaderboard's id.",
    "player": "A player's id, percent-encoded.",
    "team": "A team's name, percent-encoded.",
    "period": "A period's key, or a kind or season for its current one.",
    "webhook_id": "A webhook's id.",
    "hold": "A hold's name, as `/status` shows it.",
    "flag_id": "A flag's id.",
    "void_id": "A void's id.",
    "import_id": "Any name that tells this import from others.",
    "key_id": "A key's id.",
}
_INTRODUCTION = (
    "Game servers report results with a `write` key; players read rankings with a token from the game's login. "
    "Send either as `Authorization: Bearer TOKEN`. Errors are problem documents whose `detail` names the cause."
)


def document() -> dict[str, Any]:
    routes = [route for route in ROUTES if route.listed]
    kinds = list(dict.fromkeys([Problem, *(kind for r in routes for kind in (r.body, r.answer) if kind)]))
    schemas, components = msgspec.json.schema_components(kinds, ref_template=_REF)
    references = dict(zip(kinds, schemas, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, references)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Toprung", "version": version("toprung"), "description": _INTRODUCTION},
        "tags": [{"name": name} for name in _TAGS.values()],
        "paths": paths,
        "components": {
            "schemas": _with_exact_numbers(components),
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, references: dict[Any, Any]) -> dict[str, Any]:
    problem = {"application/problem+json": {"schema": references[Problem]}}
    answer = {"application/json": {"schema": references[route.answer]}} if route.answer else None
    answer = answer or {media: {} for media in route.media}
    responses: dict[str, Any] = {}
    for status in sorted({*route.statuses, *_refusals(route)}):
        content = problem if status >= 400 else answer if status in (200, 202) else None
        responses[str(status)] = {"description": HTTPStatus(status).phrase} | ({"content": content} if content else {})
    operation: dict[str, Any] = {
        "operationId": route.handler.__name__,
        "tags": [_TAGS[route.handler.__module__.rpartition(".")[2]]],
        "summary": inspect.getdoc(route.handler),
        "description": f"Needs {(route.role or Role.ANYONE).credential}.",
        "security": [] if route.role is None else [{"bearer": []}] if route.role else [{}, {"bearer": []}],
        "parameters": _parameters(route),
        "responses": responses,
    }
    if route.body:
        operation["requestBody"] = {
            "required": not route.may_lack_body,
            "content": {"application/json": {"schema": references[route.body]}},
        }
    return operation


def _refusals(route: Route) -> list[int]:
    """Those that follow from what a call takes. A route lists any other among its `statuses`."""
    if route.role is None:
        return []
    has_input = route.body or route.query or "{" in route.path
    return [401, 403, 429, 503, *([404, 422] if has_input else []), *([400, 408, 413] if route.body else [])]


def _parameters(route: Route) -> list[dict[str, Any]]:
    parameters = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "description": _PATH_PARAMETERS[name],
            "schema": {"type": "string"},
        }
        for name in re.findall(r"\{(\w+)}", route.path)
    ]
    if route.query:
        (query,) = msgspec.json.schema_components([route.query])[1].values()
        for name, schema in query["properties"].items():
            description = schema.pop("description")
            present = schema["anyOf"][0] if "anyOf" in schema else schema  # a query string has no null
            parameters.append({"name": name, "in": "query", "description": description, "schema": present})
    return parameters


def _with_exact_numbers(schema: Any) -> Any:
    """msgspec describes a Decimal as a string, but we write a JSON number and read either."""
    if isinstance(schema, list):
        return [_with_exact_numbers(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("format") == "decimal":
        return {"type": ["number", "string"], "format": "decimal"}
    return {key: _with_exact_numbers(value) for key, value in schema.items()}
