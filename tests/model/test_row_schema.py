import jsonschema_rs
import numpy as np
import pytest

from app.model.row_schema import row_schema
from tests.direct import train

rng = np.random.default_rng(0)
ROWS = [
    {
        "income": rng.lognormal(),
        "visits": None if at % 10 == 0 else at % 7,
        "flag": at % 2,
        "grade": at % 3,
        "plan": [None, "basic", "pro", "pro", "basic"][at % 5],
        "town": f"rare {at}" if at % 11 == 0 else "abc"[at // 3 % 3],
        "y": int(rng.integers(2)),
    }
    for at in range(300)
]


@pytest.fixture(scope="module")
def model():
    return train(ROWS, formula="y ~ log(income) + sqrt(visits) + flag + C(grade) + plan + town", min_level_count=5)


def test_the_example_and_the_training_rows_are_valid_and_the_example_scores_cleanly(model):
    schema = row_schema(model.served.artifact, "m@1")

    assert jsonschema_rs.meta.is_valid(schema)
    assert all(map(jsonschema_rs.validator_for(schema).is_valid, schema["examples"] + ROWS))
    assert set(model.predict(schema["examples"])[0]) == {"probability", "label", "label_name"}


@pytest.mark.parametrize("column", ["income", "visits", "flag", "grade", "plan", "town"])
@pytest.mark.parametrize("value", [None, -1, 0, 2, "pro", [1]])
def test_the_schema_accepts_what_scoring_accepts(model, column, value):
    schema = row_schema(model.served.artifact, "m@1")
    row = schema["examples"][0] | {column: value}

    assert jsonschema_rs.is_valid(schema, row) == (model.probabilities([row], on_error="skip") != [None])


def test_the_example_is_a_middling_row():
    model = train([{"x": at**2, "y": at % 2} for at in range(101)], target="y")

    assert row_schema(model.served.artifact, "m@1")["examples"] == [{"x": 50**2}]


def test_the_served_example_of_an_equation_scores(client, name):
    equation = {"coefficients": {"Intercept": 0, "log(x)": 1, "g[b]": 1}, "reference": {"g": "a"}}
    client.post(f"/models/{name}/versions", json=equation)

    schema = client.get(f"/models/{name}/versions/production/schema").json()

    assert (schema["title"], schema["required"]) == (f"{name}@1", ["x", "g"])
    answer = client.post("/predict", params={"model": name}, json=schema["examples"][0])
    assert answer.json()["predictions"][0]["probability"] == 0.5
