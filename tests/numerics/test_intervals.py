"""Intervals for rates against statsmodels."""

import pytest
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from app.numerics.intervals import Proportion, critical_value, difference, ratio, wilson


@pytest.mark.parametrize(("hits", "tries"), [(81, 263), (0, 20), (1, 29), (15, 15)])
def test_rates_differences_and_ratios(hits, tries):
    own, base, z = Proportion(hits / tries, tries), Proportion(12 / 40, 40), critical_value(0.9)

    def bounds(estimate):
        return estimate.low, estimate.high

    def compared(method, kind):
        return pytest.approx(confint_proportions_2indep(hits, tries, 12, 40, method, kind, alpha=0.1))

    assert bounds(wilson(own, z)) == pytest.approx(proportion_confint(hits, tries, 0.1, "wilson"), abs=1e-12)
    assert bounds(difference(own, base, z)) == compared("newcomb", "diff")
    assert bounds(ratio(own, base, z)) == (compared("log", "ratio") if hits else (None, None))
