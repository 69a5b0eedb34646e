"""Scoring clean JSON without building a table. Whatever this declines, `predict` answers, with the same result."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import UNSET, Raw, UnsetType
from msgspec.structs import astuple

from app.errors import InvalidOption
from app.model.clean_rows import CleanRows
from app.numerics.arrays import logistic
from app.registry.records import Served
from app.tables.faults import Faults
from app.tables.json_rows import estimated_bytes
from app.tables.options import Pairs, parse_options
from app.tables.scanning import count_byte
from app.workflows.predict import BYTES_PER_OBJECT, JSON, Answer, envelope, score_inputs, write_answer
from app.workflows.schemas import PredictOptions
from app.workflows.upload import Upload

_OPTIONS = tuple(PredictOptions.model_fields)
_FIELDS: list[Any] = [
    ("rows", list[Raw]),
    ("columns", list[str] | UnsetType, UNSET),
    *((name, str | int | float | bool | None | UnsetType, UNSET) for name in _OPTIONS),
]
_decode_envelope = msgspec.json.Decoder(msgspec.defstruct("Envelope", _FIELDS, forbid_unknown_fields=True)).decode
_decode_array = msgspec.json.Decoder(list[Raw]).decode
_decode_names = msgspec.json.Decoder(dict[str, Raw]).decode
_NOT_CLEAN = (ValueError, RecursionError, InvalidOption)


@dataclass(slots=True)
class QuickRequest:
    options: PredictOptions
    rows: list[Any]  # Not yet decoded.
    columns: tuple[str, ...] | None
    data: bytes
    outer_keys: int


@lru_cache(maxsize=256, typed=True)
def _options(pairs: Pairs, *values: Any) -> PredictOptions:
    given = {name: value for name, value in zip(_OPTIONS, values, strict=False) if value is not UNSET}
    return parse_options(PredictOptions, pairs, given)


def parse(data: bytes, pairs: Pairs) -> QuickRequest | None:
    """The options and the undecoded rows, if the body is plain JSON with valid options."""
    try:
        if data[:1] == b"[":
            return QuickRequest(_options(pairs), _decode_array(data), None, data, 0)
        if data.find(b'"rows"') < 0:
            return (
                QuickRequest(_options(pairs), [data], None, data, 0) if data[:1] == b"{" and b"}" in data[-3:] else None
            )
        members = astuple(_decode_envelope(data))
        columns = None if members[1] is UNSET else tuple(members[1])
        return QuickRequest(
            _options(pairs, *members[2:]), members[0], columns, data, len(members) - members.count(UNSET)
        )
    except _NOT_CLEAN:
        return None


@lru_cache(maxsize=256)
def _reader(served: Served, names: tuple[str, ...], id_column: str | None, arrays: bool) -> CleanRows | None:
    try:
        return CleanRows(served.scorer.reader, names, id_column, arrays=arrays)
    except (KeyError, ValueError):
        return None


def _one(request: QuickRequest, served: Served, reader: CleanRows) -> Answer | None:
    found = reader.one(request.rows[0])
    if found is None:
        return None
    (inputs, name), options, scorer = found, request.options, served.scorer
    log_odds = float(scorer.log_odds(inputs))
    if not math.isfinite(log_odds):
        return None
    threshold = served.artifact.threshold if options.threshold is None else options.threshold
    probability = logistic(log_odds)
    label = int(probability >= threshold)
    row = {"probability": probability, "label": label, "label_name": served.outcomes[label]}
    values = inputs.values
    if outside := [column for column, low, high in scorer.ranges if not low <= values[column] <= high]:
        row["warnings"] = [{"code": "extrapolation", "column": column} for column in outside]
    return Answer(envelope(served, threshold, [{"id": name, **row} if options.id_column else row]), 1, label)


def _reader_for(request: QuickRequest, served: Served) -> CleanRows | None:
    columns, data = request.columns, request.data
    names = columns or tuple(_decode_names(request.rows[0]))
    # The decoder lets a repeated key replace the first. Counting the keys shows that none is repeated.
    keys = request.outer_keys + (len(request.rows) * len(names) if columns is None else 0)
    if count_byte(data, b":") != keys and data.count(b'":') != keys:
        return None
    return _reader(served, names, request.options.id_column, columns is not None)


def answer(request: QuickRequest, served: Served, media_type: str) -> Answer | None:
    options = request.options
    try:
        reader = _reader_for(request, served) if request.rows else None
        if reader is None:
            return None
        if len(request.rows) == 1 and media_type == JSON and not options.explain:
            return _one(request, served, reader)
        found = reader.many(request.rows)
    except _NOT_CLEAN:
        return None
    if found is None:
        return None
    scored = score_inputs(served, found[0], Faults(), {})
    scored.ids = found[1]
    return None if scored.faults.found else write_answer(served, scored, options, media_type)


def answer_upload(upload: Upload, served: Served, media_type: str) -> Answer | None:
    """For a body of any size. What might not fit in memory is left to the table reader, which estimates that."""
    if upload.first_byte() not in (b"{", b"["):
        return None
    data = upload.read()
    request = parse(data, upload.pairs) if estimated_bytes(data) < upload.limits.memory_bytes else None
    if request is None or request.options.explain:
        return None
    upload.limits.check_table(len(request.rows), 0, BYTES_PER_OBJECT * len(request.rows))
    return answer(request, served, media_type)
