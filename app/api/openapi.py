"""The OpenAPI document: FastAPI's own, with what it cannot see added from the routes' dependencies.

It cannot see a body that a route takes unread, the media types that a route negotiates, or the errors that it raises.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_type_hints

from fastapi import FastAPI, params
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic.json_schema import models_json_schema

from app import errors
from app.api.access import NO_KEY
from app.api.dependencies import Accept, JsonOptions, RawBody
from app.errors import OddsmithError
from app.media_types import BINARY, CSV, JSON, NDJSON, PARQUET, PROBLEM, XLSX
from app.options import shapes
from app.problems import Problem, ProtocolError, protocol_status, status_of
from app.schema import Schema

Json = dict[str, Any]
Responses = dict[int | str, Json]

_PACKAGE = Path(__file__).parents[1]
# Beside the package in a checkout, and inside it in a wheel.
EXAMPLES = next(path for path in (_PACKAGE / "openapi_examples", _PACKAGE.parent / "openapi_examples") if path.exists())
FORM = "multipart/form-data"
FILE = {"type": "string", "format": "binary"}
ANY_ROUTE = (
    errors.Unauthorized,
    errors.Forbidden,
    errors.InvalidOption,
    errors.Internal,
    errors.Busy,
    errors.Unavailable,
)
ANY_BODY = (errors.UnreadableBody, errors.TooLarge, errors.UnsupportedEncoding)
ANY_TABLE = (errors.UnknownColumn, errors.DuplicateColumn, errors.NoRows, errors.InvalidRows)
ROWS = {
    "type": "array",
    "items": {"anyOf": [{"type": "object", "additionalProperties": True}, {"type": "array", "items": {}}]},
    "description": "The table: a list of objects, or of arrays when `columns` names their cells.",
}


def _reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def problems(*kinds: type[OddsmithError]) -> Responses:
    """For a route's `responses`: the errors that it can give, beyond those of any route and any body."""
    codes: dict[int, list[str]] = {}
    for kind in kinds:
        codes.setdefault(status_of(kind), []).append(f"`{kind.code}`")
    return {status: {"description": ", ".join(own)} for status, own in codes.items()}


def _content(media_types: Iterable[str]) -> Json:
    return {kind: {"schema": {"type": "string"} if kind.startswith("text/") else FILE} for kind in media_types}


def also_as(*media_types: str) -> Responses:
    """For a route's `responses`: the forms of its answer besides JSON, if an option chooses among them."""
    return {200: {"content": _content(media_types)}}


def answer_headers(descriptions: Mapping[str, str]) -> Responses:
    headers = {name: {"description": text, "schema": {"type": "string"}} for name, text in descriptions.items()}
    return {200: {"headers": headers}}


def _without_null(field: Json) -> Json:
    """A query, a form and a header cannot write null."""
    choices = [choice for choice in field.get("anyOf", [field]) if choice.get("type") != "null"]
    return {"type": "string"} if len(choices) > 1 else choices[0]


def _as_text_fields(schema: type[Schema], components: Json) -> dict[str, Json]:
    """The options as a query or a form writes them: with no default to send, and a mapping as key:value."""
    fields = {}
    for name, field in components[schema.__name__]["properties"].items():
        written = {key: value for key, value in _without_null(field).items() if key != "default"}
        if shapes(schema)[name].is_mapping:
            written = {"type": "array", "items": {"type": "string", "pattern": ":"}}
        fields[name] = written | {"description": field["description"]}
    return fields


def _table_content(schema: type[Schema], components: Json) -> Json:
    name = schema.__name__.removesuffix("Options")
    components[f"{name}Request"] = {
        "type": "object",
        "description": "Rows and options. Each option may go in the query instead.",
        "properties": components[schema.__name__]["properties"] | {"rows": ROWS},
        "required": ["rows"],
    }
    components[f"{name}Form"] = {
        "type": "object",
        "description": "A file and options.",
        "properties": {"data": FILE | {"description": "The table, in any format."}}
        | _as_text_fields(schema, components),
        "required": ["data"],
    }
    return {
        JSON: {"schema": _reference(f"{name}Request")},
        FORM: {"schema": _reference(f"{name}Form")},
    } | {kind: {"schema": FILE} for kind in (CSV, NDJSON, PARQUET, XLSX, BINARY)}


def _add_components(schemas: Iterable[type[Schema]], components: Json) -> None:
    _, definitions = models_json_schema(
        [(s, "validation") for s in schemas], ref_template=_reference("{model}")["$ref"]
    )
    for name, definition in definitions.get("$defs", {}).items():
        components.setdefault(name, definition)


def _describe_body(operation: Json, body: RawBody, components: Json) -> None:
    in_query = body.table or body.query
    _add_components([*body.json, in_query] if in_query else body.json, components)
    if in_query:
        for name, field in _as_text_fields(in_query, components).items():
            parameter = {"name": name, "in": "query", "required": False, "description": field.pop("description")}
            operation["parameters"].append(parameter | {"schema": field})
    if body.table:
        operation["requestBody"] = {"required": True, "content": _table_content(body.table, components)}
    elif choices := [_reference(schema.__name__) for schema in body.json]:
        schema = {"anyOf": choices} if len(choices) > 1 else choices[0]
        operation["requestBody"] = {"required": True, "content": {JSON: {"schema": schema}}}


def _describe_options(operation: Json, schema: type[Schema], components: Json, *, in_query: bool) -> None:
    """The service takes them in the query or the body, but OpenAPI gives a DELETE no body."""
    _describe_body(operation, RawBody(query=schema) if in_query else RawBody(json=(schema,)), components)
    if not in_query:
        operation["requestBody"]["required"] = any(field.is_required() for field in schema.model_fields.values())


def _describe_errors(responses: Json, shared: Responses, *, is_protocol: bool) -> None:
    if "application/json" in responses.get("422", {}).get("content", ()):
        del responses["422"]  # FastAPI's own, which the service never gives.
    own = {int(status): responses.pop(status) for status in list(responses) if int(status) >= 400}
    content = (
        {JSON: {"schema": _reference("ProtocolError")}} if is_protocol else {PROBLEM: {"schema": _reference("Problem")}}
    )
    descriptions: dict[int, list[str]] = {}
    for status, response in [*shared.items(), *own.items()]:
        shown = protocol_status(int(status)) if is_protocol else int(status)
        descriptions.setdefault(shown, []).append(response["description"])
    for status in sorted(descriptions):
        responses[str(status)] = {"description": ", ".join(descriptions[status]), "content": content}


def _dependencies(route: APIRoute) -> Iterator[Any]:
    for hint in get_type_hints(route.endpoint, include_extras=True).values():
        yield from (mark.dependency for mark in getattr(hint, "__metadata__", ()) if isinstance(mark, params.Depends))


def _describe(operation: Json, route: APIRoute, components: Json) -> None:
    raised: list[type[OddsmithError]] = [*ANY_ROUTE]
    for parameter in operation.setdefault("parameters", []):
        parameter["schema"] = _without_null(parameter["schema"])
    for dependency in _dependencies(route):
        if isinstance(dependency, JsonOptions):
            _describe_options(operation, dependency.schema, components, in_query="DELETE" in (route.methods or ()))
            raised += ANY_BODY
        elif isinstance(dependency, RawBody):
            _describe_body(operation, dependency, components)
            raised += [*ANY_BODY, *ANY_TABLE] if dependency.table else ANY_BODY
        elif isinstance(dependency, Accept):
            others = [offer for offer in dependency.offers if offer != JSON]
            operation["responses"][str(route.status_code or 200)]["content"] |= _content(others)
    _describe_errors(operation["responses"], problems(*raised), is_protocol=route.path.startswith("/v2"))
    if NO_KEY in route.dependencies:
        operation["security"] = []


def _add_examples(operations: dict[str, Json]) -> None:
    """They are numbered, since each builds on those before it."""
    for number, file in enumerate(sorted(EXAMPLES.glob("*.json")), 1):
        example = json.loads(file.read_text(encoding="utf-8"))
        operation = operations[example["operation"]]
        shown = {"summary": f"{number}. {example['summary']}", "value": example["body"]}
        operation["requestBody"]["content"][JSON].setdefault("examples", {})[file.stem] = shown
        for parameter in operation["parameters"]:
            if parameter["in"] == "path":
                parameter.setdefault("example", example["path"][parameter["name"]])


def build_document(api: FastAPI, routes: Iterable[APIRoute]) -> Json:
    document = get_openapi(
        title=api.title,
        version=api.version,
        description=api.description,
        routes=api.routes,
        separate_input_output_schemas=False,
    )
    components = document["components"]["schemas"]
    del components["HTTPValidationError"], components["ValidationError"]
    _add_components([Problem, ProtocolError], components)
    operations = {}
    for route in routes:
        for method in route.methods or ():
            operation = document["paths"][route.path][method.lower()]
            _describe(operation, route, components)
            operations[operation["operationId"]] = operation
    _add_examples(operations)
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}]
    return document
