"""Writes the client's generated modules. Run it with `make client`.

The answers and the options come from the service's OpenAPI document, and the sync client from the async one.
"""

import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from app.api.application import ROUTERS, ROUTES
from app.api.openapi import build_document

Json = dict[str, Any]
PACKAGE = Path(__file__).parent / "oddsmith_client"
NOTICE = "# Generated from {} by `make client`. Do not edit.\n"
WIDTH = 108
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
FORMATS = {"date": "datetime.date", "date-time": "datetime.datetime"}
# Each set of options, and the operation that takes it.
OPTIONS = {
    "DescribeOptions": "describe",
    "TrainOptions": "train",
    "PredictOptions": "predict",
    "EvaluateOptions": "evaluate",
    "MonitorOptions": "monitor_table",
    "LiveMonitorOptions": "monitor_live",
    "RecalibrateOptions": "recalibrate",
    "PairedOptions": "compare_on_rows",
    "Promotion": "import_version",
    "ExportOptions": "export_version",
    "LogSettings": "turn_log_on",
    "ListingOptions": "list_predictions",
    "OutcomesOptions": "post_outcomes",
}
# Options that are a method's own arguments, or that the client sets.
NOT_KEYWORDS = {"model", "models", "format", "limit", "after"}
MOMENTS = {"since", "until", "test_from"}
ASYNC_TO_SYNC = {
    r"from anyio import sleep": "from time import sleep",
    r"await run_sync\(([\w.]+)(?:, )?": r"\1(",
    r"\b(?:async|await) ": "",
    r"\bAsync(?=[A-Z])": "",
    r"\basync_": "",
    r"\baclose\b": "close",
    r"__a(enter|exit)__": r"__\1__",
}


def docstring(schema: Json) -> str:
    text = schema.get("description", "").replace("\\", "\\\\").replace('"', "'")
    lines = "\n    ".join(textwrap.wrap(text, WIDTH))
    return f'    """{lines}"""\n' if lines else ""


def references(part: Any) -> Iterator[str]:
    """The names of the schemas that a part of the document refers to."""
    if isinstance(part, dict):
        if "$ref" in part:
            yield part["$ref"].rpartition("/")[2]
        part = list(part.values())
    if isinstance(part, list):
        for member in part:
            yield from references(member)


def union(members: list[str]) -> str:
    return " | ".join(dict.fromkeys(members))


def answer_type(schema: Json) -> str:
    if "$ref" in schema:
        return next(references(schema))
    if "anyOf" in schema:
        return union([answer_type(member) for member in schema["anyOf"]])
    kind = schema.get("type")
    if "enum" in schema:  # A later service may have more values.
        return f"Literal{schema['enum']} | {SCALARS[schema['type']]}"
    if kind == "array":
        members = schema.get("prefixItems", [schema.get("items", {})])
        return f"list[{union([answer_type(member) for member in members])}]"
    if kind == "object":
        values = schema.get("additionalProperties")
        return f"dict[str, {answer_type(values) if isinstance(values, dict) else 'Any'}]"
    return "Any" if kind is None else FORMATS.get(schema.get("format", ""), SCALARS[kind])


def answer_field(name: str, schema: Json, *, is_required: bool) -> str:
    annotation, default = answer_type(schema), schema.get("default")
    if is_required:
        return f"{name}: {annotation}"
    if default is None:
        return f"{name}: {annotation.removesuffix(' | None')} | None = None"
    if "$ref" in schema:
        return f"{name}: {annotation} = Field(default={default!r}, validate_default=True)"
    return f"{name}: {annotation} = {default!r}"


def answers_module(operations: dict[str, Json], schemas: Json) -> str:
    """Every schema that an answer can hold, each after those that it refers to."""
    needs: dict[str, list[str]] = {}
    waiting = sorted(references([operation["responses"] for operation in operations.values()]))
    while waiting:
        name = waiting.pop()
        if name not in needs:
            needs[name] = sorted(references(schemas[name]))
            waiting += needs[name]
    source = '"""The answers of the service."""\n\nimport datetime\nfrom typing import Any, Literal\n\n'
    source += "from pydantic import Field\n\nfrom oddsmith_client.answer import Answer\n"
    for name in TopologicalSorter(dict(sorted(needs.items()))).static_order():
        schema = schemas[name]
        source += f"class {name}(Answer):\n{docstring(schema)}"
        for field, own in schema["properties"].items():
            source += f"    {answer_field(field, own, is_required=field in schema.get('required', []))}\n"
            source += docstring(own)
    return source


def option_type(schema: Json, *, is_member: bool = False) -> str:
    if "anyOf" in schema:
        return union([option_type(member) for member in schema["anyOf"] if member.get("type") != "null"])
    if "enum" in schema:
        return f"Literal{schema['enum']}"
    if schema["type"] == "array":
        member = option_type(schema["items"], is_member=True)
        return f"{member} | Sequence[{member}]"
    if schema["type"] == "object":
        return f"Mapping[str, {option_type(schema['additionalProperties'], is_member=True)}]"
    if is_member and schema == {"type": "string"}:  # A cell's value, which may be given as a number.
        return "str | float"
    return SCALARS[schema["type"]]


def options_module(operations: dict[str, Json], schemas: Json) -> str:
    source = '"""The keywords of the client\'s methods. One that is None is not sent."""\n\nimport datetime\n'
    source += "from collections.abc import Mapping, Sequence\nfrom typing import Literal, TypedDict\n"
    for name, operation_id in OPTIONS.items():
        operation = operations[operation_id]
        if name in schemas:
            fields = schemas[name]["properties"]
        else:
            fields = {own["name"]: own["schema"] for own in operation["parameters"] if own["in"] == "query"}
        source += f'class {name}(TypedDict, total=False):\n    """Of `{operation["route"]}`."""\n'
        for field, own in fields.items():
            if field not in NOT_KEYWORDS:
                annotation = "str | datetime.date" if field in MOMENTS else option_type(own)
                source += f"    {field}: {annotation} | None\n{docstring(own)}"
    return source


def sync_module(source: str) -> str:
    for pattern, replacement in ASYNC_TO_SYNC.items():
        source = re.sub(pattern, replacement, source)
    return source


def formatted(source: str, name: str) -> str:
    for command in (["check", "--fix-only", "--select=F401,I"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--quiet", f"--stdin-filename={PACKAGE / name}"]
        source = subprocess.check_output(ruff, input=source, encoding="utf-8")
    return source


def openapi_document() -> Json:
    api = FastAPI(generate_unique_id_function=lambda route: route.name)
    for router in ROUTERS:
        api.include_router(router)
    return build_document(api, ROUTES)


def modules(document: Json) -> dict[str, str]:
    """What each generated file should hold."""
    operations = {
        operation["operationId"]: operation | {"route": f"{method.upper()} {path}"}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
        if not path.startswith("/v2")
    }
    schemas, from_document = document["components"]["schemas"], NOTICE.format("the OpenAPI document")
    sources = {
        "schemas.py": from_document + answers_module(operations, schemas),
        "options.py": from_document + options_module(operations, schemas),
    }
    for original in sorted(PACKAGE.glob("async_*.py")):
        source = NOTICE.format(original.name) + sync_module(original.read_text(encoding="utf-8"))
        sources[original.name.removeprefix("async_")] = source
    return {name: formatted(source, name) for name, source in sources.items()}


if __name__ == "__main__":
    for file_name, content in modules(openapi_document()).items():
        (PACKAGE / file_name).write_text(content, encoding="utf-8")
