"""The bins that training freezes, against pandas."""

import json

import numpy as np
import pandas as pd
import pytest

from app.monitoring.counts import Binning
from app.workflows.schemas import ExportOptions
from app.workflows.transfer import export
from tests.direct import train


def customers(size, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": np.where(rng.random(size) < 0.1, np.nan, rng.lognormal(size=size)),
            "debt": np.where(rng.random(size) < 0.65, 0, rng.exponential(size=size)),
            "owner": 1 * (rng.random(size) < 0.03),
            "plan": rng.choice(["a", "b", None], size),
            "copies": rng.integers(1, 4, size),
        }
    )
    return table.assign(y=1 * (rng.logistic(size=size) < table.debt - 1))


def shares_by_name(model):
    binning, reference = Binning.of(model.served.scorer), model.served.artifact.reference
    rows = zip(binning.features, binning.names, reference.features, strict=True)
    return {feature.column: dict(zip(names, bins.shares, strict=True)) for feature, names, bins in rows}


def test_numbers_get_deciles_and_blanks_their_own_bin():
    table = customers(2000)
    model = train(table, target="y", exclude="copies")
    shares, known = shares_by_name(model), table.income.notna().mean()

    assert list(shares["income"].values()) == pytest.approx([known / 10] * 10 + [1 - known, 0], abs=0.001)
    expected = table.plan.fillna("(missing)").value_counts(normalize=True).to_dict()
    assert shares["plan"] == pytest.approx(expected | {"(unseen)": 0})
    assert model.served.artifact.reference.rows == 2000


def test_a_common_value_and_a_rare_flag_keep_their_own_bins():
    table = customers(2000)
    shares = shares_by_name(train(table, target="y", exclude="copies"))

    assert next(iter(shares["debt"].values())) == pytest.approx((table.debt == 0).mean())
    assert shares["owner"][">=1"] == pytest.approx(table.owner.mean())


def test_counts_are_repeated_rows():
    table = customers(500)
    counted = train(table, target="y", counts="copies")
    repeated = train(table.loc[table.index.repeat(table.copies)], target="y", exclude="copies")

    for column, shares in shares_by_name(repeated).items():
        assert shares_by_name(counted)[column] == pytest.approx(shares)
    assert counted.served.artifact.reference.rows == pytest.approx(table.copies.sum())


def test_an_export_holds_no_bins():
    model = train(customers(300), target="y")

    assert "reference" not in json.loads(export(model.new.artifact, ExportOptions()))
