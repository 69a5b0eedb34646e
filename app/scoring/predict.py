"""A request to /predict: which decoder reads it, and how it is answered."""

from typing import Self

from msgspec import Struct

from app.media_types import JSON, NDJSON
from app.model.inputs import DecodedRows
from app.options import parse_options
from app.registry.served import Served
from app.scoring.batch import Observation, ScoredBatch
from app.scoring.clean_json import CleanJson, decode_clean_json, split_clean_json
from app.scoring.encoders import check_explainable, encode_predictions, estimated_bytes
from app.scoring.pipeline import INLINE_ROWS, Encoded, Texts
from app.scoring.schemas import PredictOptions
from app.scoring.table_rows import check_odd_cells, decision_times, decode_table, prediction_needs, read_texts
from app.tables import json_rows
from app.tables.columns import Table
from app.tables.hints import likely_causes
from app.tables.limits import BYTES_PER_ROW, COPIES_OF_TEXT, MAX_ROWS, Limits
from app.tables.upload import Upload

SKIPPED_HEADER = "Oddsmith-Skipped"


class DecodedPrediction(Struct):
    rows: DecodedRows
    options: PredictOptions
    media_type: str
    limits: Limits
    table: Table | None = None  # To say so if its header is the likely cause of a fault.

    def encode(self, batch: ScoredBatch, observation: Observation) -> Encoded:
        if self.options.reasons or self.options.explain:
            check_explainable(batch.served, reasons=bool(self.options.reasons))
        is_skipping = self.options.on_error == "skip"
        if observation.skipped and not is_skipping:
            with likely_causes(self.table or Table([], 0)):
                self.rows.faults.raise_any()
        self.table = None  # Its memory is needed for the answer.
        if self.rows.height > 1:
            self.limits.check_memory(estimated_bytes(batch, self.options, self.media_type))
        body = encode_predictions(batch, self.options, self.media_type)
        return Encoded(body, self.media_type, {SKIPPED_HEADER: observation.skipped} if is_skipping else {})


class PredictRequest:
    __slots__ = ("clean", "media_type", "upload")

    def __init__(self, upload: Upload, media_type: str) -> None:
        self.upload, self.media_type = upload, media_type
        self.clean = split_clean_json(upload.content, upload.pairs) if isinstance(upload.content, bytes) else None

    def __reduce__(self) -> tuple[type["PredictRequest"], tuple[Upload, str]]:
        """A worker splits the body again, which costs less than to send it twice."""
        return PredictRequest, (self.upload, self.media_type)

    def with_upload(self, upload: Upload) -> Self:
        request = type(self).__new__(type(self))  # Without splitting the body again.
        request.upload, request.media_type, request.clean = upload, self.media_type, self.clean
        return request

    def _decode_clean(
        self, clean: CleanJson | None, served: Served, most_rows: int, texts: Texts
    ) -> DecodedPrediction | None:
        if clean is None or clean.options.time_column:
            return None
        if (rows := decode_clean_json(clean, served.scorer.rules, most_rows, texts)) is None:
            return None
        return DecodedPrediction(rows, clean.options, self.media_type, self.upload.limits)

    def _decode_table(self, served: Served, texts: Texts) -> DecodedPrediction:
        body, rules = self.upload.open(), served.scorer.rules
        options = parse_options(PredictOptions, self.upload.pairs, body.options)
        table = body.table(prediction_needs(rules, options, texts))
        del body
        check_odd_cells(table, rules, self.upload.limits)
        if options.id_column:
            self.upload.limits.check_memory(COPIES_OF_TEXT * table[options.id_column].text_bytes())
        rows = decode_table(table, rules, options.decimal, options.id_column)
        if texts and options.record:
            rows.texts = read_texts(table, texts)
        if options.time_column:
            rows.times = decision_times(table, options.time_column, options.time_format, rows.faults)
        return DecodedPrediction(rows, options, self.media_type, self.upload.limits, table)

    def _split_large_body(self) -> CleanJson | None:
        """What might not fit in memory is left to the table decoder, which refuses it."""
        if isinstance(self.upload.content, bytes) or self.upload.first_byte() not in (b"{", b"["):
            return None
        body = self.upload.read()
        fits = json_rows.estimated_bytes(body) < self.upload.limits.memory_bytes
        return split_clean_json(body, self.upload.pairs) if fits else None

    def decode(self, served: Served, texts: Texts = ()) -> DecodedPrediction:
        most_rows = min(MAX_ROWS, self.upload.limits.memory_bytes // BYTES_PER_ROW)
        decoded = self._decode_clean(self.clean or self._split_large_body(), served, most_rows, texts)
        return decoded or self._decode_table(served, texts)

    def decode_if_small(self, served: Served, texts: Texts = ()) -> DecodedPrediction | None:
        if self.media_type not in (JSON, NDJSON):
            return None
        if decoded := self._decode_clean(self.clean, served, INLINE_ROWS, texts):
            return decoded
        return self._decode_table(served, texts) if self.upload.is_small_json else None
