"""A JSON body on its way to the fast decoder: its options are read first, and its rows only once.

Where the rows lie is a guess. The guess is proved right when they and the rest of the body both decode.
"""

import re
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType
from msgspec.structs import asdict

from app.errors import InvalidOption
from app.model.inputs import DecodedRows, InputRules
from app.options import Pairs, parse_options
from app.scoring.clean_rows import CleanRowDecoder, RowShape
from app.scoring.schemas import PredictOptions
from app.tables.json_rows import has_more_keys_than

MOST_SHAPES = 16  # Whose decoders a version keeps.
BYTES_AFTER_ROWS = 2**16  # In which a list of `columns` is looked for.
MOST_ENVELOPES = 8192  # Callers send the same options again and again, so those of a usual size are parsed once.
USUAL_ENVELOPE_BYTES = 1000
_NOT_CLEAN = (ValueError, RecursionError, InvalidOption)
_OPTION_NAMES = tuple(name for name in PredictOptions.model_fields if name != "columns")
_OPTION = str | int | float | bool | None | UnsetType
_ENVELOPE_FIELDS: list[Any] = [
    ("rows", tuple[()]),
    ("columns", list[str] | UnsetType, UNSET),
    ("positive", _OPTION | list[str | int | float], UNSET),
    *((name, _OPTION, UNSET) for name in _OPTION_NAMES if name != "positive"),
]
_decode_envelope = msgspec.json.Decoder(
    msgspec.defstruct("Envelope", _ENVELOPE_FIELDS, forbid_unknown_fields=True)
).decode
_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode
_find_rows = re.compile(rb'"rows"\s*:\s*(?P<rows>\[)\s*(?P<first_array>\[)?').search


class CleanJson(Struct):
    """A body that looks like plain JSON with valid options."""

    body: bytes
    options: PredictOptions
    rows: bytes  # A JSON array, not yet decoded.
    columns: tuple[str, ...] | None = None  # If the rows are arrays.
    keys_beside_rows: int = 0
    is_one_row: bool = False


class _Envelope(Struct):
    """What stands beside the rows."""

    options: PredictOptions
    columns: tuple[str, ...] | None
    keys: int


def _read_envelope(pairs: Pairs, text: bytes) -> _Envelope:
    given = {name: value for name, value in asdict(_decode_envelope(text)).items() if value is not UNSET}
    columns = given.get("columns")
    options = parse_options(PredictOptions, pairs, {name: given[name] for name in _OPTION_NAMES if name in given})
    return _Envelope(options, None if columns is None else tuple(columns), len(given))


_read_usual_envelope = lru_cache(maxsize=MOST_ENVELOPES)(_read_envelope)


@lru_cache(maxsize=MOST_ENVELOPES)
def _options(pairs: Pairs) -> PredictOptions:
    return parse_options(PredictOptions, pairs)


def _split_envelope(body: bytes, pairs: Pairs, opening: re.Match[bytes]) -> CleanJson:
    """The rows end at the last bracket, unless they are arrays and the list of `columns` follows them."""
    start, end = opening.start("rows"), body.rindex(b"]")
    if opening["first_array"] and (columns_at := body.rfind(b'"columns"', max(start, end - BYTES_AFTER_ROWS))) >= 0:
        end = body.rindex(b"]", 0, columns_at)
    text = body[: start + 1] + body[end:]
    envelope = (_read_usual_envelope if len(text) <= USUAL_ENVELOPE_BYTES else _read_envelope)(pairs, text)
    return CleanJson(body, envelope.options, body[start : end + 1], envelope.columns, envelope.keys)


def split_clean_json(body: bytes, pairs: Pairs) -> CleanJson | None:
    """For a bare array of rows, an object with `rows` and options, or one bare row."""
    try:
        if body[:1] == b"[":
            return CleanJson(body, _options(pairs), body)
        if body[:1] != b"{" or b"}" not in body[-3:]:
            return None
        if opening := _find_rows(body):
            return _split_envelope(body, pairs, opening)
        return CleanJson(body, _options(pairs), b"[%b]" % body, is_one_row=True)
    except _NOT_CLEAN:
        return None


class _Decoders:
    """A version's decoders, one for each shape of row that its callers send."""

    def __init__(self) -> None:
        self._by_shape: dict[RowShape, CleanRowDecoder | None] = {}
        self._last_for_objects: dict[str | None, CleanRowDecoder] = {}  # By id column.

    def _for_shape(self, rules: InputRules, shape: RowShape) -> CleanRowDecoder | None:
        if shape not in self._by_shape:
            if len(self._by_shape) >= MOST_SHAPES:
                self._by_shape.clear()
                self._last_for_objects.clear()
            self._by_shape[shape] = CleanRowDecoder.of(rules, shape)
        return self._by_shape[shape]

    def parse(self, rules: InputRules, given: CleanJson) -> tuple[CleanRowDecoder, list[msgspec.Struct]] | None:
        """Raises what msgspec raises for rows that are not clean."""
        id_column = given.options.id_column
        if given.columns is not None:
            decoder = self._for_shape(rules, RowShape(given.columns, True, id_column))
            return None if decoder is None else (decoder, decoder.parse(given.rows))
        if last := self._last_for_objects.get(id_column):
            try:  # Callers mostly send the names that were sent last, and the decoder refuses any others.
                return last, last.parse(given.rows)
            except _NOT_CLEAN:
                pass
        first_row = given.rows[1 : given.rows.find(b"}") + 1]
        decoder = self._for_shape(rules, RowShape(tuple(_decode_members(first_row)), False, id_column))
        if decoder is None or decoder is last:
            return None
        self._last_for_objects[id_column] = decoder
        return decoder, decoder.parse(given.rows)


_decoders: WeakKeyDictionary[InputRules, _Decoders] = WeakKeyDictionary()


def decode_clean_json(
    given: CleanJson, rules: InputRules, most_rows: int, texts: tuple[str, ...] = ()
) -> DecodedRows | None:
    """None if the rows are not clean after all, or are more than `most_rows`. `texts` are columns to keep as sent."""
    decoders = _decoders.get(rules) or _decoders.setdefault(rules, _Decoders())
    try:
        found = None if given.options.columns else decoders.parse(rules, given)
    except _NOT_CLEAN:
        return None
    if found is None:
        return None
    decoder, rows = found
    # msgspec lets a repeated key replace the first. Counting the keys shows that none is repeated.
    keys = given.keys_beside_rows + (len(rows) * decoder.width if given.columns is None else 0)
    if not 0 < len(rows) <= (1 if given.is_one_row else most_rows) or has_more_keys_than(given.body, keys):
        return None
    decoded = decoder.one(rows[0]) if len(rows) == 1 else decoder.many(rows)
    if texts and decoded is not None:
        decoded.texts = decoder.texts(rows, texts)
    return decoded
