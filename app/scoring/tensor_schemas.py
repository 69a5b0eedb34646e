"""The requests and answers of the Open Inference Protocol."""

import json
from typing import Any, Literal

from app.model.artifact import Artifact
from app.schema import Schema, omitted

Output = Literal["probability", "probabilities", "label", "points"]


class Tensor(Schema, extra="ignore"):
    """A tensor of the Open Inference Protocol."""

    name: str
    """A feature's name, or an output's."""
    shape: list[int]
    """`[n]` or `[n, 1]`; or `[n, k]` for all the features in order. In metadata, -1 stands for any n."""
    datatype: str
    """Such as FP64, INT64, BOOL or BYTES."""
    parameters: dict[str, Any] | None = omitted()
    """`binary_data_size`, if the data follow the JSON. On `probabilities`, `outcomes` names its columns, in JSON."""
    data: list[Any] | None = omitted()
    """The elements, in row-major order."""


def outputs_of(artifact: Artifact) -> dict[str, Tensor]:
    """By name, as metadata."""
    first = Tensor(name="probability", shape=[-1], datatype="FP64")
    if outcomes := artifact.target.outcomes:
        # The protocol's parameters cannot be lists.
        names = {"outcomes": json.dumps(outcomes, ensure_ascii=False)}
        first = Tensor(name="probabilities", shape=[-1, len(outcomes)], datatype="FP64", parameters=names)
    outputs = [first, Tensor(name="label", shape=[-1], datatype="INT64")]
    if artifact.points is not None:
        outputs.append(Tensor(name="points", shape=[-1], datatype="FP64"))
    return {output.name: output for output in outputs}


def inputs_of(artifact: Artifact) -> list[Tensor]:
    """As metadata."""
    inputs = [Tensor(name=f.column, shape=[-1], datatype="BYTES" if f.levels else "FP64") for f in artifact.features]
    if (intercept := artifact.random_intercept) is not None:
        inputs.append(Tensor(name=intercept.column, shape=[-1], datatype="BYTES", parameters={"optional": True}))
    return inputs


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
    """`binary_data_output`, to have the outputs follow the JSON; `id_column`, `positive` and `threshold`."""
    inputs: list[Tensor]
    """One for each feature, or one matrix if all the features are numeric."""
    outputs: list[RequestedOutput] | None = None
    """By default, all that the model has."""


class InferenceResponse(Schema):
    """An answer of the Open Inference Protocol."""

    model_name: str
    """The model's name."""
    model_version: str
    """The version that scored the rows."""
    id: str | None = omitted()
    """The request's."""
    parameters: dict[str, Any] | None = omitted()
    """`warnings`, if any row was out of range or had an unseen level. With a log, `logged` and `id_prefix`."""
    outputs: list[Tensor]
    """`probability`, or for several outcomes `probabilities`; `label`; and any `points`."""
