"""A hand-tuned FastAPI service: pydantic validates the raw body, ONNX Runtime scores, and msgspec writes the answer."""

import gc
import json
import os
from operator import itemgetter
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import onnxruntime
from fastapi import FastAPI, Request, Response
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from benchmarks.peers.splines import natural_spline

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
numbers = itemgetter(*spec["numbers"])
indicators = {
    name: {level: tuple(float(level == other) for other in levels[1:]) for level in levels}
    for name, levels in spec["levels"].items()
}
app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})


def encoded(row):
    values = numbers(row)
    for name, table in indicators.items():
        values += table[row[name]]
    return (*values, *natural_spline(row["x0"], spec["knots"]))


encode = encoded if indicators else numbers
gc.freeze()


@app.get("/health")
async def health():
    return {}


@app.post("/predict")
async def predict(request: Request):
    rows = validate(await request.body())["rows"]
    (scores,) = session.run(["probabilities"], {"X": np.array(list(map(encode, rows)), np.float32)})
    answer = [{"probability": p, "label": int(p >= 0.5)} for p in scores[:, 1].tolist()]
    return Response(msgspec.json.encode({"predictions": answer}), media_type="application/json")
