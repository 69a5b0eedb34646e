"""`time_column` with `test_from`."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from app.errors import InvalidOption, InvalidRows
from tests.direct import train
from tests.fitting.reference import design, glm, people, values

DAYS = pd.date_range("2020-01-01", periods=400)
SPLIT = {"target": "y", "time_column": "on", "test_from": "2020-10-01"}
EARLIER = 274  # The days of 2020 before October.


def dated(time_format="%Y-%m-%d"):
    return people(400).assign(on=DAYS.strftime(time_format))


@pytest.mark.parametrize(
    ("written", "is_given"), [("%Y-%m-%d", False), ("%b-%Y", False), ("%d/%m/%Y", True), ("%d%m%Y", True)]
)
def test_earlier_rows_are_fitted_and_later_ones_evaluated(written, is_given):
    table = dated(written)

    model = train(table.sample(frac=1, random_state=0), **SPLIT, **({"time_format": written} if is_given else {}))

    x = design(table, model.column())
    expected = glm(x[:EARLIER], table.y[:EARLIER])
    assert values(model) == pytest.approx(expected.params)
    evaluation = model["evaluation"]
    assert (evaluation["source"], evaluation["n"]) == ("holdout", 400 - EARLIER)
    assert evaluation["metrics"]["auc"]["value"] == pytest.approx(
        roc_auc_score(table.y[EARLIER:], expected.predict(x[EARLIER:]))
    )
    assert (model["data"]["test_from"], model.finding("ignored_column")) == ("2020-10-01", None)


def test_a_test_column_implies_a_holdout_too():
    table = people(400).assign(later=DAYS >= "2020-10-01")

    assert train(table, target="y", test_column="later").column() == train(dated(), **SPLIT).column()


def test_clusters_may_return_after_the_date():
    table = dated().assign(customer=[f"c{row // 50}" for row in range(400)])

    finding = train(table, **SPLIT, cluster="customer").finding("returning_clusters")

    assert "Of the 3 clusters of 'customer' from 2020-10-01 on, 1 also" in finding["message"]


def test_only_a_row_that_is_used_needs_a_date():
    table = dated()
    table.loc[5, "on"] = None
    with pytest.raises(InvalidRows, match="row 5 of 'on'"):
        train(table, **SPLIT)

    assert train(table.assign(y=table.y.mask(table.on.isna())), **SPLIT)["data"]["rows_used"] == EARLIER - 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"test_from": "2020-01-01"}, "no row to fit.*2020-01-01 to 2021-02-03"),
        ({"test_from": "2022"}, "no row to hold out"),
        ({"test_from": "01/10/2020"}, "ISO 8601"),
        ({"test_from": None}, "without `test_from`"),
        ({"time_column": None}, "needs `time_column`"),
        ({"time_column": None, "test_from": None, "time_format": "%Y"}, "without `time_column`"),
        ({"time_column": "y"}, "must differ"),
        ({"features": "a,on"}, "cannot also be a feature"),
        ({"validation": "none"}, "unless `validation` is holdout"),
        *(({name: 3}, f"`{name}`") for name in ("folds", "seed", "test_column", "fold_column")),
        ({"test_size": 0.5}, "`test_size`"),
    ],
)
def test_useless_combinations_are_refused(options, words):
    with pytest.raises(InvalidOption, match=words):
        train(dated(), **{name: value for name, value in (SPLIT | options).items() if value is not None})
