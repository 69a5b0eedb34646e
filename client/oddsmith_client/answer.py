"""The base of every answer."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict

from oddsmith_client.display import as_html, as_text
from oddsmith_client.summaries import SUMMARIES

ESTIMATE_FIELDS = {"value", "low", "high"}


class Answer(BaseModel):
    """Fields that a later service adds are kept, as attributes. The larger answers show as tables."""

    model_config = ConfigDict(extra="allow", defer_build=True, protected_namespaces=())

    def __repr_args__(self) -> Iterable[tuple[str | None, Any]]:
        """Only the fields that the service sent."""
        return [(name, value) for name, value in super().__repr_args__() if name in self.model_fields_set]

    def __repr__(self) -> str:
        summarise = SUMMARIES.get(type(self).__name__)
        return as_text(summarise(self)) if summarise else super().__repr__()

    __str__ = __repr__

    def _repr_html_(self) -> str | None:
        summarise = SUMMARIES.get(type(self).__name__)
        return as_html(summarise(self)) if summarise else None


def _flattened(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if not isinstance(value, dict):
            flat[prefix + name] = value
        elif value.keys() >= ESTIMATE_FIELDS:
            flat |= {prefix + name: value["value"]}
            flat |= {f"{prefix}{name}.{bound}": value[bound] for bound in ("low", "high")}
        else:
            flat |= _flattened(value, f"{prefix}{name}.")
    return flat


def records(answers: Iterable[Answer]) -> list[dict[str, Any]]:
    """A list of answers as flat rows: `pandas.DataFrame(records(version.coefficients))`."""
    return [_flattened(answer.model_dump()) for answer in answers]
