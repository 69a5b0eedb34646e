"""A model as a pipeline of scikit-learn's own classes, which loads where this package is not installed."""

import io
from typing import Any

import joblib
import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures

from app.errors import InvalidOption, quote
from app.model.artifact import Factor, Feature
from app.model.inputs import LevelFinder
from app.model.row_schema import example_row
from app.model.scorer import Scorer
from app.tables import cells
from app.tables.levels import MISSING
from app.tables.missing import numeric_codes


def _replacing(old: Any, new: Any) -> Any:
    return SimpleImputer(missing_values=old, strategy="constant", fill_value=new, keep_empty_features=True)


def _number_steps(factor: Factor, feature: Feature, missing: frozenset[str]) -> list[Any]:
    steps = [FunctionTransformer(np.asarray, kw_args={"dtype": "float64"})]
    codes = np.array(numeric_codes(missing))
    if len(codes):
        # SimpleImputer refuses a NaN beside another code, so NaN first becomes one of the codes.
        steps += [_replacing(np.nan, codes[0]), *(_replacing(code, codes[0]) for code in codes[1:])]
    blank = codes[0] if len(codes) else np.nan
    if factor.kind == "missing":
        return [*steps, MissingIndicator(missing_values=blank, features="all")]
    if feature.nullable or len(codes):
        steps.append(_replacing(blank, feature.median if feature.nullable else np.nan))
    if factor.kind == "poly":
        steps.append(PolynomialFeatures(factor.degree, include_bias=False))
    elif factor.kind != "linear":
        steps.append(FunctionTransformer(getattr(np, factor.kind)))
    return steps


def _level_steps(feature: Feature, find: LevelFinder) -> tuple[list[Any], list[int]]:
    """The steps from cells to indicators of their trimmed lower-case text, and the level of each indicator."""
    spellings: dict[str, int] = {}
    for level in [*feature.levels, *feature.pooled, *find.by_key]:
        forms = [level.lower(), *(word for word, number in cells.BOOLEANS.items() if number == level)]
        if level.lstrip("-").isdigit():
            forms.append(f"{level}.0")
        for form in forms:
            if find(level) >= 0:
                spellings.setdefault(form, find(level))
    if MISSING in feature.levels:
        spellings = dict.fromkeys(("", "nan", "none", "<na>"), find.blank) | spellings
    is_null_named = any(find.by_key.get(word, find.blank) != find.blank for word in ("none", "nan"))
    # As text, a null would pass for a level that is called None or NaN.
    nulls = [_replacing(np.nan, ""), _replacing(None, "")] if is_null_named else []
    steps = [
        FunctionTransformer(np.asarray, kw_args={"dtype": "object"}),
        *nulls,
        FunctionTransformer(np.asarray, kw_args={"dtype": "str"}),
        FunctionTransformer(np.strings.strip),
        FunctionTransformer(np.strings.lower),
        FunctionTransformer(np.asarray, kw_args={"dtype": "object"}),
        OneHotEncoder(categories=[list(spellings)], handle_unknown="error" if find.other is None else "ignore"),
    ]
    return steps, list(spellings.values())


def to_joblib(scorer: Scorer) -> bytes:
    """A pipeline for data frames, whose `predict_proba` gives the probabilities and `predict` applies the threshold."""
    artifact, rules = scorer.artifact, scorer.rules
    if artifact.target.outcomes or artifact.random_intercept is not None:
        raise InvalidOption(
            f"A joblib pipeline holds one yes/no equation, which a model of the kind {artifact.method} is not. Export "
            f"json{'' if artifact.random_intercept else ' or sql'}."
        )
    parts, slopes, intercept = [], [], artifact.intercept.estimate
    for at, (term, scored) in enumerate(zip(artifact.terms, scorer.terms, strict=True)):
        factor = term.factors[0]
        if len(term.factors) > 1 or factor.kind == "ns" or term.is_looked_up:
            raise InvalidOption(
                f"A joblib pipeline holds main effects without splines, curves or bins, so not "
                f"{quote(term.name)}. Export json or sql."
            )
        feature = artifact.by_column[factor.column]
        if factor.kind == "levels":
            find = rules.finders[feature.column]
            steps, levels = _level_steps(feature, find)
            # An unseen level sets no indicator, so the effect of (other) moves into the intercept.
            unseen = 0.0 if find.other is None else scored.tables[0][find.other]
            intercept += unseen
            slopes += list(scored.tables[0][levels] - unseen)
        else:
            steps = _number_steps(factor, feature, rules.missing[feature.column])
            slopes += scored.slopes
        parts.append((f"term{at}", make_pipeline(*steps), [feature.column]))

    example = pl.DataFrame([example_row(artifact)] * 2)
    encoder = ColumnTransformer(parts, sparse_threshold=0).fit(example)
    classifier = FixedThresholdClassifier(
        LogisticRegression(), threshold=artifact.threshold, response_method="predict_proba"
    )
    classifier.fit(np.zeros((2, len(slopes))), [0, 1])  # Gives it the fitted attributes, which are then set.
    classifier.estimator_.coef_, classifier.estimator_.intercept_ = np.array([slopes]), np.array([intercept])
    out = io.BytesIO()
    joblib.dump(Pipeline([("encode", encoder), ("classify", classifier)]), out)
    return out.getvalue()
