"""The JSON Schema of one input row."""

from typing import Any

from app.model.artifact import Artifact, Feature
from app.model.inputs import domains
from app.model.terms import DOMAINS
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
        types = ["string", "number", *["null"] * feature.nullable]
        return {"type": types, "examples": levels, "description": "Any other level is scored as (other)."}
    return {"enum": levels + [None] * feature.nullable}


def row_schema(artifact: Artifact, title: str) -> dict[str, Any]:
    """It describes a row as it is best written. Scoring also takes other spellings of the same values."""
    limits = domains(artifact.terms)
    properties = {
        f.column: _categorical(f) if f.levels else _numeric(f, [kind for column, kind in limits if column == f.column])
        for f in artifact.features
    }
    example: dict[str, Any] = {}
    for feature in artifact.features:
        named = [
            level for level in (feature.reference, *feature.levels, *feature.pooled) if level not in (MISSING, OTHER)
        ]
        example[feature.column] = named[0] if feature.levels else (1 if feature.maximum is None else feature.maximum)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": title,
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "examples": [example],
    }
