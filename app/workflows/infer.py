"""Scoring tensors, as the Open Inference Protocol sends them: in the JSON, or in binary after it."""

import math
import struct
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from app.errors import NoRows, UnreadableBody, listing, quote
from app.model.artifact import Feature
from app.numerics.arrays import Bools, Floats, Ints
from app.registry.records import Served
from app.schema import Schema, omitted
from app.tables.archives import gunzipped
from app.tables.cells import Cell, fold
from app.tables.columns import Column, ListColumn, Replacements, Table
from app.tables.faults import Faults
from app.tables.json_rows import decode_json
from app.tables.limits import Limits
from app.tables.narrow_floats import shortest_decimals
from app.tables.options import explain
from app.workflows.predict import Answer, score_table
from app.workflows.upload import Upload

NUMERIC_TYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{code}{size}" for name, code in (("INT", "i"), ("UINT", "u")) for size in (1, 2, 4, 8)
}
NARROW_FLOATS = ("FP16", "FP32")
BYTES_PER_TEXT_BYTE = 16  # Short strings, as Python objects.
Output = Literal["probability", "label"]
OUTPUTS: dict[Output, str] = {"probability": "FP64", "label": "INT64"}


class Tensor(Schema, extra="ignore"):
    """A tensor of the Open Inference Protocol."""

    name: str
    """A feature's name, or an output's."""
    shape: list[int]
    """`[n]` or `[n, 1]`; or `[n, k]` for all the features in order. In metadata, -1 stands for any n."""
    datatype: str
    """Such as FP64, INT64, BOOL or BYTES."""
    parameters: dict[str, Any] | None = omitted()
    """`binary_data_size`, if the data follow the JSON."""
    data: list[Any] | None = omitted()
    """The elements, in row-major order."""


class RequestedOutput(Schema, extra="ignore"):
    """An output that is asked for."""

    name: Output
    """Which."""
    parameters: dict[str, Any] | None = None
    """`binary_data`, to have it follow the JSON."""


class InferenceRequest(Schema, extra="ignore"):
    """A request of the Open Inference Protocol."""

    id: str | None = None
    """Echoed in the answer."""
    parameters: dict[str, Any] | None = None
    """`binary_data_output`, to have the outputs follow the JSON."""
    inputs: list[Tensor]
    """One for each feature, or one matrix if all the features are numeric."""
    outputs: list[RequestedOutput] | None = None
    """By default, both."""


class InferenceResponse(Schema):
    """An answer of the Open Inference Protocol."""

    model_name: str
    """The model's name."""
    model_version: str
    """The version that scored the rows."""
    id: str | None = omitted()
    """The request's."""
    parameters: dict[str, Any] | None = omitted()
    """`warnings`, if any row was out of the training range or had an unseen level."""
    outputs: list[Tensor]
    """`probability` (FP64) and `label` (INT64)."""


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


def _table(request: InferenceRequest, tail: memoryview, features: list[Feature], limits: Limits) -> Table:
    columns: list[Column] = []
    names, at = [feature.column for feature in features], 0
    for tensor in request.inputs:
        size = (tensor.parameters or {}).get("binary_data_size")
        if size is not None and not (isinstance(size, int) and 0 <= size <= len(tail) - at):
            raise UnreadableBody(f"The binary_data_size of {quote(tensor.name)} runs past the end of the body.")
        if size and tensor.datatype == "BYTES":
            limits.check_memory(BYTES_PER_TEXT_BYTE * (at + size))
        elements = _elements(tensor, None if size is None else tail[at : at + size])
        at += size or 0
        width = tensor.shape[1] if len(tensor.shape) == 2 else 1
        is_matrix = (
            len(request.inputs) == 1
            and len(tensor.shape) == 2
            and (width > 1 or fold(tensor.name) not in map(fold, names))
        )
        if is_matrix and width == len(names) and not any(feature.levels for feature in features):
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


def infer(upload: Upload, served: Served, header_length: int | None) -> tuple[Answer, int | None]:
    """The answer, and the length of its JSON if binary data follow."""
    data = gunzipped(upload.read(), upload.limits)
    length = len(data) if header_length is None else header_length
    if length > len(data):
        raise UnreadableBody("Inference-Header-Content-Length runs past the end of the body.")
    try:
        request = InferenceRequest.model_validate(decode_json(data[:length], upload.limits))
    except ValidationError as error:
        raise UnreadableBody(explain(error)) from None
    faults = Faults()
    table = _table(request, memoryview(data)[length:], served.artifact.features, upload.limits)
    scored = score_table(table, served, None, faults)
    faults.raise_any()
    labels = scored.probability >= served.artifact.threshold

    outputs, tail = [], []
    for name, wishes in ({out.name: out.parameters for out in request.outputs or ()} or dict.fromkeys(OUTPUTS)).items():
        values = (labels if name == "label" else scored.probability).astype(NUMERIC_TYPES[OUTPUTS[name]])
        outputs.append(Tensor(name=name, shape=[len(values)], datatype=OUTPUTS[name]))
        if (wishes or {}).get("binary_data", (request.parameters or {}).get("binary_data_output")):
            tail.append(values.tobytes())
            outputs[-1].parameters = {"binary_data_size": values.nbytes}
        else:
            outputs[-1].data = values.tolist()
    notes = "; ".join(f"{code}:{column} in {len(rows)} of the rows" for code, column, rows in scored.warnings)
    response = InferenceResponse(
        model_name=served.name,
        model_version=str(served.version),
        id=request.id,
        parameters={"warnings": notes} if notes else None,
        outputs=outputs,
    )
    head = response.model_dump_json().encode()
    return Answer(b"".join([head, *tail]), len(labels), int(labels.sum())), len(head) if tail else None
