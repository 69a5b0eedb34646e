"""Imports are untrusted: each is refused with a reason, or yields a version that works."""

import copy
import json
import math
import sqlite3
from contextlib import closing, suppress
from itertools import product

import numpy as np
import pytest

from app.errors import InvalidOption, OddsmithError
from app.model.artifact import checksum
from app.model.row_schema import row_schema
from app.workflows.schemas import ExportOptions
from app.workflows.transfer import export, import_version
from tests.direct import Trained, train, upload

rng = np.random.default_rng(0)
ROWS = [
    {"x": x, "w": None if at % 9 == 0 else rng.lognormal(), "g": "abc"[at % 3], "y": int(rng.logistic() < x)}
    for at, x in enumerate(rng.normal(size=200).tolist())
]
HOSTILE = [None, 0, -1, 1e308, 5e-324, 1 - 1e-16, 10**30, "", " ", "\0", "(other)", "x", [], {}, ["1"], [0, 5e-324, 1]]


def artifact_of(formula):
    model = train(ROWS, formula=formula, groups="x", missing_values="-9")
    return json.loads(export(model.new.artifact, ExportOptions()))


@pytest.fixture(scope="module")
def artifact():
    return artifact_of("y ~ ns(x, 2)*g + log(w)")


def imported(document):
    return Trained(import_version("m", upload(document)))


def changed(document, path, value):
    """With a checksum to match, as anyone can compute one."""
    document = part = copy.deepcopy(document)
    for step in path[:-1]:
        part = part[step]
    part[path[-1]] = value
    return document | {"checksum": checksum(document)}


def paths(part, path=()):
    steps = part if isinstance(part, dict) else range(min(len(part), 2)) if isinstance(part, list) else ()
    for step in steps:
        yield (*path, step)
        yield from paths(part[step], (*path, step))


def test_reordered_keys_and_whole_numbers_keep_the_checksum(artifact):
    text = json.dumps(artifact, sort_keys=True).replace(".0,", ",")

    assert imported(text).probabilities(ROWS) == imported(artifact).probabilities(ROWS)


@pytest.mark.parametrize("change", [{"threshold": 0.4}, {"checksum": "0" * 64}, {"checksum": None}])
def test_a_changed_artifact_is_refused(client, name, artifact, change):
    answer = client.post(f"/models/{name}/versions", json=artifact | change)

    assert (answer.status_code, answer.json()["code"]) == (422, "invalid_option")
    assert "checksum" in answer.json()["detail"]
    assert client.get(f"/models/{name}").status_code == 404


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (["format"], 2, "format"),
        (["confidence"], 1 - 1e-16, "confidence"),
        (["covariance"], [[1.0]], "covariance"),
        (["intercept", "estimate"], math.nan, "finite"),
        (["intercept", "estimate"], 1e308, "intercept"),
        (["target", "negative_values"], ["1.0"], "outcomes must differ"),
        (["grouping", "cuts"], {"x": []}, "cuts"),
        (["missing_values"], ["A"], "also a code"),
        (["features", 0, "minimum"], 99, "above its maximum"),
        (["terms", 0, "factors", 0, "knots"], [0, 5e-324, 1], "knots"),
        (["terms", 0, "factors", 0, "column"], "z", "no feature"),
        (["terms", 0, "coefficients", 1, "position"], 7, "out of range"),
    ],
)
def test_an_inconsistent_artifact_is_refused_with_its_reason(artifact, path, value, reason):
    with pytest.raises(InvalidOption, match=reason):
        imported(changed(artifact, path, value))


def test_a_small_document_cannot_ask_for_a_huge_table(artifact):
    # The feature of one level makes the term zero columns wide, so the limit on terms does not see it.
    features = [
        {"column": column, "type": "categorical", "levels": list(map(str, range(count))), "reference": "0"}
        for column, count in (("many", 100), ("one", 1))
    ]
    factors = [{"column": column, "kind": "levels"} for column in ["many"] * 3 + ["one"]]

    with pytest.raises(InvalidOption, match="combinations"):
        imported(changed(artifact | {"features": features, "covariance": None}, ["terms"], [{"factors": factors}]))


def use(model, part, kind):
    """Everything that reads this part of the artifact. A stated error is fine, except for the schema's own example."""
    example = row_schema(model.served.artifact, "m")["examples"]
    assert math.isfinite(model.predict(example, explain=True)[0]["baseline"])
    with suppress(OddsmithError):
        if part in ("target", "grouping", "confidence", "threshold"):
            model.evaluate(ROWS[:30], on_error="skip")
        body = export(model.new.artifact, ExportOptions(format=kind))
        if kind == "sql":
            with closing(sqlite3.connect(":memory:")) as connection:
                connection.execute(f"WITH data (x, w, g) AS (SELECT 1, 1, 'a') {body.decode()}")


@pytest.mark.parametrize(
    ("formula", "kind", "only"), [("y ~ ns(x, 2) + g", "sql", None), ("y ~ log(w) + g", "joblib", "features")]
)
def test_any_value_in_any_place_is_refused_or_usable(formula, kind, only):
    artifact, used, crashes = artifact_of(formula), 0, []
    for path, value in product(paths(artifact), HOSTILE):
        if only in (None, path[0]):
            try:
                model = imported(changed(artifact, path, value))
            except OddsmithError:
                continue
            try:
                use(model, path[0], kind)
                used += 1
            except Exception as error:
                crashes.append(f"{path} = {value!r}: {error!r}")

    assert not crashes, "\n".join(crashes)
    assert used > 20


def test_an_equation_scores_as_it_reads():
    coefficients = {
        "(Intercept)": -1,
        "log(w)": 0.5,
        "g[b]": 0.3,
        "g[c]": -0.2,
        "x:g[c]": 0.7,
        "g[c]:h[2]": 2,
        "x:x": 0.1,
    }
    model = imported({"coefficients": coefficients, "reference": {"g": "a", "h": 1}})

    rows = [{"x": 2, "w": 3, "g": g, "h": h} for g, h in (("a", 2), ("B", 2), ("c", 1), ("c", 2))]
    shared = -1 + 0.5 * math.log(3) + 0.4
    expected = [1 / (1 + math.exp(-shared - own)) for own in (0, 0.3, -0.2 + 1.4, -0.2 + 1.4 + 2)]
    assert model.probabilities(rows) == pytest.approx(expected, abs=1e-15)
    assert imported(export(model.new.artifact, ExportOptions())).probabilities(rows) == model.probabilities(rows)


@pytest.mark.parametrize(
    ("coefficients", "rest", "reason"),
    [
        ({}, {}, "at least one term"),
        ({"x": 1, "intercept": 2}, {}, "one Intercept"),
        ({"x": True}, {}, "a number is needed"),
        ({"x": 1e300}, {}, "beyond"),
        ({"x": 1, "x ": 2}, {}, "twice"),
        ({"x[": 1}, {}, "not a term"),
        ({"ns(x, 3)[1]": 1}, {}, "ready-made"),
        ({"g[b]": 1}, {}, "baseline level"),
        ({"g[b]": 1}, {"reference": {"g": "B"}}, "cannot also have a coefficient"),
        ({"g[b]": 1, "g": 1}, {"reference": {"g": "a"}}, "a number in one term"),
        ({"x": 1}, {"reference": {"x": "a"}}, "no term with a level"),
        ({"x": 1}, {"positive": "0.0"}, "outcomes must differ"),
        ({"x": 1}, {"treshold": 0.3}, "threshold"),
    ],
)
def test_a_faulty_equation_is_refused_with_its_reason(coefficients, rest, reason):
    with pytest.raises(InvalidOption, match=reason):
        imported({"coefficients": {"Intercept": 0} | coefficients} | rest)


@pytest.mark.parametrize("body", [b"", b"[1]", b"x,y\n1,2\n", b"\x80\x04K\x01.", b'{"a":' * 5000])
def test_a_body_that_is_no_json_object_is_unreadable(client, name, body):
    answer = client.post(f"/models/{name}/versions", content=body)

    assert (answer.status_code, answer.json()["code"]) == (400, "unreadable_body")
