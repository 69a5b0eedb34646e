"""The table of fitting methods: the code that fits each, and the options and statistics that apply to it.

The serving process reads this table to check options, and must load neither scipy nor polars. So an entry gives the
path of its code, which is imported when a worker first fits by that method.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from app.model.artifact import FitMethodName

MethodOption = Literal["auto", FitMethodName]
LINEAR = "app.fitting.linear.model:fit_linear"


class Refusal(NamedTuple):
    """General options that a method cannot take, and the end of the sentence that says why."""

    options: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class FitMethod:
    """One entry of the table."""

    name: FitMethodName

    # How it fits.
    fitter: str  # The function that gives its `FittedModel`; see `fitted_model.py`.
    estimator: str = ""  # For `LINEAR`: the module whose `estimate` fits all rows, and whose `refit` fits a fold.
    l1_ratio: float | None = None  # The lasso's share of its penalty, if the method fixes that.
    learns_terms: bool = False  # From the outcome. Levels then have no baseline, and rare ones do no harm.
    removes_terms: bool = False  # Its penalty can make a coefficient exactly 0.
    refits_intercept: bool = False  # So that the mean probability equals the observed rate.
    outcomes: Literal["yes/no", "ordered", "unordered"] = "yes/no"  # The others' fitter gives `FittedOutcomes`.
    has_random_intercept: bool = False  # For each value of `cluster`.

    # Which options apply.
    own_options: tuple[str, ...] = ()  # Every method that does not list one of these refuses it.
    required_options: tuple[str, ...] = ()
    refusal: Refusal | None = None
    default_points: str | None = None

    # Which statistics apply.
    is_penalised: bool = False  # Shrunk by a penalty, so without standard errors.
    has_likelihood_tests: bool = False  # AIC, BIC and the likelihood ratio, given independent, unweighted rows.
    has_profile_intervals: bool = False

    @property
    def is_plain_yes_no(self) -> bool:
        """Whether its model is one equation and no more, so that any other such method could stand in for it."""
        return self.outcomes == "yes/no" and not self.has_random_intercept


_PENALTY_OPTIONS = ("C", "standardize")
_NEEDS_INDEPENDENT_ROWS = Refusal(
    ("weights", "cluster"), "cannot be used with Firth's fit, whose penalty assumes independent rows"
)
_CHOOSES_ITS_TERMS = Refusal(("formula",), "cannot be used with a method that chooses its own terms; use `features`")
_HAS_NO_POSITIVE = Refusal(
    ("positive", "negative", "positive_above", "threshold", "points", "prevalence"),
    "belongs to a yes/no model, and this method models every outcome. To ask it a yes/no question, send `positive` "
    "and `threshold` to /predict or /evaluate",
)

MLE = FitMethod("mle", LINEAR, "app.fitting.linear.mle", has_likelihood_tests=True)
FIRTH = FitMethod(
    "firth",
    LINEAR,
    "app.fitting.linear.firth",
    refusal=_NEEDS_INDEPENDENT_ROWS,
    has_profile_intervals=True,
)
FLIC = FitMethod(
    "flic",
    LINEAR,
    "app.fitting.linear.firth",
    refits_intercept=True,
    refusal=_NEEDS_INDEPENDENT_ROWS,
    has_profile_intervals=True,
)
RIDGE = FitMethod(
    "ridge",
    LINEAR,
    "app.fitting.linear.penalised",
    l1_ratio=0.0,
    own_options=_PENALTY_OPTIONS,
    is_penalised=True,
)
LASSO = FitMethod(
    "lasso",
    LINEAR,
    "app.fitting.linear.penalised",
    l1_ratio=1.0,
    removes_terms=True,
    own_options=_PENALTY_OPTIONS,
    is_penalised=True,
)
ELASTIC_NET = FitMethod(
    "elastic_net",
    LINEAR,
    "app.fitting.linear.penalised",
    removes_terms=True,
    own_options=(*_PENALTY_OPTIONS, "l1_ratio"),
    is_penalised=True,
)
GEE = FitMethod(
    "gee",
    LINEAR,
    "app.fitting.linear.gee",
    required_options=("cluster",),
    refusal=Refusal(("weights", "counts"), "cannot be used with gee; use method=mle with `cluster`"),
)
GAM = FitMethod(
    "gam",
    "app.fitting.gam.model:fit_gam",
    own_options=("monotone", "interactions"),
    refusal=_CHOOSES_ITS_TERMS,
    learns_terms=True,
    is_penalised=True,
)
SCORECARD = FitMethod(
    "scorecard",
    "app.fitting.scorecard.model:fit_scorecard",
    own_options=("monotone",),
    refusal=_CHOOSES_ITS_TERMS,
    default_points="600:50:20",
    learns_terms=True,
    is_penalised=True,
)
ORDINAL = FitMethod(
    "ordinal",
    "app.fitting.outcomes.model:fit_ordinal",
    outcomes="ordered",
    own_options=("order",),
    refusal=_HAS_NO_POSITIVE,
    has_likelihood_tests=True,
)
MULTINOMIAL = FitMethod(
    "multinomial",
    "app.fitting.outcomes.model:fit_multinomial",
    outcomes="unordered",
    own_options=("order",),
    refusal=_HAS_NO_POSITIVE,
    has_likelihood_tests=True,
)
MIXED = FitMethod(
    "mixed",
    "app.fitting.mixed.model:fit_mixed",
    has_random_intercept=True,
    required_options=("cluster",),
    refusal=Refusal(
        ("weights", "prevalence"),
        "cannot be used with mixed, since uneven sampling also distorts the spread of the clusters; use method=mle "
        "with `cluster`",
    ),
    has_likelihood_tests=True,
)

METHODS: dict[str, FitMethod] = {
    method.name: method
    for method in (MLE, FIRTH, FLIC, RIDGE, LASSO, ELASTIC_NET, GEE, GAM, SCORECARD, ORDINAL, MULTINOMIAL, MIXED)
}


def methods_by_own_option() -> dict[str, list[str]]:
    """For each option that only some methods take, their names."""
    takers: dict[str, list[str]] = {}
    for method in METHODS.values():
        for option in method.own_options:
            takers.setdefault(option, []).append(method.name)
    return takers
