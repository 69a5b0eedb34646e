"""Curves, bins and their pairs, against numpy's interpolation of their heights."""

import json
import math
from itertools import product

import numpy as np
import pytest

from app.model.artifact import checksum
from app.workflows.transfer import import_version
from tests.direct import Trained, upload

KNOTS = {"x": [-1.0, 0.5, 2.0, 4.0], "w": [0.0, 1.0, 3.0]}
FEATURES = {
    "x": {"type": "numeric"},
    "w": {"type": "numeric"},
    "n": {"type": "numeric", "nullable": True, "median": 1.0},
    "g": {"type": "categorical", "levels": ["a", "b", "c"], "reference": "a"},
}
FACTORS = {
    "x": {"kind": "curve", "knots": KNOTS["x"]},
    "w": {"kind": "curve", "knots": KNOTS["w"]},
    "n": {"kind": "bins", "knots": [0.0, 2.0]},
    "g": {"kind": "bins", "bin_of_level": [1, 0, 1]},
}
CELLS = {"x": [-9, -1, 0, 2, 3.5, 4, 9], "w": [-1, 0.25, 1, 7], "n": [-1, 0, 5, None], "g": ["a", "b", "c"]}


def weights(column, cell):
    """How much of each of the factor's heights the cell takes."""
    if column in KNOTS:
        return np.array([np.interp(cell, KNOTS[column], heights) for heights in np.eye(len(KNOTS[column]))])
    if column == "g":
        return np.eye(2)[{"a": 1, "b": 0, "c": 1}[cell]]
    return np.eye(4)[{-1: 0, 0: 1, 5: 2, None: 3}[cell]]


def model_of(columns, heights):
    """The first factor varies fastest."""
    coefficients = [{"position": at, "estimate": height} for at, height in enumerate(heights.ravel("F").tolist())]
    document = {
        "format": 1,
        "method": "gam",
        "target": {"column": "y", "positive": "1", "negative": "0", "positive_values": ["1"], "negative_values": ["0"]},
        "threshold": 0.5,
        "features": [{"column": name} | FEATURES[name] for name in columns],
        "intercept": {"position": 0, "estimate": 0},
        "terms": [{"factors": [{"column": name} | FACTORS[name] for name in columns], "coefficients": coefficients}],
    }
    return Trained(import_version("m", upload(json.dumps(document | {"checksum": checksum(document)}))))


@pytest.mark.parametrize("columns", ["x", "n", "g", "xw", "xg", "nw", "ng"])
def test_a_term_interpolates_its_heights_alike_alone_and_in_a_batch(columns):
    heights = np.random.default_rng(0).normal(size=[len(weights(name, CELLS[name][0])) for name in columns])
    rows = [dict(zip(columns, cells, strict=True)) for cells in product(*map(CELLS.get, columns))]
    model, expected = model_of(columns, heights), []
    for row in rows:
        log_odds = heights
        for name in columns:
            log_odds = weights(name, row[name]) @ log_odds
        expected.append(1 / (1 + math.exp(-log_odds)))

    together = model.probabilities(rows)

    assert together == pytest.approx(expected, abs=1e-14)
    assert [model.probabilities(row)[0] for row in rows] == together
