"""The option `model` of a request whose table a worker will read. The server needs it first, to find the version."""

from app.api.threads import on_thread
from app.errors import InvalidOption
from app.options import parse_options, refuse_unknown
from app.schema import Schema
from app.tables.peek import model_beside_rows, option_beside_rows
from app.tables.upload import Upload
from app.workflows.mending_schemas import ComparedModels, PairedOptions


async def optional_model(upload: Upload, schema: type[Schema]) -> str | None:
    """A small body's options are all checked here, so that a bad one is reported ahead of an unknown model."""
    if upload.is_small_json:
        name: str | None = getattr(parse_options(schema, upload.pairs, upload.open().options), "model", None)
        return name
    query = dict(upload.pairs)
    if "model" in query or "score" in query:
        return query.get("model")
    return await on_thread(upload.size, model_beside_rows, upload)


async def required_model(upload: Upload, schema: type[Schema]) -> str:
    name = await optional_model(upload, schema)
    if name is None:
        parse_options(schema, upload.pairs)  # Its error is the better one if `model` is misspelt.
        raise InvalidOption("`model` is required.")
    return name


async def compared_models(upload: Upload) -> list[str]:
    """The option `models` of `POST /compare`."""
    if upload.is_small_json:
        return parse_options(PairedOptions, upload.pairs, upload.open().options).models
    refuse_unknown(dict(upload.pairs), PairedOptions.model_fields)
    in_query = [pair for pair in upload.pairs if pair[0] == "models"]
    in_body = None if in_query else await on_thread(upload.size, option_beside_rows, upload, "models")
    return parse_options(ComparedModels, in_query, {"models": in_body}).models
