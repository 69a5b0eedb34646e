"""A scale of points, as lenders use: more points mean less risk."""

import math
from typing import Any

from pydantic import Field, model_validator

from app.model.values import Value
from app.schema import Schema

LARGEST = 1e6


class PointScale(Schema):
    """Points as a straight function of the log-odds. It is written `600:50:20`."""

    points: float = Field(ge=-LARGEST, le=LARGEST)
    """The points at `odds`."""
    odds: float = Field(ge=1 / LARGEST, le=LARGEST)
    """The odds against the positive outcome, to 1."""
    to_double: float = Field(ge=1 / LARGEST, le=LARGEST)
    """The points that each doubling of those odds adds."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if given.count(":") != 2:
            raise ValueError("a scale is points:odds:points to double the odds, as in 600:50:20")
        return dict(zip(cls.model_fields, given.split(":"), strict=True))

    @property
    def per_log_odds(self) -> float:
        """The points that are lost as the log-odds rise by 1."""
        return self.to_double / math.log(2)

    @property
    def at_even_odds(self) -> float:
        return self.points - self.per_log_odds * math.log(self.odds)

    def points_at(self, log_odds: Value) -> Value:
        return self.at_even_odds - self.per_log_odds * log_odds
