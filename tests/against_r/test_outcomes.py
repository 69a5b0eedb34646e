"""Ordinal and multinomial fits, and Brant's test, against R's."""

import pytest

from tests.against_r.figures import VISITS, r
from tests.direct import train

CLM = 1e-6
MULTINOM = 2e-5  # Its BFGS stops sooner than Newton's method.

TERMS = "age + log(dose) + ward"
# Each way of sampling: our options, R's weights, and R's clusters if its errors are a sandwich.
SAMPLING = {
    "plain": ({}, "rep(1, 800)", None),
    "counts": ({"counts": "times"}, "visits$times", None),
    "weights": ({"weights": "weight"}, "visits$weight / mean(visits$weight)", "1:800"),
    "cluster": ({"cluster": "clinic"}, "rep(1, 800)", "visits$clinic"),
}
MEAT = "meat <- function(s, g) crossprod(rowsum(s, g)) * if (anyDuplicated(g)) 1 / (1 - 1 / length(unique(g))) else 1"


def table_of(rows, *fields):
    return [row[field] for field in fields for row in rows]


def ordinal(terms=TERMS, **options):
    return train(VISITS, method="ordinal", formula=f"grade ~ {terms}", **options)


def multinomial(terms=TERMS, **options):
    return train(VISITS, method="multinomial", formula=f"plan ~ {terms}", **options)


def clm(terms=TERMS, weights="rep(1, 800)"):
    return f"w <- {weights}; fit <- ordinal::clm(ordered(grade) ~ {terms}, data = visits, weights = w, gradTol = 1e-10)"


def multinom(terms=TERMS, weights="rep(1, 800)", outcome="plan"):
    options = "Hess = TRUE, reltol = 1e-16, maxit = 1000, trace = FALSE"
    return f"w <- {weights}; fit <- nnet::multinom({outcome} ~ {terms}, visits, weights = w, {options})"


@pytest.mark.parametrize(
    ("sampling", "figures"),
    [
        (
            "plain",
            "0.669425693 1.78016858 2.89204717 0.0333759641 -0.174017024 0.436541038 -0.161806085 0.214499312 "
            "0.220946376 0.236063372 0.00385943627 0.0627506682 0.159513496 0.157075129",
        ),
        (
            "counts",
            "0.584944896 1.70845708 2.87377952 0.0322011588 -0.199186528 0.39529898 -0.2033681 0.153362256 "
            "0.157877052 0.168666836 0.00274448735 0.0453005628 0.113654079 0.111112608",
        ),
        (
            "weights",
            "0.665682801 1.77891882 2.90181009 0.0329437201 -0.193140901 0.53003316 -0.202683869 0.228062702 "
            "0.233816299 0.247931252 0.00412707211 0.0633132408 0.163692446 0.169286998",
        ),
        (
            "cluster",
            "0.669425693 1.78016858 2.89204717 0.0333759641 -0.174017024 0.436541038 -0.161806085 0.226401042 "
            "0.231847247 0.251841222 0.00413380695 0.0622079841 0.150557711 0.140619024",
        ),
    ],
)
def test_ordinal_estimates_and_errors(sampling, figures):
    options, weights, clusters = SAMPLING[sampling]
    model = ordinal(**options)
    covariance = "vcov(fit)"
    if clusters:
        covariance = f"sandwich::vcovCL(fit, {clusters}, type = 'HC0', cadjust = {str(sampling == 'cluster').upper()})"

    assert table_of(model["cutpoints"] + model["coefficients"], "estimate", "std_error") == pytest.approx(
        r(f"{clm(weights=weights)}; c(coef(fit), sqrt(diag({covariance})))", figures), rel=CLM
    )


@pytest.mark.parametrize(
    ("sampling", "figures"),
    [
        (
            "plain",
            "-1.65173172 0.0342330757 -0.0683873924 -0.648743686 -0.0337574906 0.406061242 -0.00791172434 "
            "0.436250514 -0.517085759 -0.849315987 0.307594318 0.00519716414 0.0857186868 0.223254907 0.211342535 "
            "0.289165333 0.00543382905 0.092563598 0.218461636 0.229553829",
        ),
        (
            "counts",
            "-1.62323193 0.0358639969 -0.0185327837 -0.706098398 -0.130145889 0.238143994 -0.0029998553 "
            "0.448753507 -0.633639435 -1.09821764 0.216995949 0.00366615401 0.0612624849 0.15832249 0.149258467 "
            "0.209790104 0.00393239747 0.0676395888 0.157691803 0.168702762",
        ),
        (
            "weights",
            "-1.57191904 0.0328657961 -0.0906767087 -0.658741122 -0.0974646257 0.337174871 -0.00407521521 "
            "0.41853144 -0.701055697 -0.996408408 0.32195123 0.00543837692 0.0900463862 0.236730106 0.223882059 "
            "0.32356306 0.00612091095 0.0998067926 0.233086994 0.24353969",
        ),
        (
            "cluster",
            "-1.65173172 0.0342330757 -0.0683873924 -0.648743686 -0.0337574906 0.406061242 -0.00791172434 "
            "0.436250514 -0.517085759 -0.849315987 0.262053526 0.00440252099 0.0807151417 0.21827692 0.20761328 "
            "0.289084557 0.00531019787 0.0926168518 0.233558809 0.242309752",
        ),
    ],
)
def test_multinomial_estimates_and_errors(sampling, figures):
    options, weights, clusters = SAMPLING[sampling]
    model = multinomial(**options)
    call = f"{multinom(weights=weights)}; v <- vcov(fit)"
    if clusters:  # The package sandwich has no method for multinom.
        call += f"""; {MEAT}; x <- model.matrix(~ {TERMS}, visits); e <- w * residuals(fit)
        v <- v %*% meat(cbind(x * e[, 2], x * e[, 3]), {clusters}) %*% v"""

    assert table_of(model["coefficients"], "estimate", "std_error") == pytest.approx(
        r(f"{call}; c(t(coef(fit)), sqrt(diag(v)))", figures), abs=MULTINOM
    )


def test_an_ordinal_interaction_and_its_statistics():
    model, fit = ordinal("age * ward"), clm("age * ward")
    null = "null <- update(fit, . ~ 1)"

    assert list(model.column().values()) == pytest.approx(
        r(f"{fit}; fit$beta", "0.0262000629 -0.546793637 -0.245449909 0.020338384 0.00211988503"), rel=CLM
    )
    assert table_of(
        [model["fit"]], "log_likelihood", "null_log_likelihood", "aic", "bic", "llr_p_value"
    ) == pytest.approx(
        r(
            f"{fit}; {null}; c(logLik(fit), logLik(null), AIC(fit), BIC(fit), anova(null, fit)[2, 6])",
            "-1055.82836 -1106.5204 2127.65672 2165.13361 2.69952636e-20",
        ),
        rel=CLM,
        abs=0,
    )


def test_a_multinomial_interaction_against_another_baseline_and_its_statistics():
    model = multinomial("log(dose) * ward", reference="plan:plus")
    fit = multinom("log(dose) * ward", outcome="relevel(factor(plan), 'plus')")
    null = "null <- update(fit, . ~ 1)"
    test = "pchisq(deviance(null) - deviance(fit), fit$edf - null$edf, lower.tail = FALSE)"

    assert table_of(model["coefficients"], "outcome") == ["basic"] * 6 + ["pro"] * 6
    assert table_of(model["coefficients"], "estimate") == pytest.approx(
        r(
            f"{fit}; t(coef(fit))",
            "-0.0808568632 -0.0770737593 0.545986559 0.0484759465 0.0906115962 0.233293969 -0.0397773072 "
            "0.509498061 0.0254955756 -0.755701437 -0.0572298629 -0.0879458841",
        ),
        abs=MULTINOM,
    )
    assert table_of(
        [model["fit"]], "log_likelihood", "null_log_likelihood", "aic", "bic", "llr_p_value"
    ) == pytest.approx(
        r(
            f"{fit}; {null}; c(logLik(fit), logLik(null), AIC(fit), BIC(fit), {test})",
            "-841.873771 -871.343314 1707.74754 1763.96288 5.75064943e-09",
        ),
        rel=1e-6,
        abs=0,
    )


# Brant (1990), by hand: a logit at each of the three cuts, their joint covariance, and Wald's test of equal slopes.
BRANT = f"""
x <- model.matrix(~ {TERMS}, visits)
fits <- lapply(1:3, function(k) glm.fit(x, visits$grade > k, w, family = quasibinomial(), control = tight))
p <- sapply(fits, fitted); b <- unlist(lapply(fits, coef)); at <- function(k) 5 * (k - 1) + 1:5
bread <- middle <- matrix(0, 15, 15)
for (j in 1:3) for (k in 1:3) middle[at(j), at(k)] <- crossprod(x, x * w * p[, max(j, k)] * (1 - p[, min(j, k)]))
for (k in 1:3) bread[at(k), at(k)] <- solve(middle[at(k), at(k)])
if (!is.null(g)) middle <- meat(do.call(cbind, lapply(1:3, function(k) x * w * ((visits$grade > k) - p[, k]))), g)
wald <- function(columns) {{
  d <- kronecker(cbind(1, -diag(2)), diag(5)[columns, , drop = FALSE])
  t(d %*% b) %*% solve(d %*% bread %*% middle %*% bread %*% t(d), d %*% b)
}}
sapply(list(2:5, 2, 3, 4:5), wald)
"""


@pytest.mark.parametrize(
    ("sampling", "figures"),
    [
        ("plain", "12.1963058 3.64822413 4.71050217 3.46418714"),
        ("counts", "16.2075702 3.74052069 6.40568561 5.48382137"),
        ("weights", "13.501423 3.40377286 5.04318128 5.11075098"),
        ("cluster", "9.32817765 2.81597665 4.80311287 2.94624956"),
    ],
)
def test_brants_test(sampling, figures):
    options, weights, clusters = SAMPLING[sampling]
    test = ordinal(**options)["proportional_odds"]
    rows = [test, *test["terms"]]

    assert table_of(rows, "df") == [8, 2, 2, 4]
    assert table_of(rows, "statistic") == pytest.approx(
        r(f"{MEAT}; w <- {weights}; g <- {clusters or 'NULL'}{BRANT}", figures), rel=1e-6
    )
