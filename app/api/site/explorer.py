"""The page at /docs: Swagger UI, on the OpenAPI document as a person at its forms needs it.

Swagger UI fills every field with a sample or a default and sends it, and shows an option once for each way in which it
can be sent. So in this copy of the document an option has one place, and nothing to be filled in with.
"""

import asyncio
import json
from copy import deepcopy
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Request
from starlette.responses import HTMLResponse

from app.api.access import ADMIN_KEY
from app.api.openapi import FORM, Json
from app.api.site.frame import SITE_HEADERS
from app.media_types import JSON

router = APIRouter()
USUAL = ("data", "model", "target", "score", "features", "groups", "method")
RARE = ("time_column", "time_format", "decimal", "columns")
POLICY = "default-src 'self' 'unsafe-inline' data: blob:; base-uri 'none'; frame-ancestors 'none'"


def _without_default(parameter: Json) -> Json:
    default = parameter["schema"].pop("default", None)
    if default not in (None, []):
        parameter["description"] += f" By default `{default if isinstance(default, str) else json.dumps(default)}`."
    return parameter


def _blank_form(form: Json, needed: list[str]) -> None:
    """The required fields come first, and then the usual ones. A field starts as its example, so that is empty."""
    form["required"] = [*form["required"], *needed]
    names = sorted(form["properties"], key=lambda name: (name not in form["required"], name not in USUAL, name in RARE))
    form["properties"] = {name: form["properties"][name] for name in names}
    for name, field in form["properties"].items():
        if name != "data":
            field["example"] = [] if field.get("type") == "array" else ""


def _show_options_once(operation: Json, schemas: Json) -> None:
    """A table goes with its options as JSON or as a form. Any other file would need them in the query too."""
    body = operation.get("requestBody", {})
    if FORM not in body.get("content", ()):
        return
    body["content"] = {kind: body["content"][kind] for kind in (JSON, FORM)}
    name = body["content"][FORM]["schema"]["$ref"].rpartition("/")[2]
    _blank_form(schemas[name], schemas[f"{name.removesuffix('Form')}Options"].get("required", []))
    operation["parameters"] = [parameter for parameter in operation["parameters"] if parameter["in"] != "query"]


def explorer_document(document: Json) -> Json:
    document = deepcopy(document)
    for operation in (operation for methods in document["paths"].values() for operation in methods.values()):
        _show_options_once(operation, document["components"]["schemas"])
        parameters: list[Any] = sorted(operation["parameters"], key=lambda parameter: not parameter.get("required"))
        operation["parameters"] = list(map(_without_default, parameters))
    return document


def _page(document: Json) -> str:
    spec = json.dumps(explorer_document(document)).replace("<", "\\u003c")
    return files("app.api.site").joinpath("explorer.html").read_text(encoding="utf-8").replace("DOCUMENT", spec, 1)


@router.get("/docs", dependencies=[ADMIN_KEY])
async def explorer(request: Request) -> HTMLResponse:
    page = await asyncio.to_thread(lambda: _page(request.app.openapi()))
    return HTMLResponse(page, headers=SITE_HEADERS | {"Content-Security-Policy": POLICY})
