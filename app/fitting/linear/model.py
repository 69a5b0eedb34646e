"""The fitted model that all the linear methods share."""

from dataclasses import dataclass
from pkgutil import resolve_name

from app.findings import Finding
from app.fitting.data import TrainingData
from app.fitting.fitted_model import FitDescription, FittedModel, MarginalEffects, OutOfFold
from app.fitting.linear.auto import needs_shrinking, resolve_auto
from app.fitting.linear.design import build_design
from app.fitting.linear.effects import marginal_effects
from app.fitting.linear.findings import collinear, few_events, separated
from app.fitting.linear.folds import out_of_fold
from app.fitting.linear.inference import build_artifact, fit_statistics, variance_inflation
from app.fitting.linear.leakage import leakage
from app.fitting.linear.problem import Estimator, Fit, FitProblem
from app.fitting.linear.residuals import influential, nonlinear
from app.fitting.options import TrainOptions
from app.fitting.prevalence import prior_shift, with_intercept_moved
from app.model.scorer import Scorer
from app.numerics.arrays import Floats
from app.tables.limits import Limits


@dataclass(frozen=True)
class LinearModel:
    """The `FittedModel` of one design matrix."""

    problem: FitProblem
    estimator: Estimator
    fit: Fit
    scorer: Scorer
    findings: list[Finding]  # On the design, and on the choice of the method.

    def out_of_fold(self) -> OutOfFold:
        return out_of_fold(self.problem, self.estimator, self.fit)

    def _marginal_effects(self, log_odds: Floats) -> MarginalEffects:
        """They depend on the base rate, so under `prevalence` they are those of the model and the rows at that rate."""
        scorer, sample, prevalence = self.scorer, self.problem.data.fitted, self.problem.options.prevalence
        if prevalence is not None:
            shift = prior_shift(sample, prevalence)
            scorer, log_odds = Scorer(with_intercept_moved(scorer.artifact, shift)), log_odds + shift
        return marginal_effects(scorer, self.problem.design, sample.weighted_to(prevalence), log_odds)

    def describe(self, log_odds: Floats) -> FitDescription:
        problem, fit, artifact = self.problem, self.fit, self.scorer.artifact
        effects = self._marginal_effects(log_odds)
        inflation = variance_inflation(problem, fit.information)
        findings = self.findings + separated(problem, fit) + leakage(problem, fit)
        if not fit.method.is_penalised:  # A penalty is the remedy for both.
            findings += few_events(artifact, problem.outcomes) + collinear(artifact, inflation)
        if problem.outcomes.originals is None:  # Copies would pass for independent evidence.
            findings += nonlinear(problem, fit) + influential(problem, fit)
        return FitDescription(fit_statistics(problem, fit, log_odds), effects, inflation, findings)


def build_problem(data: TrainingData, options: TrainOptions, limits: Limits) -> tuple[FitProblem, list[Finding]]:
    """The problem of fitting these data, and findings on any terms that its design leaves out."""
    outcomes = data.fitted.outcomes
    mass = outcomes.mass_or_ones
    features = {feature.column: feature for feature in data.features}

    def is_penalised(slopes: int) -> bool:
        return needs_shrinking(outcomes, slopes) if options.is_auto else options.fit_method.is_penalised

    design, aliased = build_design(data.terms, features, data.fitted.inputs, mass, limits, is_penalised)
    return FitProblem(data, design, options), aliased


def fit_linear(data: TrainingData, options: TrainOptions, limits: Limits) -> FittedModel:
    """Build the design, settle the method, estimate, and write the artifact."""
    problem, aliased = build_problem(data, options, limits)
    method, why_chosen = resolve_auto(problem) if options.is_auto else (options.fit_method, [])
    estimator: Estimator = resolve_name(method.estimator)
    fit = estimator.estimate(problem, method)
    return LinearModel(problem, estimator, fit, Scorer(build_artifact(problem, fit)), aliased + why_chosen)
