"""A hand-tuned FastAPI service: pydantic validates the raw body, ONNX Runtime scores, and msgspec writes the answer.

A large body goes to a second process. A thread would not do, since pydantic holds the GIL while it validates.
"""

import asyncio
import gc
import json
import os
import struct
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from itertools import starmap
from multiprocessing import get_context
from operator import itemgetter
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import onnxruntime
from fastapi import FastAPI, Request, Response
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from benchmarks.peers.splines import spline_of_array, spline_of_number

LARGE_BODY = 2**20

onnxruntime.disable_telemetry_events()
folder = Path(os.environ["PEER_FOLDER"])
spec = json.loads((folder / "spec.json").read_text())
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(folder / "model.onnx", options)

fields = dict.fromkeys(spec["numbers"], float) | {name: Literal[tuple(own)] for name, own in spec["levels"].items()}
Row = TypedDict("Row", fields)  # pydantic builds dicts faster than it builds models.


class Body(TypedDict):
    model: str
    rows: list[Row]


validate = TypeAdapter(Body).validate_json
numbers, knots = itemgetter(*spec["numbers"]), spec["knots"]
pack = struct.Struct(f"{len(spec['numbers'])}f").pack  # The quickest way from Python's floats to an array.
# The matrix holds the numbers, an indicator for each level but the first, and any spline of the first number.
WIDTH, SPLINE = session.get_inputs()[0].shape[1], len(knots) - 2
places, start = {}, len(spec["numbers"])
for name, levels in spec["levels"].items():
    places[name] = {level: start + at for at, level in enumerate(levels[1:])} | {levels[0]: -1}
    start += len(levels) - 1


def matrix_of_row(row):
    values = numbers(row)
    if not places:
        return np.array([values], np.float32)
    cells = np.zeros(WIDTH, np.float32)
    cells[: len(values)] = values
    for name, place in places.items():
        cells[place[row[name]]] = 1  # A first level marks the last cell, which the spline then takes.
    cells[-SPLINE:] = spline_of_number(values[0], knots)
    return cells[None]


def matrix_of_rows(rows):
    values = np.frombuffer(b"".join(starmap(pack, map(numbers, rows))), np.float32).reshape(len(rows), -1)
    if not places:
        return values
    matrix, each_row = np.zeros((len(rows), WIDTH), np.float32), np.arange(len(rows))
    matrix[:, : values.shape[1]] = values
    for name, place in places.items():
        matrix[each_row, np.fromiter(map(place.__getitem__, map(itemgetter(name), rows)), np.intp, len(rows))] = 1
    matrix[:, -SPLINE:] = spline_of_array(values[:, 0], knots)
    return matrix


def answer(body):
    rows = validate(body)["rows"]
    (scores,) = session.run(
        ["probabilities"], {"X": matrix_of_row(rows[0]) if len(rows) == 1 else matrix_of_rows(rows)}
    )
    predictions = [{"probability": p, "label": int(p >= 0.5)} for p in scores[:, 1].tolist()]
    return msgspec.json.encode({"predictions": predictions})


@asynccontextmanager
async def lifespan(app):
    with ProcessPoolExecutor(1, get_context("spawn"), os.nice, (10,)) as app.state.pool:
        yield


app = FastAPI(lifespan=lifespan, telemetry={"tracing": False, "metrics": False, "logs": False})
gc.freeze()


@app.post("/predict")
async def predict(request: Request):
    body = await request.body()
    if len(body) > LARGE_BODY:
        scored = await asyncio.get_running_loop().run_in_executor(app.state.pool, answer, body)
    else:
        scored = answer(body)
    return Response(scored, media_type="application/json")


@app.get("/health")
async def health():
    return {}
