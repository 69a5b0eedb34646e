"""The options of training, and which of them go together."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from app.errors import InvalidOption, quote
from app.evaluation.options import OutcomeOptions, check_not_grouped_by
from app.evaluation.thresholds import DEFAULT_THRESHOLD, Rule, probability_threshold
from app.fitting.methods import METHODS, MLE, FitMethod, MethodOption, methods_by_own_option
from app.model.formula import Formula, parse_formula
from app.model.points import PointScale
from app.options import Name, Names, Number, Reason, describe_fault
from app.tables.cells import normalised
from app.tables.options import CellValue, CellValues
from app.tables.times import IsoMoment, TimeOptions

LEAST_PREVALENCE = 1e-9
Tag = Annotated[CellValue, Field(max_length=2000)]


def _one_of(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


class TrainOptions(OutcomeOptions, TimeOptions):
    """The options of `POST /train`."""

    model: str
    """The model's name: 1 to 64 of a-z, 0-9, _ and -. The version takes the next number never used."""
    features: Names | None = Field(None, min_length=1)
    """The columns that enter as main effects. By default, every usable column without another role."""
    exclude: Names = []
    """Columns that are no features, where these are left to be inferred or a formula has `.`."""
    formula: str | None = None
    """Instead of `target` and `features`: `y ~ a + C(b) + log(c) + ns(d, 4) + poly(e, 2) + a:e + f*g`.

    `.` stands for every usable column without another role, and `- x` removes a term.
    """
    categorical: Names = []
    """Numeric columns to treat as levels."""
    missing: Literal["impute", "drop", "error"] = "impute"
    """`impute` gives a missing number the median and missing text the level `(missing)`."""
    min_level_count: int = Field(1, ge=1, le=10**12)
    """Levels with fewer rows pool into `(other)`, which then also takes levels never seen."""
    method: MethodOption = "auto"
    """`auto` is maximum likelihood, or `flic` (Firth's slopes, intercept refitted) if the data are separated.

    `ordinal` and `multinomial` model several outcomes, and `mixed` gives each `cluster` a random intercept.
    """
    order: CellValues | None = Field(None, min_length=1)
    """For `ordinal`: the outcomes from low to high, needed unless they are numbers. `multinomial` takes it too."""
    C: Number | None = Field(None, ge=1e-12, le=1e12)
    """The inverse strength of the penalty, as in scikit-learn. By default chosen by inner cross-validation."""
    l1_ratio: Number = Field(0.5, ge=0, le=1)
    """The lasso's share of the elastic net's penalty."""
    standardize: bool = True
    """Whether the penalty applies to columns divided by their standard deviation."""
    interactions: int = Field(20, ge=0, le=50)
    """For `gam`: the most pairs of features. Only those that the data support are taken."""
    monotone: dict[str, Literal["up", "down"]] = {}
    """Numbers with which the risk never falls (`up`) or never rises (`down`), all else fixed: `income:down`."""
    points: str | None = None
    """Adds points to each prediction. `600:50:20` is 600 at odds of 50 to 1 against, and 20 more for each doubling."""
    prevalence: Number | None = Field(None, gt=0, lt=1)
    """The true base rate, if the rows were sampled on their outcome. The intercept and the evaluation move to it."""
    validation: Literal["cross_validation", "holdout", "none"] = "cross_validation"
    """`cross_validation` fits on all rows; `holdout` on the rest only; `none` evaluates the training rows."""
    folds: int = Field(5, ge=2, le=100)
    """The number of stratified folds."""
    seed: int = Field(0, ge=0, le=2**53)
    """Seeds the folds, the holdout and the search for `C`."""
    fold_column: Name | None = None
    """A column that gives each row's fold."""
    test_size: Number = Field(0.3, gt=0, lt=1)
    """The share of rows held out."""
    test_column: Name | None = None
    """A column that is true for the rows held out. It implies `validation=holdout`."""
    test_from: IsoMoment | None = None
    """Holds out the rows whose `time_column` is this ISO 8601 date or time, or later. It implies a holdout too."""
    promote: bool | None = None
    """Whether `production` moves to this version. By default only if the model has no `production` yet."""
    force: bool = False
    """With `promote`: lets `production` move to a version of another target or positive outcome."""
    reason: Reason | None = None
    """With `promote`: why, for the history of the model's aliases."""
    description: str | None = Field(None, max_length=10_000)
    """Free text, kept with the version."""
    tags: dict[Annotated[str, Field(max_length=200)], Tag] = Field({}, max_length=100)
    """A mapping, kept with the version."""

    @model_validator(mode="before")
    @classmethod
    def _given_test_rows_imply_a_holdout(cls, given: Any) -> Any:
        if isinstance(given, dict) and any(given.get(name) is not None for name in ("test_column", "test_from")):
            return {"validation": "holdout"} | given
        return given

    @model_validator(mode="after")
    def _training_options_agree(self) -> Self:
        if self.parsed_formula:
            self.refuse("has no effect beside `formula`", "features")
            if self.target and normalised(self.target) != normalised(self.parsed_formula.target):
                raise InvalidOption("`target` differs from the formula's outcome. Leave it out.")
        elif not self.target:
            raise InvalidOption("`target` is required, unless `formula` names the outcome.")
        if self.prevalence is not None and min(self.prevalence, 1 - self.prevalence) < LEAST_PREVALENCE:
            raise InvalidOption(f"`prevalence` must be at least {LEAST_PREVALENCE:g} from 0 and from 1.")
        _ = self.rule, self.point_scale
        self._check_features()
        self._check_method()
        self._check_time()
        self._check_validation()
        return self

    def _check_features(self) -> None:
        target, named = normalised(self.outcome_column), set(map(normalised, self.named_features))
        if target in named:
            raise InvalidOption(f"The target {quote(self.outcome_column)} cannot also be a feature.")
        if self.exclude and self.features:
            raise InvalidOption("`exclude` has no effect beside `features`, which names them all. Give one of the two.")
        if self.exclude and not self.infers_features:
            raise InvalidOption("`exclude` has no effect beside a `formula` without `.`, which names all its features.")
        for name in self.exclude:
            if normalised(name) == target:
                raise InvalidOption(f"`exclude` names the target {quote(name)}, which is never a feature.")
            if normalised(name) in named:
                raise InvalidOption(f"{quote(name)} is both in `exclude` and in the formula. Leave it out of one.")

    def _check_time(self) -> None:
        if self.time_column is None:
            self.refuse("needs `time_column`, the column of each row's date", "test_from")
            return
        if self.test_from is None:
            raise InvalidOption(
                "`time_column` has no effect without `test_from`. To leave a column out, use `exclude`."
            )
        self.refuse("cannot be used with `test_from`, which gives the split", "test_column", "fold_column", "folds")
        if normalised(self.time_column) in map(
            normalised, [self.outcome_column, self.counts or "", self.weights or ""]
        ):
            raise InvalidOption("`time_column` must differ from the target, `counts` and `weights`.")
        if normalised(self.time_column) in map(normalised, self.named_features):
            raise InvalidOption(
                f"The `time_column` {quote(self.time_column)} cannot also be a feature, since the held-out rows share "
                "none of its values. For a trend, send a number derived from it in another column."
            )

    def _check_method(self) -> None:
        method = self.fit_method
        for option, takers in methods_by_own_option().items():
            if option not in method.own_options:
                self.refuse(f"has no effect unless `method` is {_one_of(takers)}", option)
        if method.refusal:
            self.refuse(method.refusal.reason, *method.refusal.options)
        for option in method.required_options:
            if not getattr(self, option):
                raise InvalidOption(f"method={method.name} needs `{option}`.")
        if method.outcomes == "ordered" and self.reference_outcome is not None:
            raise InvalidOption("`reference` names the target, but ordered outcomes have no baseline. See `order`.")
        if method.has_random_intercept:
            self._check_cluster_is_hidden()

    def _check_cluster_is_hidden(self) -> None:
        cluster = normalised(self.cluster or "")
        if cluster in map(normalised, self.named_features):
            raise InvalidOption(
                f"{quote(self.cluster)} gets the random intercept, so it cannot also be a feature. Leave it out of "
                "`features` or the formula."
            )
        check_not_grouped_by(self.cluster or "", self.groups)

    def _check_validation(self) -> None:
        if self.test_column:
            self.refuse("cannot be used with `test_column`, which gives the split", "fold_column", "folds")
        if self.validation != "cross_validation":
            self.refuse("has no effect unless `validation` is cross_validation", "folds", "fold_column")
        if self.validation != "holdout":
            self.refuse("has no effect unless `validation` is holdout", "test_size", "test_column", "test_from")
        if self.split_column:
            self.refuse("has no effect when a column gives the split", "folds", "test_size")
        is_searching = "C" in self.fit_method.own_options and self.C is None
        if (self.split_column or self.validation == "none") and not is_searching:
            self.refuse("has no effect, since nothing here is random", "seed")

    @property
    def is_auto(self) -> bool:
        return self.method == "auto"

    @property
    def fit_method(self) -> FitMethod:
        """The entry in the table of methods. `auto` is `mle` until `linear/auto.py` has seen the data."""
        return MLE if self.is_auto else METHODS[self.method]

    @cached_property
    def parsed_formula(self) -> Formula | None:
        return None if self.formula is None else parse_formula(self.formula)

    @cached_property
    def point_scale(self) -> PointScale | None:
        text = self.fit_method.default_points if self.points is None else self.points
        try:
            return None if text is None else PointScale.model_validate(text)
        except ValidationError as error:
            raise InvalidOption(f"`points` cannot be used. {describe_fault(error.errors()[0])}") from None

    @property
    def rule(self) -> float | Rule:
        return probability_threshold(DEFAULT_THRESHOLD if self.threshold is None else self.threshold)

    @property
    def outcome_column(self) -> str:
        return self.parsed_formula.target if self.parsed_formula else self.target or ""

    @property
    def reference_outcome(self) -> str | None:
        """With several outcomes: the one that `reference` names for the target."""
        if self.fit_method.outcomes == "yes/no":
            return None
        return {normalised(name): level for name, level in self.reference.items()}.get(normalised(self.outcome_column))

    @property
    def references_beside_target(self) -> list[str]:
        """The names in `reference` that must be of features or groups."""
        if self.reference_outcome is None:
            return list(self.reference)
        return [name for name in self.reference if normalised(name) != normalised(self.outcome_column)]

    @property
    def named_features(self) -> list[str]:
        """Those that the caller asks for by name."""
        return self.parsed_formula.columns if self.parsed_formula else self.features or []

    @property
    def infers_features(self) -> bool:
        """Whether every usable column without another role is on offer as a feature."""
        return self.parsed_formula.has_dot if self.parsed_formula else self.features is None

    @property
    def split_column(self) -> str | None:
        """The column that gives the folds or the holdout, if one does."""
        return self.fold_column or self.test_column or self.time_column

    @property
    def level_columns(self) -> list[str]:
        return self.categorical + (self.parsed_formula.categorical if self.parsed_formula else [])

    @property
    def role_columns(self) -> list[str]:
        """The columns that have a role other than that of a feature."""
        split = [self.split_column] if self.split_column else []
        return [self.outcome_column, *self.mass_columns, *split, *self.group_columns]
