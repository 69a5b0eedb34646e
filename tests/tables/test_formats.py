"""One table gives one model, and one row one score, however they are sent."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.direct import train
from tests.tables.samples import LOG_NINE, OUTCOMES
from tests.tables.writers import WRITERS

LEVELS = ["Zürich", "a,b", 'say "hi"', "None", "x;y", "New York", "=1+1", "04101", "a|b", "€"]
FORMULA = "y ~ ns(amount, 3) + log(visits) * member + city + gaps"


def table(seed, levels, rows=120):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": rng.normal(500, 900, rows).round(2),
            "visits": rng.integers(1, 9, rows),
            "member": rng.random(rows) < 0.5,
            "city": rng.choice(levels, rows),
            "gaps": np.where(rng.random(rows) < 0.25, np.nan, rng.normal(0, 1, rows).round(4)),
        }
    )
    return frame.assign(y=(rng.random(rows) < 1 / (1 + np.exp(0.5 - frame.amount / 1500))).astype(int))


tables = st.builds(table, st.integers(0, 10**6), st.lists(st.sampled_from(LEVELS), min_size=2, max_size=4, unique=True))


@settings(max_examples=5)
@given(tables)
def test_every_format_gives_the_same_model(frame):
    clean = train(WRITERS["csv"](frame), target="y")

    for name, write in WRITERS.items():
        model = train(write(frame), target="y")
        assert model.column() == clean.column(), name
        assert model["evaluation"] == clean["evaluation"], name


@settings(max_examples=5)
@given(tables, st.randoms())
def test_a_row_scores_the_same_alone_in_a_batch_and_in_any_format_or_order(frame, random):
    model = train(frame, formula=FORMULA)
    rows = frame.drop(columns="y").head(12)
    expected = model.predict(rows)

    shuffled = rows[random.sample(list(rows), rows.shape[1])]

    def predict(name, some):
        return model.predict(WRITERS[name](some), **({"decimal": ","} if name == "excel german" else {}))

    for name in WRITERS:
        assert predict(name, shuffled) == expected, name
    for at in range(len(rows)):
        for name in ("json rows", "json arrays", "json lines", "csv", "excel german"):
            assert predict(name, shuffled.iloc[[at]]) == [expected[at]], name


@pytest.mark.parametrize("name", ["csv", "excel german", "r write.csv", "parquet pandas", "json rows"])
def test_a_large_file_agrees_with_statsmodels(name):
    frame = table(1, LEVELS[:3], rows=25_000)
    expected = smf.logit("y ~ amount + visits + member + city + gaps", frame).fit(disp=False).params

    found = train(WRITERS[name](frame), target="y", validation="none", missing="drop").column()

    assert [found["amount"], found["visits"], found["member"]] == pytest.approx(
        [expected["amount"], expected["visits"], expected["member[T.True]"]], rel=1e-7
    )


@pytest.mark.parametrize(("late", "kind"), [("007", "categorical"), ("NA", "numeric"), ("$7", "numeric")])
def test_the_last_row_of_a_large_file_has_a_say_in_the_type(late, kind):
    frame = table(2, LEVELS[:2], rows=25_000).astype({"visits": object})
    frame.loc[len(frame) - 1, "visits"] = late

    assert train(frame, target="y", features="visits", validation="none")["features"][0]["type"] == kind


def test_a_workbook_keeps_every_digit():
    frame = pd.DataFrame({"x": [1.23456789012e-7] * 4 + [4.23456789012e-7] * 4, "y": OUTCOMES})

    assert train(WRITERS["xlsx"](frame), target="y").column()["x"] == pytest.approx(LOG_NINE / 3e-7, rel=1e-9)
