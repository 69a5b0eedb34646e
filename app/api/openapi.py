"""The OpenAPI document. Routes read their own bodies and options, so they declare them here, from the same schemas."""

import json
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from app import errors
from app.api.access import PROBES
from app.api.problems import PROBLEM, Problem, ProtocolError, status_of
from app.errors import OddsmithError
from app.schema import Schema
from app.tables.options import containers
from app.workflows.predict import CSV, JSON, NDJSON, PARQUET

_PACKAGE = Path(__file__).parents[1]
# Beside the package in a checkout, and inside it in a wheel.
EXAMPLES = next(path for path in (_PACKAGE / "openapi_examples", _PACKAGE.parent / "openapi_examples") if path.exists())
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
BINARY = {"type": "string", "format": "binary"}
Errors = Sequence[type[OddsmithError]]
ANY_ROUTE: Errors = (
    errors.Unauthorized,
    errors.Forbidden,
    errors.InvalidOption,
    errors.Internal,
    errors.Busy,
    errors.Unavailable,
)
ANY_BODY: Errors = (errors.UnreadableBody, errors.TooLarge)
ANY_TABLE: Errors = (errors.UnknownColumn, errors.DuplicateColumn, errors.NoRows, errors.InvalidRows)
ROWS = {
    "rows": {
        "type": "array",
        "items": {"anyOf": [{"type": "object", "additionalProperties": True}, {"type": "array", "items": {}}]},
        "description": "The table: a list of objects, or of arrays when `columns` names their cells.",
    },
    "columns": {"type": "array", "items": {"type": "string"}, "description": "The names of the cells of array rows."},
}
HEADERS = {
    "Idempotency-Key": "For 24 hours, the same key with the same request returns the first answer.",
    "Prefer": "`respond-async` answers 202 at once, with a job to follow.",
    "Oddsmith-Model": "The version that scored, such as `churn@3`.",
    "Oddsmith-Skipped": "With `on_error=skip`, the number of rows that were not scored.",
}


class Declaration:
    """What a route takes and gives."""

    def __init__(
        self,
        answers: dict[int, type[Schema] | None],
        *,
        also: Sequence[str] = (),
        query: type[Schema] | None = None,
        body: Sequence[type[Schema]] = (),
        table: type[Schema] | None = None,
        raises: Errors = (),
        headers: Sequence[str] = (),
        answer_headers: Sequence[str] = (),
    ) -> None:
        self.answers, self.also, self.query, self.body, self.table = answers, also, query or table, body, table
        self.raises = [*ANY_ROUTE, *raises, *(ANY_BODY if body or table else ()), *(ANY_TABLE if table else ())]
        self.headers, self.answer_headers = headers, answer_headers

    @property
    def schemas(self) -> list[type[Schema]]:
        return [schema for schema in (*self.answers.values(), *self.body, self.query) if schema]


def declared(answers: dict[int, type[Schema] | None], **rest: Any) -> dict[str, Any]:
    """The keywords of a route's decorator."""
    declarations.append(Declaration(answers, **rest))
    return {
        "status_code": next(iter(answers)),
        "response_model": None,
        "openapi_extra": {"x-declared": len(declarations) - 1},
    }


declarations: list[Declaration] = []


def _reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}


def _flat(schema: type[Schema], components: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The options as a query or a form writes them: never null, with no default to send, and a mapping as key:value."""
    fields = {}
    for name, field in components[schema.__name__]["properties"].items():
        choices = [choice for choice in field.get("anyOf", [field]) if choice.get("type") != "null"]
        flat = {"type": "string"} if len(choices) > 1 else {k: v for k, v in choices[0].items() if k != "default"}
        if containers(schema)[name][0] is dict:
            flat = {"type": "array", "items": {"type": "string", "pattern": ":"}}
        fields[name] = flat | {"description": field["description"]}
    return fields


def _table_body(schema: type[Schema], components: dict[str, Any]) -> dict[str, Any]:
    name = schema.__name__.removesuffix("Options")
    components[f"{name}Request"] = {
        "type": "object",
        "description": "Rows and options. Each option may go in the query instead.",
        "properties": components[schema.__name__]["properties"] | ROWS,
        "required": ["rows"],
    }
    components[f"{name}Form"] = {
        "type": "object",
        "description": "A file and options.",
        "properties": {"data": BINARY | {"description": "The table, in any format."}} | _flat(schema, components),
        "required": ["data"],
    }
    files = {kind: {"schema": BINARY} for kind in (CSV, NDJSON, PARQUET, XLSX, "application/octet-stream")}
    return {
        JSON: {"schema": _reference(f"{name}Request")},
        "multipart/form-data": {"schema": _reference(f"{name}Form")},
    } | files


def _responses(own: Declaration, path: str) -> dict[str, Any]:
    responses: dict[str, Any] = {}
    for status, schema in own.answers.items():
        content = {JSON: {"schema": _reference(schema.__name__)}} if schema else {}
        for kind in own.also if status != 202 else ():
            content[kind] = {
                "schema": {"type": "object"} if kind == JSON else {"type": "string"} if "text/" in kind else BINARY
            }
        responses[str(status)] = {"description": HTTPStatus(status).phrase} | ({"content": content} if content else {})
        if own.answer_headers:
            responses[str(status)]["headers"] = {
                name: {"description": HEADERS[name], "schema": {"type": "string"}} for name in own.answer_headers
            }
    is_protocol = path.startswith("/v2")
    codes: dict[int, dict[str, None]] = {}
    for error in own.raises:
        status = 400 if is_protocol and status_of(error) == 422 else status_of(error)
        codes.setdefault(status, {})[f"`{error.code}`"] = None
    content = (
        {JSON: {"schema": _reference("ProtocolError")}} if is_protocol else {PROBLEM: {"schema": _reference("Problem")}}
    )
    return responses | {
        str(status): {"description": ", ".join(codes[status]), "content": content} for status in sorted(codes)
    }


def _describe(operation: dict[str, Any], path: str, own: Declaration, components: dict[str, Any]) -> None:
    parameters = operation.setdefault("parameters", [])
    required = components[own.query.__name__].get("required", ()) if own.query and not own.table else ()
    for name, field in _flat(own.query, components).items() if own.query else ():
        parameters.append(
            {
                "name": name,
                "in": "query",
                "required": name in required,
                "description": field.pop("description"),
                "schema": field,
            }
        )
    parameters += [
        {"name": name, "in": "header", "description": HEADERS[name], "schema": {"type": "string"}}
        for name in own.headers
    ]
    if own.table:
        operation["requestBody"] = {"required": True, "content": _table_body(own.table, components)}
    elif own.body:
        choices = [_reference(schema.__name__) for schema in own.body]
        operation["requestBody"] = {
            "required": True,
            "content": {JSON: {"schema": {"anyOf": choices} if choices[1:] else choices[0]}},
        }
    operation["responses"] = _responses(own, path)
    if path in PROBES:
        operation["security"] = []


def _add_examples(operations: dict[str, dict[str, Any]]) -> None:
    for file in sorted(EXAMPLES.glob("*.json")):
        example = json.loads(file.read_text(encoding="utf-8"))
        operation = operations[example["operation"]]
        shown = {"summary": example["summary"], "value": example["body"]}
        operation["requestBody"]["content"][JSON].setdefault("examples", {})[file.stem] = shown
        for parameter in operation["parameters"]:
            if parameter["in"] == "path":
                parameter.setdefault("example", example["path"][parameter["name"]])


def build_document(api: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=api.title, version=api.version, description=api.description, routes=api.routes)
    schemas: list[type[Schema]] = [Problem, ProtocolError, *(schema for own in declarations for schema in own.schemas)]
    _, definitions = models_json_schema(
        [(schema, "validation") for schema in dict.fromkeys(schemas)], ref_template="#/components/schemas/{model}"
    )
    components = definitions["$defs"]
    operations = {}
    for path, methods in document["paths"].items():
        for operation in methods.values():
            _describe(operation, path, declarations[operation.pop("x-declared")], components)
            operations[operation["operationId"]] = operation
    _add_examples(operations)
    document["components"] = {"schemas": components, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
    document["security"] = [{"key": []}]
    return document
