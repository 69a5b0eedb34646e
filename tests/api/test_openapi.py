"""The OpenAPI document, its examples, the explorer, and a client generated from it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from app.api.openapi import EXAMPLES


@pytest.fixture(scope="module")
def document(server):
    return server.client.get("/openapi.json").json()


@pytest.fixture(scope="module")
def operations(document):
    paths = document["paths"].items()
    return {own["operationId"]: (method, path, own) for path, methods in paths for method, own in methods.items()}


def test_the_examples_are_shown_and_work_in_order_twice_over(client, document, operations):
    def check(content, value):
        jsonschema_rs.validate(content["application/json"]["schema"] | {"components": document["components"]}, value)

    files = sorted(EXAMPLES.glob("*.json"))
    for file in 2 * files:
        example = json.loads(file.read_text(encoding="utf-8"))
        method, path, operation = operations[example["operation"]]
        listed = operation["requestBody"]["content"]["application/json"]["examples"][file.stem]
        shown = listed["value"]
        in_path = {p["name"]: p["example"] for p in operation["parameters"] if p["in"] == "path"}

        answer = client.request(method, path.format(**in_path), json=shown)

        assert answer.is_success, (file.name, answer.text)
        assert listed["summary"].startswith(f"{int(file.stem[:2])}. ")
        check(operation["requestBody"]["content"], shown)
        check(operation["responses"][str(answer.status_code)]["content"], answer.json())
    assert client.get("/models/demo").json()["aliases"] == {"production": 2}


def test_every_operation_parameter_schema_and_field_is_described(document, operations):
    parts = {}
    for name, (_, _, operation) in operations.items():
        parts |= {name: operation} | {f"{name}?{p['name']}": p for p in operation["parameters"]}
    for name, schema in document["components"]["schemas"].items():
        parts |= {name: schema} | {f"{name}.{field}": own for field, own in schema.get("properties", {}).items()}

    assert "TrainRequest.formula" in parts
    assert [name for name, part in parts.items() if not part.get("description")] == []


def test_every_reference_resolves(document):
    named = set(re.findall(r'"\$ref": "#/components/schemas/([^"]+)"', json.dumps(document)))

    assert "Version" in named
    assert named <= set(document["components"]["schemas"])


GENERATED_CLIENT = """
import json, sys
from generated import Client
from generated.api.scores import predict, train
from generated.models import PredictRequest, TrainRequest

url, request = sys.argv[1], json.load(sys.stdin)
client = Client(url, httpx_args={"trust_env": False})
version = train.sync(client=client, body=TrainRequest.from_dict(request))
body = PredictRequest.from_dict({"model": version.model, "columns": request["columns"], "rows": request["rows"]})
print(json.dumps([row.probability for row in predict.sync(client=client, body=body).predictions]))
"""


def test_a_generated_client_trains_and_predicts(server, client, name, document, tmp_path):
    def run(*command, given=None):
        done = subprocess.run(command, input=given, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    (tmp_path / "openapi.json").write_text(json.dumps(document))
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    generator = Path(sys.executable).with_name("openapi-python-client")
    said = run(
        generator, "generate", "--path=openapi.json", "--config=config.json", "--meta=none", "--output-path=generated"
    )
    request = json.loads((EXAMPLES / "01-train.json").read_text())["body"] | {"model": name}

    printed = run(sys.executable, "-c", GENERATED_CLIENT, server.url, given=json.dumps(request))

    expected = client.post("/predict", json={key: request[key] for key in ("model", "columns", "rows")}).json()
    assert json.loads(printed) == [row["probability"] for row in expected["predictions"]]
    assert "Endpoint will not be generated" not in said
    assert "Unable to process schema" not in said
