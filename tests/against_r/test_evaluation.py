"""Metrics and their intervals against R's."""

import pytest

from tests.against_r.figures import VOTERS, r
from tests.direct import evaluate

CLOSED_FORM = 1e-8  # Only the rounding of R's figures to nine digits.
FITTED = 1e-6  # As for a coefficient's error.


def metric(name, **options):
    found = evaluate(VOTERS, score="risk", target="vote", **options)["metrics"][name]
    return [found["low"], found["value"], found["high"]]


@pytest.mark.parametrize(
    ("confidence", "expected"),
    [
        (0.95, r('pROC::ci.auc(voters$vote, voters$risk, method = "delong")', "0.838996311 0.862392227 0.885788143")),
        (
            0.8,
            r(
                'pROC::ci.auc(voters$vote, voters$risk, method = "delong", conf.level = 0.8)',
                "0.84709446 0.862392227 0.877689994",
            ),
        ),
    ],
)
def test_the_auc_of_tied_scores_has_delongs_interval(confidence, expected):
    assert metric("auc", confidence=confidence) == pytest.approx(expected, rel=CLOSED_FORM)


def wilson(hit, among):
    return f"""hits <- with(voters, ({hit})[{among}])
    test <- prop.test(sum(hits), length(hits), correct = FALSE)
    c(test$conf.int[1], test$estimate, test$conf.int[2])"""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("recall", r(wilson("risk >= 0.5", among="vote == 1"), "0.816709722 0.854961832 0.886341821")),
        ("precision", r(wilson("vote == 1", among="risk >= 0.5"), "0.625700162 0.667992048 0.707737439")),
        ("false_positive_rate", r(wilson("risk >= 0.5", among="vote == 0"), "0.266182764 0.303085299 0.342714523")),
    ],
)
def test_a_rate_has_wilsons_interval(name, expected):
    assert metric(name, threshold=0.5) == pytest.approx(expected, rel=CLOSED_FORM)


def calibration(formula):
    return f"""fit <- glm({formula}, binomial, voters, control = tight)
    bounds <- tail(confint.default(fit), 1)
    c(bounds[1], tail(coef(fit), 1), bounds[2])"""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("calibration_slope", r(calibration("vote ~ qlogis(risk)"), "1.07123598 1.22459575 1.37795553")),
        (
            "calibration_intercept",
            r(calibration("vote ~ offset(qlogis(risk))"), "-0.811307828 -0.655796513 -0.500285197"),
        ),
    ],
)
def test_calibration(name, expected):
    assert metric(name) == pytest.approx(expected, rel=FITTED)
