"""The JSON Schema of one input row."""

from itertools import chain, count
from typing import Any

from app.model.artifact import Artifact, Feature
from app.model.inputs import LevelFinder, transforms_of
from app.model.terms import DOMAINS, outside_domain
from app.tables import cells
from app.tables.levels import MISSING, OTHER


def _numeric(feature: Feature, kinds: list[str]) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": ["number", "null"] if feature.nullable else "number"}
    for bound, allowed in sorted(DOMAINS[kind] for kind in kinds):
        schema["minimum" if allowed else "exclusiveMinimum"] = bound
    if feature.minimum is not None and feature.maximum is not None:
        unit = f" ({feature.unit})" if feature.unit else ""
        schema["description"] = (
            f"Trained on {feature.minimum:g} to {feature.maximum:g}{unit}; beyond that, with a warning."
        )
    return schema


def _categorical(feature: Feature) -> dict[str, Any]:
    levels: list[Any] = [level for level in feature.levels if level not in (MISSING, OTHER)]
    levels += [float(level) for level in levels if cells.as_number_key(level) == level]
    if feature.pooled:
        types = ["string", "number", "null"] if feature.nullable else ["string", "number"]
        return {"type": types, "examples": levels, "description": "Any other level is scored as (other)."}
    return {"enum": [*levels, None] if feature.nullable else levels}


def _usual_level(feature: Feature, missing: frozenset[str]) -> str:
    find, baseline = LevelFinder(feature, missing), feature.reference or ""
    real = (level for level in (baseline, *feature.levels, *feature.pooled) if level not in (MISSING, OTHER))
    return next((level for level in real if find(level) != find.blank), baseline)


def _usual_number(feature: Feature, deciles: list[float], kinds: list[str], missing: frozenset[str]) -> float:
    """A number from training if there is one; an equation has none."""
    seen = (feature.maximum,) if feature.binary else (feature.median, *deciles[len(deciles) // 2 :], feature.maximum)
    return next(
        number
        for number in chain(seen, count(1.0))
        if number is not None
        and cells.key(number) not in missing
        and not any(outside_domain(kind, number) for kind in kinds)
    )


def example_row(artifact: Artifact) -> dict[str, str | float]:
    """A row that the model can score."""
    kinds = transforms_of(artifact)
    row: dict[str, str | float] = {}
    for at, feature in enumerate(artifact.features):
        name, missing = feature.column, artifact.missing_codes.keys_in(feature.column)
        if feature.levels:
            row[name] = _usual_level(feature, missing)
        else:
            deciles = artifact.reference.features[at].cuts if artifact.reference else []
            row[name] = _usual_number(feature, deciles, kinds.get(name, []), missing)
    return row


def row_schema(artifact: Artifact, title: str) -> dict[str, Any]:
    """The schema of a row as it is best written. Scoring also takes other spellings of the same values."""
    kinds = transforms_of(artifact)
    properties = {
        f.column: _categorical(f) if f.levels else _numeric(f, kinds.get(f.column, [])) for f in artifact.features
    }
    required = list(properties)
    if artifact.random_intercept is not None:
        description = "The cluster. If it is left out or new, the probability is averaged over the clusters."
        properties[artifact.random_intercept.column] = {
            "type": ["string", "number", "null"],
            "description": description,
        }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": title,
        "type": "object",
        "properties": properties,
        "required": required,
        "examples": [example_row(artifact)],
    }
