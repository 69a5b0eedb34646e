"""The requests and answers of the Open Inference Protocol."""

from typing import Any, Literal

from app.schema import Schema, omitted

Output = Literal["probability", "label"]
OUTPUTS: dict[Output, str] = {"probability": "FP64", "label": "INT64"}


class Tensor(Schema, extra="ignore"):
    """A tensor of the Open Inference Protocol."""

    name: str
    """A feature's name, or an output's."""
    shape: list[int]
    """`[n]` or `[n, 1]`; or `[n, k]` for all the features in order. In metadata, -1 stands for any n."""
    datatype: str
    """Such as FP64, INT64, BOOL or BYTES."""
    parameters: dict[str, Any] | None = omitted()
    """`binary_data_size`, if the data follow the JSON."""
    data: list[Any] | None = omitted()
    """The elements, in row-major order."""


class RequestedOutput(Schema, extra="ignore"):
    """An output that is asked for."""

    name: Output
    """Which."""
    parameters: dict[str, Any] | None = None
    """`binary_data`, to have it follow the JSON."""


class InferenceRequest(Schema, extra="ignore"):
    """A request of the Open Inference Protocol."""

    id: str | None = None
    """Echoed in the answer."""
    parameters: dict[str, Any] | None = None
    """`binary_data_output`, to have the outputs follow the JSON."""
    inputs: list[Tensor]
    """One for each feature, or one matrix if all the features are numeric."""
    outputs: list[RequestedOutput] | None = None
    """By default, both."""


class InferenceResponse(Schema):
    """An answer of the Open Inference Protocol."""

    model_name: str
    """The model's name."""
    model_version: str
    """The version that scored the rows."""
    id: str | None = omitted()
    """The request's."""
    parameters: dict[str, Any] | None = omitted()
    """`warnings`, if any row was out of the training range or had an unseen level."""
    outputs: list[Tensor]
    """`probability` (FP64) and `label` (INT64)."""
