"""Recalibration and the paired comparison against R's."""

import pytest

from tests.against_r.figures import VOTERS, r
from tests.mending.calls import compare, equation, recalibrate

CLOSED_FORM = 1e-8  # Only the rounding of R's figures to nine digits.
FITTED = 1e-6
PUBLISHED = equation(
    "vote", Intercept=-4, selfLR=0.5, income=0.03125
)  # In binary fractions, so that R's ties are ours.
SCORES = "voters$x <- with(voters, -4 + 0.5 * selfLR + 0.03125 * income); voters$p <- plogis(voters$x)\n"
EXPANDED = "voters <- voters[rep(seq_len(nrow(voters)), voters$times), ]\n"


def line(weights=""):
    fit = f"glm(%s, quasibinomial, voters, control = tight{weights})"
    return f"{SCORES}c(coef({fit % 'vote ~ offset(x)'}), coef({fit % 'vote ~ x'}))"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, r(line(), "0.940532708 2.65168878 2.44300903")),
        ({"counts": "times"}, r(line(", weights = times"), "0.967958081 2.64272721 2.39670864")),
        ({"weights": "weight"}, r(line(", weights = weight"), "0.934687991 2.54002324 2.34233922")),
    ],
)
def test_the_line_is_glms(options, expected):
    shift, both = (recalibrate(PUBLISHED, VOTERS, method=m, **options)["recalibration"] for m in ("intercept", "slope"))

    assert [shift["intercept"], both["intercept"], both["slope"]] == pytest.approx(expected, rel=FITTED)


def test_the_slope_has_raos_test():
    call = """fit <- function(formula) glm(formula, binomial, voters, control = tight)
    anova(fit(vote ~ offset(2 * x)), fit(vote ~ x + offset(2 * x)), test = "Rao")[2, "Pr(>Chi)"]"""
    doubled = equation("vote", Intercept=-8, selfLR=1, income=0.0625)

    found = recalibrate(doubled, VOTERS)["recalibration"]["slope_p_value"]

    assert [found] == pytest.approx(r(SCORES + call, "0.00434245765"), rel=FITTED)


def difference(name, **options):
    found = compare(VOTERS, PUBLISHED, score="risk", **options)["differences"][name]
    return [found["low"], found["value"], found["high"]]


def delong(level=0.95):
    return f"""{SCORES}curve <- function(score) pROC::roc(voters$vote, score, direction = "<", quiet = TRUE)
    test <- pROC::roc.test(curve(voters$p), curve(voters$risk), method = "delong", paired = TRUE, conf.level = {level})
    c(test$conf.int[1], -diff(test$estimate), test$conf.int[2])"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, r(delong(), "-0.00140218801 0.000461802044 0.0023257921")),
        ({"confidence": 0.8}, r(delong(0.8), "-0.000756995542 0.000461802044 0.00168059963")),
        ({"counts": "times"}, r(EXPANDED + delong(), "-0.0010667734 0.000304681339 0.00167613608")),
    ],
)
def test_the_difference_in_auc_has_the_paired_delong_interval(options, expected):
    assert difference("auc", **options) == pytest.approx(expected, rel=CLOSED_FORM)


LOG_LOSS = "dbinom(vote, 1, risk, log = TRUE) - dbinom(vote, 1, p, log = TRUE)"
BRIER = "(p - vote)^2 - (risk - vote)^2"


def mean_of(loss, variance="vcov(fit)", weights=""):
    return f"""{SCORES}fit <- lm(I({loss}) ~ 1, voters{weights})
    coef(fit) + c(-1, 0, 1) * qnorm(0.975) * sqrt(c({variance}))"""


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("log_loss", {}, r(mean_of(LOG_LOSS), "0.0639752883 0.108664295 0.153353302")),
        ("brier", {}, r(mean_of(BRIER), "0.0350421098 0.0540065885 0.0729710673")),
        ("brier", {"counts": "times"}, r(EXPANDED + mean_of(BRIER), "0.0433044376 0.0570032909 0.0707021441")),
        (
            "brier",
            {"weights": "weight"},
            r(
                mean_of(BRIER, 'sandwich::vcovHC(fit, "HC1")', ", weights = weight"),
                "0.029984137 0.0510194391 0.0720547413",
            ),
        ),
        (
            "log_loss",
            {"cluster": "place"},
            r(mean_of(LOG_LOSS, 'sandwich::vcovCL(fit, voters$place, "HC0")'), "0.0148945167 0.108664295 0.202434074"),
        ),
    ],
)
def test_the_difference_in_a_loss_is_a_mean_with_its_error(name, options, expected):
    assert difference(name, **options) == pytest.approx(expected, rel=CLOSED_FORM)
