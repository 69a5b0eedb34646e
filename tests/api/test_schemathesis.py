"""Requests generated from the OpenAPI document get no 500, and no answer that the document does not describe."""

import json

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from app.api.openapi import EXAMPLES
from tests.forked import ForkedServer

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES_EACH = 8
TRAINING = json.loads((EXAMPLES / "01-train.json").read_text())["body"]
TABLE = {key: TRAINING[key] for key in ("model", "columns", "rows")}
ROWS = {key: TRAINING[key] for key in ("columns", "rows")}
TENSORS = [
    {"name": name, "shape": [1], "datatype": "BYTES", "data": [cell]}
    for name, cell in zip(TRAINING["columns"], TRAINING["rows"][0], strict=True)
]
# Random names and rows never reach a model, so every other request gets these parts in place of its own.
REAL_PATH = {"name": "demo", "version": "1", "alias": "production"}
DELETIONS = {"turn_log_off": 1, "delete_alias": 1, "delete_version": 2, "delete_model": 3}
REAL_QUERIES = {
    "erase_predictions": {"id": "a"},
    "delete_version": {"force": "true"},
    "delete_model": {"force": "true"},
}
REAL_BODIES = {
    "turn_log_on": {"retain_days": 400, "horizon_days": 0},
    "post_outcomes": ROWS | {"id_column": TRAINING["columns"][0]},
    "describe": ROWS,
    "train": TRAINING,
    "predict": TABLE,
    "evaluate": TABLE,
    "monitor_table": TABLE,
    "recalibrate": ROWS,
    "compare_on_rows": ROWS,
    "set_threshold": {"threshold": "youden"},
    "move_alias": {"version": 2},
    "import_version": {"coefficients": {"Intercept": 0, "monthly_hours": 0.1}},
    "model_infer": {"inputs": TENSORS},
    "version_infer": {"inputs": TENSORS},
}


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with ForkedServer(tmp_path_factory.mktemp("schemathesis")) as running:
        for _ in range(2):
            running.client.post("/train", json=TRAINING).raise_for_status()
        running.client.put("/models/demo/log").raise_for_status()
        yield running


def fuzz(operation, url):
    """The statuses that were seen."""
    statuses, real_body = set(), REAL_BODIES.get(operation.definition.raw["operationId"])

    def send(case):
        response = case.call(base_url=url)
        case.validate_response(response, checks=CHECKS)
        statuses.add(response.status_code)

    def made_real(case):
        case.path_parameters = {key: REAL_PATH.get(key, value) for key, value in (case.path_parameters or {}).items()}
        if real_body:
            case.body, case.media_type = real_body, "application/json"
        if operation.path == "/compare":
            case.query = {"models": "demo@1,demo@2"}
        case.query = REAL_QUERIES.get(operation.definition.raw["operationId"], case.query)
        return case

    @settings(max_examples=EXAMPLES_EACH, phases=[Phase.generate])
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]))
    def run(case):
        send(case)
        send(made_real(case))

    run()
    send(made_real(operation.Case(path_parameters={p.name: "x" for p in operation.path_parameters})))
    return statuses


def test_generated_requests_get_documented_answers(own_server, subtests):
    schema = schemathesis.openapi.from_dict(own_server.client.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    # Deletions come last: the alias, the version, then the model.
    for operation in sorted(operations, key=lambda own: DELETIONS.get(own.definition.raw["operationId"], 0)):
        with subtests.test(operation.label):
            statuses = fuzz(operation, own_server.url)

            assert min(statuses) < 300 or "/jobs/" in operation.path
