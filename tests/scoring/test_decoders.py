"""The fast decoder answers exactly as the table decoder does, or declines."""

import gzip
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import OddsmithError
from app.media_types import JSON
from app.recording.waiting import WaitingRows
from app.scoring.batch import score
from app.scoring.clean_json import decode_clean_json
from app.scoring.pipeline import decode_and_answer
from app.scoring.predict import PredictRequest
from app.tables.peek import model_beside_rows
from tests.direct import train, upload
from tests.fitting.reference import draw


@pytest.fixture(scope="module")
def served():
    """A model with every rule: imputing, a code for missing, a domain, a 0/1 column, pooled and unpooled levels."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": np.where(rng.random(400) < 0.1, np.nan, rng.integers(-5, 60, 400)),
            "income": rng.lognormal(0, 1, 400),
            "owner": rng.integers(0, 2, 400),
            "plan": rng.choice(["a", "b", "2", "rare", None], 400, p=[0.4, 0.3, 0.19, 0.01, 0.1]),
            "tier": rng.choice(["x", "y"], 400),
        }
    )
    table["y"] = draw(rng, np.log(table.income))
    formula = "y ~ ns(age, 3) + log(income) + log1p(owner) + plan + tier*owner"
    return train(table, formula=formula, missing_values="age:0", min_level_count=10).served


USUAL = {
    "age": st.none() | st.integers(-9, 99) | st.floats(-9, 99),
    "income": st.floats(0.01, 50) | st.sampled_from([0, -1, 1e308]),
    "owner": st.sampled_from([0, 1, True, False, 1.0]),
    "plan": st.sampled_from(["a", "b", " B", 2, 2.0, "2", "rare", None]),
    "tier": st.sampled_from(["x", "y"]),
    "ref": st.sampled_from(["007", 7, 7.5, None, True, 'a": "b', "]}"]),
}
ODD = st.sampled_from([None, "", "1,5", "3", "new", "NA", True, [1], {"a": 1}, 10**400, float("nan"), -1])


@st.composite
def bodies(draw):
    names = draw(st.permutations(list(USUAL)))
    rows = draw(st.lists(st.fixed_dictionaries({name: USUAL[name] for name in names}), min_size=1, max_size=4))
    if draw(st.integers(0, 3)) == 3:
        draw(st.sampled_from(rows))[draw(st.sampled_from([*names, "AGE", "extra"]))] = draw(ODD)
    choices = {
        "explain": st.booleans(),
        "id_column": st.just("ref"),
        "threshold": st.just(0.3),
        "on_error": st.just("skip"),
    }
    options = draw(st.fixed_dictionaries({}, optional=choices))
    arrays = {"rows": [[row[name] for name in names] for row in rows], "columns": names}
    body = draw(
        st.sampled_from([rows, rows[0], {"rows": rows, **options}, {**options, "rows": rows}, options | arrays])
    )
    return json.dumps(body, indent=draw(st.sampled_from([None, 1])))


def outcome(request, served):
    try:
        answer = decode_and_answer(request, served)
        return answer.encoded, answer.observation, {day: counts.pack() for day, counts in answer.traffic.items()}
    except OddsmithError as error:
        return error.code, error.detail, error.errors


def test_the_fast_decoder_agrees_with_the_table_decoder_and_is_used(served):
    taken = Counter()

    @settings(max_examples=400)
    @given(bodies())
    def agree(body):
        fast, slow = (PredictRequest(upload(body, model="m"), JSON) for _ in range(2))
        slow.clean = None
        rows = fast.clean and decode_clean_json(fast.clean, served.scorer.rules, most_rows=10)
        taken["declined" if rows is None else "one" if rows.height == 1 else "many"] += 1

        assert outcome(fast, served) == outcome(slow, served)

    agree()

    assert min(taken["one"], taken["many"], taken["declined"]) >= 20, taken


def test_rows_that_wait_to_be_counted_keep_their_blanks(served):
    usual = {"income": 1.0, "owner": 1, "plan": "a", "tier": "x"}
    rows = [usual | {"age": age} for age in (None, 0, 30, 999, None, 20)]  # 0 is a code for missing.
    waiting = WaitingRows(served, day=0)
    for some in (*rows[:4], rows[4:]):
        decoded = PredictRequest(upload(some, model="m"), JSON).decode(served)
        waiting.add(score(served, decoded.rows))

    counts = waiting.count()

    (at_once,) = decode_and_answer(PredictRequest(upload(rows, model="m"), JSON), served).traffic.values()
    ages = dict(zip(served.binning.names[0], counts.feature_bins[served.binning.spans[0]], strict=True))
    assert (counts.scored, ages["(missing)"]) == (6, 3)
    assert np.frombuffer(counts.pack()) == pytest.approx(np.frombuffer(at_once.pack()))


CARS = [{"model": "Mini", "parts": [1, 2], "x": at} for at in range(30_000)]


@pytest.mark.parametrize(
    "write", [str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
@pytest.mark.parametrize(
    ("body", "name"),
    [
        ({"model": "é", "rows": CARS}, "é"),
        ({"rows": CARS, "model": "m", "features": ["a", "b"], "description": '], "model": "no"'}, "m"),
        ({"rows": [[at] for at in range(200_000)], "columns": ["model"], "model": "m"}, "m"),
        ({"columns": ["x"], "index": list(range(99_000)), "data": [[1]] * 99_000, "model": "m"}, "m"),
        ({"rows": CARS}, None),
        (CARS, None),
    ],
    ids=["first", "last", "after columns", "pandas", "only in rows", "bare rows"],
)
def test_the_model_of_a_large_body_is_found_at_either_end(body, name, write, tmp_path):
    posted = upload(b"")
    posted.content = tmp_path / "body"
    posted.content.write_bytes(write(json.dumps(body, ensure_ascii=False)))

    assert model_beside_rows(posted) == name
