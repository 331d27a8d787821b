"""The OpenAPI document as one page, with no script and nothing from another host."""

import json
import re
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

Schema = dict[str, Any]


def page(document: Schema) -> str:
    operations = [(path, method, it) for path, methods in document["paths"].items() for method, it in methods.items()]
    menu, body = [], []
    for tag in document["tags"]:
        menu.append(f"<h3>{tag['name']}</h3>")
        body.append(f"<h2>{tag['name']}</h2>")
        for path, method, operation in operations:
            if tag["name"] in operation["tags"]:
                title = f'<b class="{method}">{method.upper()}</b> {escape(path)}'
                menu.append(f'<a href="#{operation["operationId"]}">{title}</a>')
                body += _section(operation["operationId"], title, _operation(operation))
    body.append("<h2>Types</h2>")
    for name, schema in sorted(document["components"]["schemas"].items()):
        fields = [(key, it, it, key in schema["required"]) for key, it in schema["properties"].items()]
        body += _section(name, name, [f"<p>{_prose(schema.get('description', ''))}</p>", *_table(fields)])
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Toprung API</title><link rel="stylesheet" href="static/common/docs.css">
<nav>{"".join(menu)}</nav>
<main><h1>Toprung API</h1>
<p>{_prose(document["info"]["description"])} For tools, there is <a href="openapi.json">openapi.json</a>.</p>
{"".join(body)}</main></html>"""


def _section(anchor: str, title: str, content: Iterable[str]) -> list[str]:
    return [f'<section id="{anchor}"><h3>{title}</h3>', *content, "</section>"]


def _operation(operation: Schema) -> Iterator[str]:
    yield f"<p>{_prose(operation['summary'])} <i>{operation['description']}</i></p>"
    yield from _table([(it["name"], it["schema"], it, it.get("required", False)) for it in operation["parameters"]])
    if "requestBody" in operation:
        yield f"<p>Body: {_content(operation['requestBody'])}</p>"
    answers = (f"{status} {_content(it)}" for status, it in operation["responses"].items() if status < "400")
    yield f"<p>Answers: {', '.join(answers)}</p>"
    if refusals := [status for status in operation["responses"] if status >= "400"]:
        yield f"<p>Refusals: {', '.join(refusals)}, each with a {_content(operation['responses'][refusals[0]])}</p>"


def _content(message: Schema) -> str:
    return " or ".join(_type(it["schema"]) if it else media for media, it in message.get("content", {}).items())


def _table(fields: list[tuple[str, Schema, Schema, bool]]) -> Iterator[str]:
    """A row for each (name, its schema, what holds its description, whether it is required)."""
    yield "<table>"
    for name, schema, described, is_required in fields:
        default = "" if schema.get("default") is None else f"= <code>{escape(json.dumps(schema['default']))}</code>"
        need = "required" if is_required else default
        note = _prose(described.get("description", ""))
        yield f"<tr><th><code>{name}</code></th><td>{_type(schema)} <i>{need}</i></td><td>{note}</td></tr>"
    yield "</table>"


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f'<a href="#{name}">{name}</a>'
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(f"<code>{escape(value)}</code>" for value in schema["enum"])
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    return str(schema.get("format") or schema.get("type", "anything"))


def _prose(text: str) -> str:
    return re.sub(r"`(.+?)`", r"<code>\1</code>", escape(text))
