"""Scoring tensors, as the Open Inference Protocol sends them: in the JSON, or in binary after it."""

import math
import struct
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from app.errors import InvalidOption, NoRows, UnreadableBody, listing, quote
from app.media_types import BINARY, JSON
from app.model.artifact import Artifact
from app.model.inputs import DecodedRows
from app.model.values import Value
from app.numerics.arrays import Bools, Floats, Ints
from app.options import describe_fault, parse_options
from app.registry.served import Served
from app.scoring.batch import Observation, ScoredBatch
from app.scoring.pipeline import Encoded, Texts
from app.scoring.schemas import PredictOptions
from app.scoring.table_rows import check_odd_cells, decode_table, read_texts
from app.scoring.tensor_schemas import InferenceRequest, InferenceResponse, Tensor, outputs_of
from app.tables.archives import gunzipped
from app.tables.cells import Cell, normalised
from app.tables.columns import Column, ListColumn, Replacements, Table
from app.tables.json_rows import decode_json
from app.tables.limits import Limits
from app.tables.narrow_floats import shortest_decimals
from app.tables.upload import Upload

NUMERIC_TYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{code}{size}" for name, code in (("INT", "i"), ("UINT", "u")) for size in (1, 2, 4, 8)
}
NARROW_FLOATS = ("FP16", "FP32")
BYTES_PER_TEXT_BYTE = 16  # Short strings, as Python objects.
HEADER_LENGTH = "Inference-Header-Content-Length"
LONGEST_LENGTH = 11  # Digits.


class ArrayColumn(Column):
    """The numbers of a tensor, as an array."""

    has_text = False

    def __init__(self, name: str, values: NDArray[Any]) -> None:
        self.name, self._values = name, values

    def __len__(self) -> int:
        return len(self._values)

    def cells(self) -> list[Cell]:
        return list(self._values.tolist())

    def take(self, rows: Ints) -> Column:
        return ArrayColumn(self.name, self._values[rows])

    def plain(self) -> Floats:
        values = self._values.astype(np.float64)
        values[np.isinf(values)] = np.nan
        return values

    def matches(self, pattern: str) -> Bools:
        return np.zeros(len(self), np.bool_)

    def rewritten(self, replacements: Replacements) -> Floats:
        return np.full(len(self), np.nan)

    def _distinct(self) -> tuple[Column, Ints]:
        values, codes = np.unique(self._values, return_inverse=True)
        return ArrayColumn(self.name, values), codes


Elements = list[Any] | NDArray[Any]


def _column(name: str, elements: Elements) -> Column:
    return ListColumn(name, elements) if isinstance(elements, list) else ArrayColumn(name, elements)


def _from_binary(data: memoryview, datatype: str) -> Elements:
    if datatype != "BYTES":
        return np.frombuffer(data, NUMERIC_TYPES[datatype])
    found, at = [], 0
    while at < len(data):  # Each string is its length in four bytes, then its UTF-8.
        start = at + 4
        at = start + struct.unpack_from("<I", data, at)[0]
        if at > len(data):
            raise ValueError
        found.append(str(data[start:at], "utf-8"))
    return found


def _widened(elements: Elements, datatype: str) -> Elements:
    """Narrow floats as the decimals that they stand for. In JSON, clients write 0.1 as 0.10000000149011612."""
    if not isinstance(elements, list):
        return shortest_decimals(elements)
    are_floats = set(map(type, elements)) == {float}
    given = np.array(elements if are_floats else [cell for cell in elements if isinstance(cell, float)], np.float64)
    with np.errstate(over="ignore"):
        narrow = given.astype(NUMERIC_TYPES[datatype])
    decimals = np.where(np.isinf(narrow), given, shortest_decimals(narrow))
    if are_floats:
        return decimals
    in_turn = iter(decimals.tolist())
    return [next(in_turn) if isinstance(cell, float) else cell for cell in elements]


def _elements(tensor: Tensor, binary: memoryview | None) -> Elements:
    elements: Elements
    if tensor.datatype != "BYTES" and tensor.datatype not in NUMERIC_TYPES:
        raise UnreadableBody(f"The input {quote(tensor.name)} has the unknown datatype {quote(tensor.datatype)}.")
    if binary is None:
        elements = [cell for item in tensor.data or () for cell in (item if isinstance(item, list) else [item])]
    else:
        try:
            elements = _from_binary(binary, tensor.datatype)
        except (ValueError, struct.error):
            raise UnreadableBody(f"The binary data of {quote(tensor.name)} are not {tensor.datatype}.") from None
    if not 1 <= len(tensor.shape) <= 2 or min(tensor.shape) < 0 or math.prod(tensor.shape) != len(elements):
        raise UnreadableBody(
            f"The input {quote(tensor.name)} has {len(elements)} elements, which its shape must match."
        )
    return _widened(elements, tensor.datatype) if tensor.datatype in NARROW_FLOATS else elements


def _id_column(request: InferenceRequest) -> str | None:
    """The input that holds the ids to log the rows under."""
    name = (request.parameters or {}).get("id_column")
    if name is not None and not isinstance(name, str):
        raise UnreadableBody("The parameter `id_column` is the name of an input.")
    return name


def _matrix(request: InferenceRequest, artifact: Artifact) -> Tensor | None:
    """The input that is meant to hold all the features, if there is one. Ids and clusters may stand beside it."""
    beside = _id_column(request), artifact.random_intercept and artifact.random_intercept.column
    inputs = [tensor for tensor in request.inputs if tensor.name not in beside]
    if len(inputs) != 1 or len(inputs[0].shape) != 2:
        return None
    is_one_feature = inputs[0].shape[1] <= 1 and normalised(inputs[0].name) in map(normalised, artifact.by_column)
    return None if is_one_feature else inputs[0]


def _table(request: InferenceRequest, tail: memoryview, artifact: Artifact, limits: Limits) -> Table:
    columns: list[Column] = []
    features, names, matrix = artifact.features, list(artifact.by_column), _matrix(request, artifact)
    at = 0
    for tensor in request.inputs:
        size = (tensor.parameters or {}).get("binary_data_size")
        if size is not None and not (isinstance(size, int) and 0 <= size <= len(tail) - at):
            raise UnreadableBody(f"The binary_data_size of {quote(tensor.name)} runs past the end of the body.")
        if size and tensor.datatype == "BYTES":
            limits.check_memory(BYTES_PER_TEXT_BYTE * (at + size))
        elements = _elements(tensor, None if size is None else tail[at : at + size])
        at += size or 0
        width = tensor.shape[1] if len(tensor.shape) == 2 else 1
        if tensor is matrix and width == len(names) and not any(feature.levels for feature in features):
            columns += [_column(name, elements[place::width]) for place, name in enumerate(names)]
        elif width == 1:
            columns.append(_column(tensor.name, elements))
        else:
            raise UnreadableBody(
                f"Send an input for each of {listing(names, 20)}; if all are numeric, one [n, k] will do."
            )
    if at < len(tail):
        raise UnreadableBody("The body has binary data that no input's binary_data_size accounts for.")
    if len({len(column) for column in columns}) > 1:
        raise UnreadableBody("The inputs have different numbers of rows.")
    if not columns or not len(columns[0]):
        raise NoRows("The inputs hold no rows.")
    limits.check_table(len(columns[0]), len(columns))
    return Table(columns, len(columns[0]))


_NO_OPTIONS = PredictOptions(model="")  # The path names the model.


def _options(request: InferenceRequest) -> PredictOptions:
    """The protocol has none of its own, so they travel as parameters."""
    given = {name: value for name, value in (request.parameters or {}).items() if name in ("positive", "threshold")}
    return parse_options(PredictOptions, (), {"model": "", **given}) if given else _NO_OPTIONS


def _output_values(name: str, batch: ScoredBatch) -> Value:
    if name == "probabilities":
        return np.asarray(batch.probabilities).T.ravel()
    if name == "points":
        return batch.served.scorer.points(batch.log_odds)
    return batch.label if name == "label" else batch.probability


@dataclass(slots=True)
class DecodedTensors:
    rows: DecodedRows
    request: InferenceRequest
    options: PredictOptions

    def encode(self, batch: ScoredBatch, observation: Observation) -> Encoded:
        self.rows.faults.raise_any()
        offered = outputs_of(batch.served.artifact)
        wishes: dict[str, Any] = {output.name: output.parameters for output in self.request.outputs or ()}
        if lacking := [name for name in wishes if name not in offered]:
            raise InvalidOption(f"This model has no output {quote(lacking[0])}; it has {listing(offered)}.")
        all_binary = (self.request.parameters or {}).get("binary_data_output")
        outputs, tail = [], []
        for name, parameters in (wishes or dict.fromkeys(offered)).items():
            tensor = offered[name]
            tensor.shape[0] = self.rows.height
            values = np.asarray(_output_values(name, batch), NUMERIC_TYPES[tensor.datatype])
            if (parameters or {}).get("binary_data", all_binary):
                tail.append(values.tobytes())
                tensor.parameters = (tensor.parameters or {}) | {"binary_data_size": values.nbytes}
            else:
                tensor.data = values.tolist()
            outputs.append(tensor)
        notes = "; ".join(f"{code}:{column} in {len(rows)} of the rows" for code, column, rows in batch.warnings)
        about: dict[str, Any] = {}
        if batch.log is not None:
            about = {"logged": batch.log.has_rows, "id_prefix": batch.log.id_prefix}
        if notes:
            about["warnings"] = notes
        response = InferenceResponse(
            model_name=batch.served.name,
            model_version=str(batch.served.version),
            id=self.request.id,
            parameters=about or None,
            outputs=outputs,
        )
        head = response.model_dump_json().encode()
        return Encoded(b"".join([head, *tail]), BINARY, {HEADER_LENGTH: len(head)}) if tail else Encoded(head, JSON)


@dataclass(slots=True)
class TensorRequest:
    upload: Upload
    header_length: str | None  # That of the JSON, if binary data follow it.

    def with_upload(self, upload: Upload) -> Self:
        return replace(self, upload=upload)

    def _json_length(self, body: bytes) -> int:
        if not self.header_length:
            return len(body)
        if not self.header_length.isdecimal() or len(self.header_length) > LONGEST_LENGTH:
            raise UnreadableBody(f"{HEADER_LENGTH} is not a length.")
        if int(self.header_length) > len(body):
            raise UnreadableBody(f"{HEADER_LENGTH} runs past the end of the body.")
        return int(self.header_length)

    def decode(self, served: Served, texts: Texts = ()) -> DecodedTensors:
        limits = self.upload.limits
        body = gunzipped(self.upload.read(), limits)
        length = self._json_length(body)
        try:
            request = InferenceRequest.model_validate(decode_json(body[:length], limits))
        except ValidationError as error:
            raise UnreadableBody(describe_fault(error.errors()[0])) from None
        table = _table(request, memoryview(body)[length:], served.artifact, limits)
        check_odd_cells(table, served.scorer.rules, limits)
        rows = decode_table(table, served.scorer.rules, id_column=_id_column(request))
        if texts:
            rows.texts = read_texts(table, texts)
        return DecodedTensors(rows, request, _options(request))

    def decode_if_small(self, served: Served, texts: Texts = ()) -> DecodedTensors | None:
        return self.decode(served, texts) if self.upload.is_small_json else None
