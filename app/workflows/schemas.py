"""The requests and answers of the workflows."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from app.findings import Finding
from app.model.artifact import Method
from app.options import Name, Options, Threshold, split_list
from app.registry.schemas import Promotion
from app.schema import Schema


class ThresholdOptions(Promotion):
    """A new threshold for the same coefficients."""

    threshold: Threshold
    """A number, or a rule: youden, f1, cost:5, recall:0.9, precision:0.8, fpr:0.05, top:0.1."""


class VersionOptions(Options):
    """How to show a version."""

    curves: bool = False
    """Adds the curves to its evaluation."""


class ExportOptions(Options):
    """How to export a version."""

    format: Literal["json", "sql", "joblib"] = "json"
    """The artifact; one SELECT for SQLite and PostgreSQL; or a scikit-learn pipeline."""
    table: Name | None = None
    """For `sql`: the table to select from; by default `data`."""
    id_column: Name | None = None
    """For `sql`: a column to select as `id`."""
    clusters: bool = False
    """For `json` of a mixed model: adds each cluster's id and intercept, which may reveal people's outcomes."""


class CompareOptions(Options):
    """The options of `GET /compare`."""

    models: Annotated[list[Name], Field(min_length=2, max_length=20), BeforeValidator(split_list)]
    """The versions to compare, as `churn@1,churn@2`."""


class Compared(Schema):
    """One of the versions compared."""

    model: str
    """The model's name."""
    version: int
    """The version."""
    method: Method
    """How it was fitted."""
    terms: int
    """Its parameters: the coefficients, with the intercept or the cutpoints, and the variance of a mixed model."""
    aic: float | None
    """Akaike's criterion; lower is better."""
    bic: float | None
    """The Bayesian criterion; lower is better."""
    auc: float | None
    """The validated AUC; null for a version that was not validated, or if the versions were not validated alike."""


class LikelihoodRatio(Schema):
    """The test of a smaller fit against a larger one that contains it."""

    statistic: float
    """Twice the gain in log-likelihood."""
    df: int
    """The extra coefficients."""
    p_value: float
    """From the chi-squared distribution."""


class Comparison(Schema):
    """Versions fitted to the same rows."""

    models: list[Compared]
    """In the order asked for."""
    likelihood_ratio: LikelihoodRatio | None
    """For two nested maximum-likelihood fits."""
    findings: list[Finding]
    """Why a figure is absent, if one is."""
