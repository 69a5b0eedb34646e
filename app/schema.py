"""The base of every request and response schema."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Schema(BaseModel):
    """Unknown fields and numbers that JSON cannot hold are refused. A field's docstring describes it in OpenAPI."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def omitted() -> Any:
    """The default of a field that an answer leaves out, where others would show null."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Estimate(Schema):
    """A figure and its confidence interval."""

    value: float | None = None
    """The figure; null where it is undefined."""
    low: float | None = None
    """Lower bound; null where there is no method for one."""
    high: float | None = None
    """Upper bound; null where there is no method for one."""

    def model_post_init(self, _context: Any) -> None:
        """Lets other threads run. Pydantic holds the GIL until it calls Python, and a large version is mostly these."""
