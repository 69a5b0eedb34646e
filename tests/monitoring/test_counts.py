"""Rows counted in blocks, for all days at once, against pandas."""

import numpy as np
import pandas as pd
import pytest

from app.monitoring.counts import ROWS_AT_ONCE
from app.tables.times import DAY
from tests.monitoring.population import FIRST_DAY, Deployed, draw, model, table


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("days", [None, 3])
def test_each_day_has_the_counts_of_its_own_rows(days, is_weighted):
    rng, size, deployed = np.random.default_rng(0), 2 * ROWS_AT_ONCE + 7, Deployed(0)
    drawn, is_blank = draw(rng, size), rng.random(size) < 0.1
    seen, mass = deployed.seen(drawn, is_blank), rng.lognormal(size=size) if is_weighted else None
    rows = pd.DataFrame(drawn).assign(p=seen.probability, mass=1.0 if mass is None else mass, is_blank=is_blank)
    times, expected = None, {None: rows}
    if days:
        times = (FIRST_DAY + 2 * rng.integers(days, size=size) + rng.random(size)) * DAY
        times[:5] = np.nan
        expected = dict(list(rows.groupby(times // DAY)))

    by_day = deployed.binning.count_by_day(seen, times, mass)

    assert list(by_day) == list(expected)
    edges, mean_age = [-np.inf, *deployed.binning.feature_cuts[0], np.inf], table(0, 5000).age.mean()
    for counts, own in zip(by_day.values(), expected.values(), strict=True):
        scored = own[~own.is_blank]
        incomes = scored.mass.groupby(pd.cut(scored.income, edges, right=False), observed=False).sum()
        income_bins, *_, region_bins = (counts.feature_bins[span] for span in deployed.binning.spans)
        assert (counts.seen, counts.scored) == pytest.approx((own.mass.sum(), scored.mass.sum()))
        assert counts.flagged == pytest.approx(scored.mass[scored.p >= 0.3].sum())
        assert counts.probability_sum == pytest.approx(scored.mass @ scored.p)
        assert counts.contribution_sums[1] == pytest.approx(
            model().column()["age"] * (scored.mass @ (scored.age - mean_age))
        )
        assert income_bins == pytest.approx([*incomes, own.mass[own.is_blank].sum(), 0])
        assert region_bins == pytest.approx([*own.mass.groupby(own.region).sum(), 0, 0])
