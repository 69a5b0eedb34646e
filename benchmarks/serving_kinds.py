"""/predict, one row, of each kind of model beside a plain one of the same width.

Each answer is checked against the exported artifact, by formulas that are written out here.
"""

import json
from functools import reduce
from itertools import cycle

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from benchmarks import data
from benchmarks.harness import oddsmith, request, show, train
from benchmarks.serving import race

SIZES = ((9, (14, 4, 3), 4), (34, (30, 9, 6, 4, 3, 2), 8))  # Numbers, the levels of each category, and outcomes.
ROWS, SITES, REASONS = 30_000, 400, 4
ROTATED_ROWS = 50
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)


def table(numbers, levels, outcomes):
    """Its log-odds bend, and have pairs and a random intercept. `grade` has several outcomes, and `y` two."""
    rng, frame = np.random.default_rng(17), data.make(ROWS, numbers, levels, seed=17).drop("y")
    x, sites = frame[:, :numbers].to_numpy(), rng.integers(SITES, size=ROWS)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    latent = (x + np.sin(2 * x)) @ rng.normal(0, 1 / np.sqrt(numbers), numbers) + rng.normal(0, 0.7, SITES)[sites]
    latent += 0.4 * sum(x[:, at] * x[:, at + 1] for at in range(0, numbers - 1, 2)) + rng.logistic(size=ROWS)
    for column in frame[:, numbers:]:
        latent += rng.normal(0, 0.5, column.n_unique())[column.rank("dense").to_numpy() - 1]
    grade = np.digitize(latent, np.quantile(latent, np.arange(1, outcomes) / outcomes))
    return frame.with_columns(
        site=pl.Series([f"s{site}" for site in sites]), grade=grade, y=1 * (grade >= outcomes / 2)
    )


def _columns(factor, feature, cell):
    if factor["kind"] == "linear":
        return [cell]
    if factor["kind"] == "levels":
        return [cell == level for level in feature["levels"] if level != feature["reference"]]
    if factor["kind"] == "curve":
        return [np.interp(cell, factor["knots"], heights) for heights in np.eye(len(factor["knots"]))]
    if bins := factor.get("bin_of_level"):
        return np.eye(max(bins) + 1)[bins[feature["levels"].index(cell)]]
    return np.eye(len(factor["knots"]) + 1)[np.digitize(cell, factor["knots"])]


def _estimates(coefficient):
    return np.array([coefficient["estimate"], *coefficient.get("further", [])])


def _sums(artifact, row):
    """The log-odds of each equation, and by its first column, each term's part above its training mean."""
    features = {feature["column"]: feature for feature in artifact["features"]}
    log_odds, parts = _estimates(artifact["intercept"]), {}
    for term in artifact["terms"]:
        factors = [_columns(factor, features[factor["column"]], row[factor["column"]]) for factor in term["factors"]]
        columns, own = reduce(np.kron, reversed(factors)), term["coefficients"]
        log_odds = log_odds + sum(_estimates(c) * columns[c["position"]] for c in own)
        parts[term["factors"][0]["column"]] = sum(c["estimate"] * (columns[c["position"]] - c["mean"]) for c in own)
    return log_odds, parts


def _probabilities(artifact, row, log_odds):
    if artifact["method"] == "ordinal":
        return -np.diff([1, *expit(log_odds), 0])
    if artifact["method"] == "multinomial":
        return softmax([0, *log_odds])
    if (random := artifact.get("random_intercept")) is None:
        return expit(log_odds)
    if "site" in row:
        return expit(log_odds + random["modes"][random["ids"].index(row["site"])])
    return [np.average(expit(log_odds + random["std_deviation"] * NODES), weights=WEIGHTS)]


def _artifact(server, model):
    options = {"clusters": "true"} if model == "mixed" else {}
    return json.loads(request(server.port, f"/models/{model}/versions/1/export", **options))


def _side(server, model, frame, **options):
    """The arguments of `wrk`, for the first rows in rotation. It checks their answers in turn."""
    artifact, rows = _artifact(server, model), frame.head(ROTATED_ROWS).to_dicts()
    in_turn = cycle((row, *_sums(artifact, row)) for row in rows)

    def check(answer):
        (found,), (row, log_odds, parts) = answer["predictions"], next(in_turn)
        given = list(found["probabilities"].values()) if "probabilities" in found else [found["probability"]]
        np.testing.assert_allclose(given, _probabilities(artifact, row, log_odds), atol=1e-9)
        if "reasons" in options:
            largest = sorted((name for name in parts if parts[name] > 1e-9), key=parts.get, reverse=True)
            assert [reason["column"] for reason in found["reasons"]] == largest[:REASONS]

    bodies = [json.dumps({"model": model, "rows": [row]} | options).encode() for row in rows]
    return server.port, "/predict", bodies, check


def _compare(server, numbers, levels, outcomes):
    frame = table(numbers, levels, outcomes)
    features = frame.drop("site", "grade", "y")
    for method in ("mle", "gam", "scorecard", "ordinal", "multinomial", "mixed"):
        outcome = frame["grade" if method in ("ordinal", "multinomial") else "y"]
        own, options = features.with_columns(y=outcome), {}
        if method == "mixed":
            own, options = own.with_columns(frame["site"]), {"cluster": "site"}
        train(server, data.csv(own), method, method=method, validation="none", **options)
    pairs = sum(len(term["factors"]) == 2 for term in _artifact(server, "gam")["terms"])
    assert pairs
    sides = {
        f"`gam` with {pairs} pairs": _side(server, "gam", features),
        f"`scorecard` with {REASONS} reasons": _side(server, "scorecard", features, reasons=REASONS),
        f"`ordinal`, {outcomes} outcomes": _side(server, "ordinal", features),
        f"`multinomial`, {outcomes} outcomes": _side(server, "multinomial", features),
        "`mixed`, a known cluster": _side(server, "mixed", features.with_columns(frame["site"])),
        "`mixed`, no cluster": _side(server, "mixed", features),
    }
    plain, *rates = race(_side(server, "mle", features), *sides.values(), seconds=2)
    for name, rate in zip(sides, rates, strict=True):
        figures = f"{rate:,.0f} requests/s", f"{plain:,.0f} (a plain model)", rate / plain
        show(f"`/predict`, one row of {features.width} features: {name}", *figures, "0.5×", rate >= plain / 2)


def kinds():
    for size in SIZES:
        with oddsmith(pinned=True) as server:
            _compare(server, *size)
