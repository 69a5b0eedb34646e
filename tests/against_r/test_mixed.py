"""Random intercepts against `glmer` with 40 quadrature points, on generated tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from tests.against_r.figures import r
from tests.clustered import FORMULA, clustered, design
from tests.direct import train

# `glmer` climbs without derivatives, and takes its errors from second differences.
ESTIMATES = 1e-4
ERRORS = 2e-4

GLMER = """sites <- read.csv("sites.csv")
if (!is.null(sites$times)) sites <- sites[rep(seq_len(nrow(sites)), sites$times), ]
control <- lme4::glmerControl("bobyqa", optCtrl = list(rhoend = 1e-9), tolPwrss = 1e-12)
glmer <- function(formula, ...) lme4::glmer(formula, sites, binomial, control, nAGQ = 40, ...)
fit <- glmer(y ~ x + size + plan + (1 | site))"""
SUMMARY = f"""{GLMER}
c(lme4::fixef(fit), sqrt(diag(as.matrix(vcov(fit)))), fit@theta, logLik(fit), AIC(fit), BIC(fit))"""

UNEVEN = clustered([300, 80, *[1] * 30, *[2, 3, 5, 9] * 10], 1)
CASES = {
    "small clusters, large variance": (
        clustered([3] * 250, 3),
        "-0.265070855 0.640886298 -0.215759327 0.61287615 -0.218258726 0.222528531 0.123127721 0.175017818 "
        "0.276655779 0.308480104 2.39513455 -443.174611 898.349222 926.069661",
    ),
    "large clusters": (
        clustered([250] * 12, 0.7),
        "-0.445953304 0.778731549 -0.178869698 0.61398601 -0.0874579125 0.121901581 0.0458635798 0.100551956 "
        "0.0906425512 0.112259154 0.363828161 -1817.68337 3647.36674 3683.40494",
    ),
    "uneven clusters": (
        UNEVEN,
        "-0.61306237 0.848161175 -0.170748353 0.69842671 -0.590979595 0.259413105 0.110986999 0.295179384 "
        "0.222865992 0.247697952 1.19550149 -359.8539 731.7078 758.089378",
    ),
    "no variance": (
        clustered([6] * 40, 0, seed=1),
        "-0.258657308 0.753811851 -0.451706522 -0.164330218 -1.04561707 0.203133458 0.163073084 0.159162807 "
        "0.336418249 0.389293499 0 -142.045463 296.090926 316.974759",
    ),
    "counts": (
        clustered([4] * 60, 1).assign(times=np.arange(240) % 4 + 1),
        "-0.970495452 0.787433655 -0.589669132 0.904900728 0.386819359 0.268509986 0.137078273 0.240257265 "
        "0.301415936 0.297424953 1.56312501 -324.013424 660.026848 686.408426",
    ),
}


def mixed(table):
    options = {"counts": "times"} if "times" in table else {}
    return train(table, formula=FORMULA, method="mixed", cluster="site", validation="none", **options)


@pytest.mark.parametrize("case", CASES)
def test_estimates_errors_and_likelihood(case):
    table, printed = CASES[case]
    estimates, errors, deviation, statistics = np.split(r(SUMMARY, printed, sites=table), [5, 10, 11])
    model = mixed(table)

    assert list(model.column().values()) == pytest.approx(estimates, abs=ESTIMATES)
    assert list(model.column("std_error").values()) == pytest.approx(errors, rel=ERRORS)
    assert [model["random_intercept"]["std_deviation"]] == pytest.approx(deviation, abs=ESTIMATES)
    assert [model["fit"][name] for name in ("log_likelihood", "aic", "bic")] == pytest.approx(statistics, abs=2e-4)


def test_a_known_cluster_is_scored_with_its_conditional_mode():
    expected = r(
        f"{GLMER}; lme4::ranef(fit)$site[c(1:4, 33:36), 1]",
        "0.652289899 0.349753688 -0.359970172 -0.49417108 -0.699744877 1.51516456 -0.814393325 -0.923374295",
        sites=UNEVEN,
    )
    model = mixed(UNEVEN)
    rows = pd.DataFrame(
        {"site": [f"site{at:03}" for at in (0, 1, 2, 3, 32, 33, 34, 35)], "x": 1, "size": 0, "plan": "b"}
    )

    modes = logit(model.probabilities(rows)) - design(rows) @ list(model.column().values())
    assert modes == pytest.approx(expected, abs=ESTIMATES)


def test_the_two_likelihood_ratios():
    null, of_terms, of_deviation = r(
        f"""{GLMER}; null <- glmer(y ~ 1 + (1 | site)); plain <- glm({FORMULA}, binomial, sites)
        ratio <- 2 * (logLik(fit) - logLik(plain))
        c(logLik(null), anova(null, fit)[2, 8], pchisq(ratio, 1, lower.tail = FALSE) / 2)""",
        "-410.328314 6.17777321e-21 0.000121408289",
        sites=UNEVEN,
    )
    model = mixed(UNEVEN)

    assert model["fit"]["null_log_likelihood"] == pytest.approx(null, abs=1e-4)
    assert model["fit"]["llr_p_value"] == pytest.approx(of_terms, rel=1e-3, abs=0)
    assert model["random_intercept"]["p_value"] == pytest.approx(of_deviation, rel=1e-3, abs=0)


def test_the_profile_interval_of_the_deviation():
    expected = r(
        f"""{GLMER}; deviance <- glmer(formula(fit), devFunOnly = TRUE)
        least <- -2 * as.numeric(logLik(fit))
        best <- function(s) minqa::bobyqa(fit@beta, function(b) deviance(c(s, b)), control = list(rhobeg = 0.05))$fval
        bound <- function(range) uniroot(function(s) best(s) - least - qchisq(0.95, 1), range, tol = 1e-6)$root
        round(c(bound(c(0.3, fit@theta)), bound(c(fit@theta, 3))), 5)""",
        "0.57861 2.01506",
        sites=UNEVEN,
    )
    spread = mixed(UNEVEN)["random_intercept"]

    assert [spread["low"], spread["high"]] == pytest.approx(expected, rel=2e-4)
