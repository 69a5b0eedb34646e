"""Scoring clean JSON without building a table. Whatever this declines, `predict` answers, with the same result."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import msgspec
from msgspec import UNSET, Raw, UnsetType
from msgspec.structs import astuple

from app.errors import InvalidOption
from app.model.clean_rows import CleanRows
from app.numerics.arrays import logistic
from app.registry.records import Served
from app.tables.faults import Faults
from app.tables.json_rows import estimated_bytes, has_more_keys_than
from app.tables.options import Pairs, parse_options
from app.tables.scanning import count_byte
from app.workflows.predict import BYTES_PER_OBJECT, JSON, Answer, envelope, score_inputs, write_answer
from app.workflows.schemas import PredictOptions
from app.workflows.upload import Upload

_OPTIONS = tuple(name for name in PredictOptions.model_fields if name != "columns")
_FIELDS: list[Any] = [
    ("rows", tuple[()]),  # The rows are cut out first, so that they are read only once.
    ("columns", list[str] | UnsetType, UNSET),
    *((name, str | int | float | bool | None | UnsetType, UNSET) for name in _OPTIONS),
]
_decode_envelope = msgspec.json.Decoder(msgspec.defstruct("Envelope", _FIELDS, forbid_unknown_fields=True)).decode
_decode_names = msgspec.json.Decoder(dict[str, Raw]).decode
_find_rows = re.compile(rb'"rows"\s*:\s*\[').search
_NOT_CLEAN = (ValueError, RecursionError, InvalidOption)


@dataclass(slots=True)
class QuickRequest:
    options: PredictOptions
    rows: bytes  # A JSON array, not yet decoded.
    columns: tuple[str, ...] | None
    count: int  # Of the rows; more if their cells hold brackets.
    data: bytes
    outer_keys: int = 0


@lru_cache(maxsize=256, typed=True)
def _options(pairs: Pairs, *values: Any) -> PredictOptions:
    given = {name: value for name, value in zip(_OPTIONS, values, strict=False) if value is not UNSET}
    return parse_options(PredictOptions, pairs, given)


def parse(data: bytes, pairs: Pairs) -> QuickRequest | None:
    """The options and the undecoded rows, if the body looks like plain JSON with valid options.

    Where the rows end is a guess. It is proved right when they and the rest both decode.
    """
    try:
        if data[:1] == b"[":
            return QuickRequest(_options(pairs), data, None, count_byte(data, b"{"), data)
        found = _find_rows(data)
        if found is None:
            is_row = data[:1] == b"{" and b"}" in data[-3:]
            return QuickRequest(_options(pairs), b"[%b]" % data, None, 1, data) if is_row else None
        start, end = found.end(), data.rfind(b"]")
        if (
            data[start : start + 20].lstrip()[:1] == b"["
            and (later := data.rfind(b'"columns"', max(start, end - 2**16))) > 0
        ):
            end = data.rfind(b"]", 0, later)
        rows, members = data[start - 1 : end + 1], astuple(_decode_envelope(data[:start] + data[max(start, end) :]))
        options, keys = _options(pairs, *members[2:]), len(members) - members.count(UNSET)
        if members[1] is UNSET:
            return QuickRequest(options, rows, None, count_byte(rows, b"{"), data, keys)
        return QuickRequest(options, rows, tuple(members[1]), count_byte(rows, b"[") - 1, data, keys)
    except _NOT_CLEAN:
        return None


class _Readers:
    """A version's decoders, one for each set of names that its callers send."""

    def __init__(self, served: Served, id_column: str | None) -> None:
        self._make = lru_cache(maxsize=16)(partial(_reader, served, id_column))
        self._last: CleanRows | None = None

    def decode(self, request: QuickRequest) -> tuple[CleanRows, list[Any]] | None:
        text, columns = request.rows, request.columns
        if columns is None and self._last is not None:
            try:  # Callers mostly send the names that were sent last, and the decoder refuses any others.
                return self._last, self._last.decode(text)
            except _NOT_CLEAN:
                pass
        try:
            names = tuple(_decode_names(text[1 : text.find(b"}") + 1])) if columns is None else columns
            reader = self._make(names, columns is not None)
            self._last = reader if columns is None else self._last
            return None if reader is None else (reader, reader.decode(text))
        except _NOT_CLEAN:
            return None


def _reader(served: Served, id_column: str | None, names: tuple[str, ...], arrays: bool) -> CleanRows | None:
    try:
        return CleanRows(served.scorer.reader, names, id_column, arrays=arrays)
    except KeyError:
        return None


_readers = lru_cache(maxsize=256)(_Readers)


def _one(decoded: Any, options: PredictOptions, served: Served, reader: CleanRows) -> Answer | None:
    found = reader.one(decoded)
    if found is None:
        return None
    (inputs, name), scorer = found, served.scorer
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
    body = envelope(served, threshold, [{"id": name, **row} if options.id_column else row])
    return Answer(body, 1, label, 0 if options.on_error == "skip" else None)


def answer(request: QuickRequest, served: Served, media_type: str) -> Answer | None:
    options = request.options
    decoded = _readers(served, options.id_column).decode(request)
    if decoded is None or options.columns:
        return None
    reader, rows = decoded
    # The decoder lets a repeated key replace the first. Counting the keys shows that none is repeated.
    keys = request.outer_keys + (len(rows) * reader.width if request.columns is None else 0)
    if not 0 < len(rows) <= request.count or has_more_keys_than(request.data, keys):
        return None
    if len(rows) == 1 and media_type == JSON and not options.explain:
        return _one(rows[0], options, served, reader)
    found = reader.many(rows)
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
    upload.limits.check_table(request.count, 0, BYTES_PER_OBJECT * request.count)
    return answer(request, served, media_type)
