"""Frames go in, and frames that line up with them come out."""

import datetime
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import oddsmith_client
from oddsmith_client import InvalidOption, InvalidRows, OddsmithError, records

RISKY_TEXT = [
    "=1+1",
    "'=1",
    "-5",
    "'-5",
    "-5x",
    "+1.5",
    "@a",
    " -x",
    "\tx",
    "'a",
    "NA",
    "null",
    "007",
    'a,"b"\nc',
    "1e3",
]
INDEXES = {
    "repeated": pd.Index([7, 7, 3], name="n"),
    "levels": pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", None)], names=["k", None]),
    "times": pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"),
    "named as a column": pd.Index([9.0, 9.0, 9.0], name="x"),
}


@pytest.mark.parametrize("index", INDEXES)
def test_scores_keep_the_index_and_skipped_rows_their_place(api, equation, either_answer, index):
    frame = pd.DataFrame({"x": [0.25, np.nan, -2]}, INDEXES[index])

    scores = api.predict(frame, model=equation, on_error="skip")

    pd.testing.assert_index_equal(scores.index, frame.index)
    np.testing.assert_allclose(scores["probability"], expit(frame["x"]), rtol=1e-15)
    assert scores["label"].tolist() == [1, pd.NA, 0]
    assert scores["errors"].fillna("").tolist() == ["", "missing_value:x", ""]
    assert scores.attrs == {"model": equation, "version": 1, "skipped": 1, "expired": 0, "logged": None}


def test_floats_keep_their_last_bit_both_ways(api, equation, either_answer):
    rng = np.random.default_rng(0)
    x = rng.normal(size=150_000) * 10.0 ** rng.integers(-20, 2, 150_000)  # Over a megabyte, so it is streamed.

    scores = api.predict(pd.DataFrame({"x": x}), equation, explain=True)

    assert (scores["log_odds"] == x).all()


def test_ids_are_not_altered(api, equation, either_answer):
    texts = api.predict(pd.DataFrame({"x": 0.0, "key": RISKY_TEXT}), equation, id_column="key")
    numbers = api.predict(pd.DataFrame({"x": 0.0}, pd.Index([2**63 - 1, 7], name="key")), equation, id_column="key")

    assert texts["id"].tolist() == RISKY_TEXT
    assert numbers["id"].tolist() == [str(2**63 - 1), "7"]


@pytest.mark.parametrize(
    ("cell", "kind", "text"),
    [(10**30, pl.Int128, str(10**30)), (b"\xff", pl.Binary, "\\xff"), (Path("a"), pl.Object, "a")],
)
def test_polars_ids_of_any_type(api, equation, cell, kind, text):
    frame = pl.DataFrame({"x": [0.0], "key": pl.Series([cell], dtype=kind)})

    assert api.predict(frame, equation, id_column="key")["id"].to_list() == [text]


@pytest.mark.parametrize("outcomes", [("=yes", "NA"), ("01", "-ve")])
def test_labels_are_not_altered(api, name, either_answer, outcomes):
    api.import_version(
        name, {"coefficients": {"Intercept": 0, "x": 1}, "positive": outcomes[0], "negative": outcomes[1]}
    )

    assert tuple(api.predict(pd.DataFrame({"x": [1, -1]}), name)["label_name"]) == outcomes


def test_csv_and_parquet_give_the_same_frames(api, name, churn, monkeypatch):
    churn = churn.rename(columns={"monthly_hours": "-hours"}).assign(plan="=" + churn["plan"], region="007")
    api.train(churn, name, target="churned", method="scorecard", groups="region")
    api.turn_log_on(name)
    rows = churn.head(50).assign(plan=churn["plan"].mask(churn.index == 3, "new"))
    options = {"reasons": 2, "explain": True, "on_error": "skip", "id_column": "customer_id"}
    assert len(api.log_frame(name)) == 0
    api.predict(rows, name, **options)

    def frames():
        return api.predict(rows, name, record=False, **options), api.log_frame(name, reasons=1)

    from_parquet = frames()
    monkeypatch.setattr(oddsmith_client.pandas_reading, "ANSWER_TYPE", "text/csv")
    for found, expected in zip(frames(), from_parquet, strict=True):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_every_kind_of_table_trains_the_same_model(api, name, churn, churn_file, trained):
    tables = [churn, pl.read_csv(churn_file), churn.to_dict("records"), churn.to_dict("list"), churn_file.read_bytes()]

    for table in tables:
        version = api.train(table, name, target="churned", groups=["region"])
        assert records(version.coefficients) == records(trained.coefficients)


def test_every_kind_of_table_scores_as_over_http(api, client, churn, churn_file, trained, tmp_path):
    answer = client.post(f"/predict?model={trained.model}", content=churn_file.read_bytes()).json()
    expected = [row["probability"] for row in answer["predictions"]]
    polars_scores = api.predict(pl.read_csv(churn_file), trained)
    facts = api.predict_to_file(str(churn_file), trained, tmp_path / "scores.csv")

    assert isinstance(polars_scores, pl.DataFrame)
    assert polars_scores["probability"].to_list() == expected
    assert api.predict(churn, trained)["probability"].tolist() == expected
    assert pl.read_csv(tmp_path / "scores.csv")["probability"].to_list() == expected
    assert facts["version"] == 1
    for table in (churn_file, churn.to_dict("records"), dict(churn.items())):
        assert [row.probability for row in api.predict(table, trained).predictions] == expected
    for row in (churn.iloc[0], dict(churn.iloc[0])):
        one = api.predict(row, trained)
        assert (one.probability, one.version, one.positive) == (expected[0], 1, "yes")


@pytest.mark.parametrize("cell", [np.float32(0.1), Decimal("0.1"), np.float64(0.1), np.array(0.1), Fraction(1, 10)])
def test_a_row_may_hold_any_scalars(api, equation, cell):
    row = {"x": cell, "id": np.uint64(2**64 - 1), "a": pd.NA, "b": pd.NaT, "c": np.True_, "d": datetime.date.today()}

    score = api.predict(row, equation, explain=True, id_column="id")

    assert (score.log_odds, score.id) == (0.1, str(2**64 - 1))


def test_a_duration_is_not_taken_for_its_ticks(api, equation):
    with pytest.raises(InvalidRows, match="not a finite number"):
        api.predict({"x": np.timedelta64(3, "ns")}, equation)


def simulated(**columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.choice(np.array(cells, object), 200) for name, cells in columns.items()})


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_types_survive_training(api, name, library):
    frame = simulated(
        y=[True, False], zip=["007", "010"], area=["NA", "EU", None], ward=["1", "2", "3"], x=[1.5, 2, None]
    )
    frame = frame.astype({"y": bool, "ward": "category", "x": float})

    version = api.train(frame if library == "pandas" else pl.from_pandas(frame, nan_to_null=False), name, target="y")

    levels = {feature.column: feature.levels for feature in version.features}
    assert levels == {"zip": ["007", "010"], "area": ["EU", "NA", "(missing)"], "ward": ["1", "2", "3"], "x": []}
    assert version.data.positives == frame["y"].sum()


@pytest.mark.parametrize(
    ("options", "categorical"),
    [
        ({"target": "y", "exclude": "a"}, {"b c"}),
        ({"target": "y", "features": ["a", "x"], "groups": ["b c"]}, {"a"}),
        ({"target": "y", "cluster": "a"}, {"b c"}),
        ({"formula": "y ~ . - a"}, {"b c"}),
        ({"formula": "y ~ x*`b c`"}, {"b c"}),
        ({"formula": "y ~ x + C(a)"}, {"a"}),
    ],
)
def test_numbered_categories_are_levels_where_they_are_used(api, name, options, categorical):
    frame = simulated(y=[0, 1], a=range(12), x=[0.5, 1, 4], **{"b c": [1, 2, 3]})
    frame = frame.astype({"y": "category", "a": "category", "b c": "category"})

    version = api.train(frame, name, **options)

    assert {feature.column for feature in version.features if feature.levels} == categorical


def test_ids_and_dates_are_left_out_even_as_categories(api, name):
    frame = simulated(y=[0, 1], ward=[1, 2, 3], patient_id=range(30), month=["2018-03", "2018-04"])
    frame = frame.assign(row=range(200), code=[f"C{at}" for at in range(200)]).astype("category")

    inferred = api.train(frame, name, target="y")
    named = api.train(frame, name, target="y", features="patient_id")

    assert [feature.column for feature in inferred.features] == ["ward"]
    assert named.features[0].type == "categorical"


LEVELS = {
    "bytes": pd.Series([b"\xff", b"\xfe"]),
    "float32": pd.Series([0.1, 0.2], dtype="float32"),
    "float32 categories": pd.Series([0.1, 0.2], dtype="float32").astype("category"),
    "dates": pd.Series(pd.to_datetime(["2024-01-01", "2024-01-02"])),
    "date categories": pd.Series(pd.to_datetime(["2024-01-01", "2024-01-02"])).astype("category"),
    "durations": pd.Series(pd.to_timedelta([1, 2], unit="D")),
}


@pytest.mark.parametrize("levels", LEVELS)
def test_a_level_is_the_same_in_a_frame_a_row_and_an_option(api, name, levels):
    cells = LEVELS[levels]
    frame = cells.repeat(40).to_frame("z").assign(y=[1] * 10 + [0] * 40 + [1] * 30)
    version = api.train(frame, name, target="y", categorical="z", reference={"z": cells.iloc[1]}, validation="none")
    rows = cells.to_frame("z")

    assert version.coefficients[0].estimate == pytest.approx(np.log(3))
    assert api.predict(rows, name)["probability"].tolist() == pytest.approx([0.25, 0.75])
    for table in ({"z": cells}, [{"z": cells.iloc[0]}, {"z": cells.iloc[1]}], [rows.iloc[0], rows.iloc[1]]):
        assert [own.probability for own in api.predict(table, name).predictions] == pytest.approx([0.25, 0.75])


def test_a_midnight_among_other_times_stays_a_time(api, equation):
    rows = [{"x": 0, "key": moment} for moment in pd.to_datetime(["2024-01-01 00:00", "2024-01-01 01:00"])]

    assert api.predict(rows, equation, id_column="key").predictions[0].id == "2024-01-01T00:00:00"


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_durations_do_not_become_levels_unasked(api, name, churn, library):
    frame = churn.assign(tenure=pd.to_timedelta(churn["months_subscribed"], unit="D"))
    frame = frame if library == "pandas" else pl.from_pandas(frame)

    with pytest.raises(InvalidOption, match="'tenure' holds durations"):
        api.train(frame, name, target="churned")
    assert api.train(frame, name, target="churned", exclude="tenure").version == 1


def test_labels_of_any_type_name_columns_in_rows_and_options(api, name, churn):
    frame = churn[["churned", "monthly_hours", "support_tickets"]]
    frame.columns = pd.MultiIndex.from_tuples([("y", ""), ("x", "mean"), ("x", "max")])

    version = api.train(frame, name, target="y", features=frame.columns[1:2])
    [score] = api.predict([{("x", "mean"): 0, np.int64(3): 1}], name).predictions

    assert [feature.column for feature in version.features] == ["x_mean"]
    assert score.probability == pytest.approx(expit(version.coefficients[0].estimate))


def test_many_predictions_print_briefly(api, name, churn, churn_file, trained):
    several = api.train(churn, name, target="plan", method="multinomial", features="monthly_hours", validation="none")

    for version, heading in [(trained, "Probability"), (several, "basic")]:
        lines = repr(api.predict(churn_file, version)).splitlines()
        assert heading in lines[2]
        assert lines[-1] == "… and 1,140 more"


def test_a_numbered_group_is_not_banded(api):
    frame = simulated(y=[0, 1], score=[0.2, 0.7], site=range(25)).astype({"site": "category"})

    [group] = api.evaluate(frame, score="score", target="y", groups="site").groups

    assert len(group.levels) == frame["site"].nunique()


def test_odd_column_names(api, name):
    frame = simulated(y=["a,b", "c"], first=["p", "q"], second=[1.0, 2.5], third=["u", "v"], fourth=[0.5, 3.0])
    frame.columns = [0, "size, in cm", ("mean", "x"), "a&b=c#é?", "a&b=c#é? 2"]
    options = {"target": 0, "positive": "a,b"}

    whole = api.train(frame, name, **options, reference={"size, in cm": "q"})
    single = api.train(frame, name, **options, features=["size, in cm"], groups=["a&b=c#é?"])
    grouped = api.train(frame, name, **options, groups=["size, in cm"], exclude=["size, in cm"])

    assert [row.term for row in whole.coefficients][1:] == ["size, in cm[p]", "mean_x", "a&b=c#é?[v]", "a&b=c#é? 2"]
    assert [feature.column for feature in single.features] == ["size, in cm"]
    assert [group.column for group in grouped.evaluation.groups] == ["size, in cm"]
    assert whole.target.positive == "a,b"
    assert api.predict(frame.iloc[0], whole).probability == api.predict(frame, whole)["probability"][0]


def test_more_options_than_a_query_holds(api, name):
    names = [f"{'long ' * 100}{at}" for at in range(10)]
    frame = simulated(y=[0, 1], other=[1, 2], **dict.fromkeys(names, (0.5, 1.5, 4.0)))

    version = api.train(frame, name, target="y", features=names, description="é\r\n" * 3000, tags={"url": "a:b,c"})

    assert [feature.column for feature in version.features] == names
    assert (version.description, version.tags) == ("é\r\n" * 3000, {"url": "a:b,c"})


def test_an_index_is_a_feature_only_if_it_is_named(api, name, churn):
    frame = churn.set_index(["customer_id", "plan"])

    unnamed = api.train(frame, name, target="churned")
    named = api.train(frame, name, formula="churned ~ plan")

    assert "plan" not in [feature.column for feature in unnamed.features]
    rates = churn["churned"].eq("yes").groupby(churn["plan"]).transform("mean")
    np.testing.assert_allclose(api.predict(frame, named)["probability"], rates, rtol=1e-6)


def test_dates_split_a_holdout(api, name, churn):
    days = pd.date_range("2020-01-01", periods=len(churn), tz="America/New_York")

    version = api.train(
        churn.assign(day=days), name, target="churned", time_column="day", test_from=days[-300].to_pydatetime()
    )

    assert version.evaluation.n == 300


def test_an_outcome_dated_by_pandas_reaches_that_days_prediction(api, equation):
    day = pd.Timestamp.now().normalize() - pd.Timedelta(days=3)
    api.turn_log_on(equation)
    columns = {"id_column": "key", "time_column": "at"}
    api.predict({"x": 0, "key": 1, "at": day + pd.Timedelta(hours=14)}, equation, **columns)

    counts = api.post_outcomes(pd.DataFrame({"key": [1], "outcome": [1], "at": [day]}), equation, **columns)

    assert counts.matched == 1


def test_several_outcomes(api, name, churn, either_answer):
    order = ["pro", "plus", "basic"]
    churn["plan"] = pd.Categorical(churn["plan"], ["unused", *order], ordered=True)
    version = api.train(churn, name, target="plan", method="ordinal", features=["monthly_hours"])

    api.turn_log_on(name)
    assert len(api.log_frame(name)) == 0

    scores, one = api.predict(churn, name), api.predict(churn.iloc[0], name)
    question = api.predict(churn, name, positive=["pro", "plus"])

    assert version.target.outcomes == one.outcomes == order
    assert one.probabilities == {outcome: scores[f"probability:{outcome}"][0] for outcome in order}
    np.testing.assert_allclose(question["probability"], 1 - scores["probability:basic"])
    assert (
        api.evaluate(churn, name).metrics.accuracy.value == (scores["label_name"] == churn["plan"].astype(str)).mean()
    )
    assert "pro|plus" in str(version)
    assert set(api.log_frame(name)["oddsmith_probability:pro"].dropna()) == set(scores["probability:pro"])


def test_a_mixed_model_finds_its_cluster_in_the_index(api, name):
    rng = np.random.default_rng(0)
    ward, x = rng.integers(12, size=600), rng.normal(size=600)
    frame = pd.DataFrame({"ward": ward + 2**60, "x": x, "y": rng.random(600) < expit(x + (ward - 6) / 3)})
    version = api.train(frame.set_index("ward"), name, target="y", method="mixed", cluster="ward")

    known = api.predict(frame.assign(x=0.0).set_index("ward"), name)["probability"]

    assert version.random_intercept.clusters == known.nunique() == 12
    assert "Random intercept" in str(version)


def test_faulty_cells_are_named_by_position(api, equation):
    with pytest.raises(InvalidRows, match="row 1, column 'x'") as raised:
        api.predict(pd.DataFrame({"x": [1, "many"]}, ["a", "b"]), equation)

    assert [(cell.row, cell.column, cell.code) for cell in raised.value.cells] == [(1, "x", "not_a_number")]


@pytest.mark.parametrize(
    "empty", [pd.DataFrame(), pd.DataFrame({"x": [], "t": pd.Series(dtype=str)}), pl.DataFrame(), []]
)
def test_an_empty_table_says_so(api, equation, empty):
    with pytest.raises(OddsmithError) as raised:
        api.predict(empty, equation)

    assert raised.value.code == "no_rows"


def test_what_cannot_be_sent_is_refused(api, name, churn):
    with pytest.raises(TypeError, match="ndarray"):
        api.predict(np.zeros((2, 2)), name)
    with pytest.raises(ValueError, match="differ in length"):
        api.predict({"a": [1], "b": [1, 2]}, name)
    with pytest.raises(ValueError, match="different indexes"):
        api.predict({"a": churn["plan"], "b": churn["region"][::-1]}, name)
    with pytest.raises(InvalidOption, match="`target` cannot be a Series"):
        api.train(churn, name, target=churn["churned"])
    with pytest.raises(TypeError, match="not a DataFrame"):
        api.predict(name, churn)
    with pytest.raises(TypeError, match="A name is needed"):
        api.train(name, churn)
    with pytest.raises(InvalidOption, match="idempotency_key"):
        api.roll_back(name, idempotency_key="line\n")
    with pytest.raises(FileNotFoundError):
        api.predict("no-such.csv", name)
    with pytest.raises(InvalidOption, match="`features` is empty"):
        api.train(churn, name, target="churned", features=[])
    with pytest.raises(InvalidOption, match="colon"):
        api.train(churn, name, target="churned", reference={"a:b": "c"})


ALONE = """
import sys
sys.modules.update(pyarrow=None, polars=None, app=None)
from oddsmith_client import Client
assert "pandas" not in sys.modules and "numpy" not in sys.modules
import pandas as pd
url, name, path = sys.argv[1:]
with Client(url, key="", trust_env=False) as client:
    frame = pd.read_csv(path)
    client.train(frame, name, target="churned", groups=["region"])
    print(client.predict(frame, name)["probability"].tolist())
"""


def test_pandas_alone_is_enough(api, server, name, churn, churn_file, trained):
    folder = Path(oddsmith_client.__file__).parents[1]

    printed = subprocess.check_output(
        [sys.executable, "-c", ALONE, server.url, name, churn_file], cwd=folder, text=True
    )

    assert printed.strip() == str(api.predict(churn, trained)["probability"].tolist())
