"""Runs once in the scoring lane, so that no request pays for an import or for a library's first call."""

import gc
import json
from importlib import import_module

import numpy as np

from app.media_types import CSV, JSON, PARQUET
from app.registry.served import Served
from app.scoring.pipeline import decode_and_answer
from app.scoring.predict import PredictRequest
from app.scoring.tensors import TensorRequest
from app.settings import MIB
from app.tables.body import BINARY_FORMATS
from app.tables.limits import Limits
from app.tables.upload import Upload

ARTIFACT = {
    "format": 1,
    "method": "equation",
    "target": {"column": "y", "positive": "1", "negative": "0"},
    "threshold": 0.5,
    "features": [{"column": "x", "type": "numeric"}],
    "intercept": {"position": 0, "estimate": 0},
    "terms": [{"factors": [{"column": "x", "kind": "linear"}], "coefficients": [{"position": 0, "estimate": 1}]}],
}
TENSORS = {"inputs": [{"name": "x", "shape": [1], "datatype": "FP64", "data": [1]}]}


def _upload(body: bytes) -> Upload:
    return Upload(body, (("model", "m"),), Limits(MIB, MIB))


def warm_up() -> None:
    from app.tables import writing  # It imports polars, which the serving process never loads.

    for name in BINARY_FORMATS.values():
        import_module(f"app.tables.{name}")
    served = Served("m", 1, json.dumps(ARTIFACT))
    columns = {"x": np.array([0.5, 1.5]), "note": ["not ASCII:", "é"]}
    requests = [(writing.to_csv(columns), PARQUET), (writing.to_parquet(columns), CSV), (b'[{"x": 1}]', JSON)]
    for body, media_type in requests:
        decode_and_answer(PredictRequest(_upload(body), media_type), served)
    decode_and_answer(TensorRequest(_upload(json.dumps(TENSORS).encode()), None), served)
    gc.freeze()
