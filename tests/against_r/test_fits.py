"""Coefficients, errors, intervals and tests against R's."""

import numpy as np
import pandas as pd
import pytest

from tests.against_r.figures import FEW, VOTERS, r
from tests.direct import compare, train
from tests.fitting.reference import values

# Both sides run Newton's method until the step is negligible, so estimates agree to nearly the nine digits written.
ESTIMATES = 1e-7
# Each side takes the information from before its last step, so errors and bounds are a step less exact.
ERRORS = 1e-6

MAIN = "vote ~ age + selfLR + school"


def fitted(formula=MAIN, table=VOTERS, **options):
    return train(table, formula=formula, **options)


def test_maximum_likelihood_with_a_factor_and_an_interaction():
    model = fitted("vote ~ log(age) + school*selfLR")
    fit = "fit <- glm(vote ~ log(age) + school*selfLR, binomial, voters, control = tight)"
    names = ["Intercept", "log(age)", "school[college]", "school[degree]", "selfLR"]

    assert list(model.column()) == [*names, "school[college]:selfLR", "school[degree]:selfLR"]
    assert values(model) == pytest.approx(
        r(f"{fit}; coef(fit)", "-4.97003035 0.0885915998 -1.35060028 -2.21203958 0.869519648 0.375114087 0.679868441"),
        rel=ESTIMATES,
    )
    assert values(model, "std_error") == pytest.approx(
        r(
            f"{fit}; sqrt(diag(vcov(fit)))",
            "1.09709201 0.237850585 0.929321764 0.912948639 0.119559824 0.190590411 0.194979037",
        ),
        rel=ERRORS,
    )
    assert values(model, "low") == pytest.approx(
        r(
            f"{fit}; confint.default(fit)[, 1]",
            "-7.12029117 -0.377586981 -3.17203746 -4.00138604 0.635186698 0.00156374639 0.29771655",
        ),
        rel=ERRORS,
    )
    # Absolute, since a p-value of 1e-20 magnifies the last digit of z a hundredfold.
    assert values(model, "p_value") == pytest.approx(
        r(
            f"{fit}; coef(summary(fit))[, 4]",
            "5.89319117e-06 0.709544846 0.146135413 0.0153945498 3.52439688e-13 0.0490486265 0.000488691187",
        ),
        abs=ERRORS,
    )
    statistics = [model["fit"][name] for name in ("deviance", "null_deviance", "aic", "bic")]
    expected = r(
        f"{fit}; c(deviance(fit), fit$null.deviance, AIC(fit), BIC(fit))", "866.416678 1282.09209 880.416678 914.367562"
    )
    assert statistics == pytest.approx(expected, rel=ESTIMATES)


def test_a_spline_predicts_the_same_within_and_beyond_the_data():
    model = fitted("vote ~ ns(age, 4) + poly(income, 2)")
    expected = r(
        """fit <- glm(vote ~ splines::ns(age, 4) + poly(income, 2), binomial, voters, control = tight)
        predict(fit, data.frame(age = c(10, 19, 30, 47.5, 70, 91, 110), income = 1:7 * 3), type = "response")""",
        "0.0675467203 0.147935498 0.291953212 0.259900127 0.466345657 0.555695108 0.620104317",
    )
    rows = pd.DataFrame({"age": [10, 19, 30, 47.5, 70, 91, 110], "income": range(3, 22, 3)})

    assert model.probabilities(rows) == pytest.approx(expected, rel=ESTIMATES)


def test_the_interval_of_a_prediction():
    explained = fitted().predict(VOTERS[:3], explain=True)
    expected = r(
        f"""link <- predict(glm({MAIN}, binomial, voters, control = tight), voters[1:3, ], se.fit = TRUE)
        plogis(link$fit + qnorm(0.975) * link$se.fit)""",
        "0.93274157 0.141827065 0.0763422164",
    )

    assert [row["interval"]["high"] for row in explained] == pytest.approx(expected, rel=ERRORS)


def test_counts_are_the_prior_weights_of_glm():
    model = fitted(counts="times")
    fit = f"fit <- glm({MAIN}, binomial, voters, weights = times, control = tight)"

    assert values(model) == pytest.approx(
        r(f"{fit}; coef(fit)", "-6.22079895 0.00118500666 1.19287344 0.498071349 0.929561826"), rel=ESTIMATES
    )
    assert values(model, "std_error") == pytest.approx(
        r(f"{fit}; sqrt(diag(vcov(fit)))", "0.337905551 0.00363467263 0.0561658581 0.153437012 0.148756593"), rel=ERRORS
    )
    assert model["fit"]["aic"] == pytest.approx(r(f"{fit}; AIC(fit)", "1691.57593")[0], rel=ESTIMATES)


WEIGHTED = f"fit <- glm({MAIN}, quasibinomial, voters, weights = weight, control = tight)"


def test_weights_get_sandwich_errors():
    model = fitted(weights="weight")
    errors = r(
        f'{WEIGHTED}; sqrt(diag(sandwich::vcovHC(fit, type = "HC0")))',
        "0.55037621 0.00550177915 0.0901325183 0.240437809 0.22596026",
    )

    assert values(model) == pytest.approx(
        r(f"{WEIGHTED}; coef(fit)", "-6.23961231 0.00433439551 1.14362437 0.504938893 1.02863228"), rel=ESTIMATES
    )
    assert values(model, "std_error") == pytest.approx(errors, rel=ERRORS)


def test_clusters_get_sandwich_errors_with_and_without_weights():
    clustered = 'sqrt(diag(sandwich::vcovCL(fit, cluster = voters$place, type = "HC0")))'
    plain = r(
        f"fit <- glm({MAIN}, binomial, voters, control = tight); {clustered}",
        "0.446028048 0.00496881897 0.0909195277 0.208239085 0.212829154",
    )
    weighted = r(f"{WEIGHTED}; {clustered}", "0.500049534 0.00621186216 0.100115323 0.182425599 0.24517072")

    assert values(fitted(cluster="place"), "std_error") == pytest.approx(plain, rel=ERRORS)
    assert values(fitted(cluster="place", weights="weight"), "std_error") == pytest.approx(weighted, rel=ERRORS)


def test_the_likelihood_ratio_of_nested_fits():
    found = compare(fitted("vote ~ age + selfLR"), fitted("vote ~ age + selfLR*school"))["likelihood_ratio"]
    expected = r(
        """narrow <- glm(vote ~ age + selfLR, binomial, voters, control = tight)
        anova(narrow, update(narrow, . ~ age + selfLR*school), test = "LRT")[2, c("Df", "Deviance", "Pr(>Chi)")]""",
        "4 33.9932002 7.47585435e-07",
    )

    assert [found["df"], found["statistic"], found["p_value"]] == pytest.approx(expected, rel=ESTIMATES)


SEPARATED = "vote ~ age + party"
LOGISTF = f"""fit <- logistf::logistf({SEPARATED}, few,
    control = logistf::logistf.control(maxit = 1000, xconv = 1e-10, gconv = 1e-10),
    plcontrol = logistf::logistpl.control(maxit = 1000, lconv = 1e-10, xconv = 1e-10))"""


def test_firths_fit_of_a_separated_table():
    model = fitted(SEPARATED, FEW, method="firth")
    fit = f'fit <- glm({SEPARATED}, binomial, few, method = brglm2::brglmFit, type = "AS_mean", control = tight)'

    assert values(model) == pytest.approx(
        r(f"{LOGISTF}; coef(fit)", "-5.24862802 0.0212027908 2.80129638 5.83744194"), rel=ESTIMATES
    )
    assert values(model, "std_error") == pytest.approx(
        r(f"{fit}; sqrt(diag(vcov(fit)))", "1.89929119 0.0228483281 1.56269209 1.59784561"), rel=ERRORS
    )


def test_firths_profile_intervals_and_p_values():
    model = fitted(SEPARATED, FEW, method="firth")
    searched = 1e-4  # The tolerance of our search for a bound.

    assert values(model, "low") == pytest.approx(
        r(f"{LOGISTF}; fit$ci.lower", "-10.6143738 -0.0245970506 0.203323802 3.36496592"), rel=searched
    )
    assert values(model, "high") == pytest.approx(
        r(f"{LOGISTF}; fit$ci.upper", "-2.12984752 0.0713088586 7.76004334 10.8425914"), rel=searched
    )
    assert values(model, "p_value") == pytest.approx(
        r(f"{LOGISTF}; fit$prob", "0.000241318443 0.354727712 0.0336956558 1.82589366e-09"), rel=searched
    )


def test_a_separated_table_gets_flic_by_default():
    model = fitted(SEPARATED, FEW)

    assert model["method"] == "flic"
    assert values(model) == pytest.approx(
        r(f"{LOGISTF}; coef(update(fit, flic = TRUE))", "-5.39005825 0.0212027908 2.80129638 5.83744194"), rel=ESTIMATES
    )


def glmnet(arguments):
    """Its lambda is 1 / (C * rows), here for C = 0.02."""
    return f"""x <- model.matrix(~ age + selfLR + school + income + TVnews, voters)[, -1]
    fit <- glmnet::glmnet(x, voters$vote, "binomial", lambda = 1 / (0.02 * nrow(x)), thresh = 1e-22, {arguments})
    as.vector(coef(fit))"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"method": "ridge"},
            r(
                glmnet("alpha = 0"),
                "-5.17615743 0.00458999324 0.800787249 0.17779332 0.343604751 0.0541913441 -0.00770148836",
            ),
        ),
        ({"method": "lasso"}, r(glmnet("alpha = 1"), "-4.50720211 0 0.832467734 0 0 0.0272903319 0")),
        (
            {"method": "elastic_net", "l1_ratio": 0.3},
            r(glmnet("alpha = 0.3"), "-4.79962149 0 0.808924794 0 0.162308225 0.0479172769 0"),
        ),
        (
            {"method": "lasso", "standardize": False},
            r(glmnet("alpha = 1, standardize = FALSE"), "-5.91673306 0.00344782705 0.934221889 0 0 0.0740250125 0"),
        ),
        (
            {"method": "elastic_net", "weights": "weight"},
            r(glmnet("alpha = 0.5, weights = voters$weight"), "-4.59285553 0 0.779863708 0 0.155469199 0.0435280527 0"),
        ),
    ],
)
def test_penalised_fits(options, expected):
    found = values(fitted(f"{MAIN} + income + TVnews", C=0.02, **options))

    assert found == pytest.approx(expected, rel=1e-6)  # Coordinate descent nears the minimum more slowly than Newton.
    assert list(found == 0) == list(expected == 0)


def geeglm(cluster):
    return f"""fit <- geepack::geeglm({MAIN}, binomial, voters[order(voters${cluster}), ], id = {cluster},
        corstr = "exchangeable", control = geepack::geese.control(epsilon = 1e-12, maxit = 100))
    c(fit$geese$alpha, coef(fit), sqrt(diag(vcov(fit))))"""


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        (
            "block",
            r(
                geeglm("block"),
                "0.047953244 -6.38107871 0.00399736524 1.1993134 0.423212571 0.852645103 "
                "0.495021327 0.00508447384 0.0815317143 0.206732221 0.199942276",
            ),
        ),
        (
            "place",
            r(
                geeglm("place"),
                "0.0476286589 -6.52062232 0.00441585399 1.19197467 0.451741012 0.820228113 "
                "0.442832306 0.00484236924 0.0853689228 0.196044497 0.204570877",
            ),
        ),
    ],
)
def test_gee(cluster, expected):
    model = fitted(method="gee", cluster=cluster)
    correlation, estimates, errors = np.split(expected, [1, 1 + len(model.column())])
    sizes, terms = VOTERS[cluster].value_counts(), len(estimates)
    rows, pairs = sizes.sum(), (sizes * (sizes - 1) / 2).sum()
    # In estimating the correlation, we take the terms off the counts of rows and pairs, and geepack does not.
    correction = (1 - terms / rows) / (1 - terms / pairs)
    # That moves the correlation by half a percent, and through it all else by far less than this.
    knock_on = 1e-3

    assert model["fit"]["correlation"] == pytest.approx(correction * correlation[0], rel=knock_on)
    assert values(model) == pytest.approx(estimates, rel=knock_on)
    assert values(model, "std_error") == pytest.approx(errors, rel=knock_on)
