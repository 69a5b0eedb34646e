"""Ordinal, multinomial and mixed models through a server: the protocol, imports, exports and refusals."""

import json
from contextlib import closing

import numpy as np
import pytest
import tritonclient.http as triton

from app.model.artifact import checksum
from tests.outcomes.population import OPTIONS, SEVERITIES, patients, records

FRESH = patients(5, seed=1)
TABLE = patients().to_csv(index=False)


@pytest.fixture(scope="module")
def models(server):
    for kind, options in OPTIONS.items():
        params = {"model": f"kind-{kind}", "features": "age,dose", **options}
        server.client.post("/train", params=params, content=TABLE).raise_for_status()
    return {kind: f"kind-{kind}" for kind in OPTIONS}


def predict(client, model, **options):
    return client.post("/predict", json={"model": model, "rows": records(FRESH), **options}).raise_for_status().json()


def infer(server, model, columns, binary, **options):
    inputs = []
    for name in columns:
        is_text = name == "clinic"
        values = FRESH[name].to_numpy(object if is_text else float)
        inputs.append(triton.InferInput(name, [5], "BYTES" if is_text else "FP64").set_data_from_numpy(values, binary))
    with closing(triton.InferenceServerClient(f"127.0.0.1:{server.port}")) as peer:
        return peer.infer(model, inputs, **options)


@pytest.mark.parametrize("binary", [True, False])
def test_the_protocol_gives_what_predict_does(server, client, models, binary):
    answer = predict(client, models["ordinal"])
    asked = predict(client, models["ordinal"], positive="severe,critical", threshold=0.2)["predictions"]

    every = infer(server, models["ordinal"], ["age", "dose"], binary)
    question = infer(
        server, models["ordinal"], ["age", "dose"], binary, parameters={"positive": "severe,critical", "threshold": 0.2}
    )
    in_clinic = infer(server, models["mixed"], ["age", "dose", "clinic"], binary)

    assert answer.keys() == {"model", "version", "outcomes", "predictions"}
    assert json.loads(every.get_output("probabilities")["parameters"]["outcomes"]) == answer["outcomes"] == SEVERITIES
    assert every.as_numpy("probabilities").tolist() == [
        [*row["probabilities"].values()] for row in answer["predictions"]
    ]
    assert question.as_numpy("label").tolist() == [row["label"] for row in asked]
    expected = [row["probability"] for row in predict(client, models["mixed"])["predictions"]]
    assert in_clinic.as_numpy("probability").tolist() == expected


def test_the_protocols_metadata_show_each_kind(client, models):
    several, mixed = (client.get(f"/v2/models/{models[kind]}").json() for kind in ("multinomial", "mixed"))
    inputs = [{"name": "all", "shape": [1, 2], "datatype": "FP64", "data": [0, 1]}]

    refused = client.post(
        f"/v2/models/{models['multinomial']}/infer", json={"inputs": inputs, "outputs": [{"name": "probability"}]}
    )

    assert [(output["name"], output["shape"]) for output in several["outputs"]] == [
        ("probabilities", [-1, 3]),
        ("label", [-1]),
    ]
    assert mixed["inputs"][-1] == {
        "name": "clinic",
        "shape": [-1],
        "datatype": "BYTES",
        "parameters": {"optional": True},
    }
    assert (refused.status_code, "it has 'probabilities', 'label'" in refused.json()["error"]) == (400, True)


def exported(client, model, **options):
    return client.get(f"/models/{model}/versions/1/export", params=options)


@pytest.mark.parametrize("kind", OPTIONS)
def test_an_export_imports_whole(client, models, name, kind):
    document = exported(client, models[kind], **({"clusters": True} if kind == "mixed" else {})).json()
    original = client.get(f"/models/{models[kind]}/versions/1").json()

    copy = client.post(f"/models/{name}/versions", json=document).raise_for_status().json()

    for field in ("coefficients", "cutpoints", "baseline", "target", "threshold"):
        assert copy.get(field) == original.get(field)
    assert (
        predict(client, name, explain=True)["predictions"] == predict(client, models[kind], explain=True)["predictions"]
    )


def test_an_export_holds_no_cluster_unless_asked(client, models, name):
    document = exported(client, models["mixed"])
    copy = client.post(f"/models/{name}/versions", content=document.content).raise_for_status().json()
    without = {"model": models["mixed"], "rows": records(FRESH.drop(columns="clinic"))}

    found = predict(client, name)["predictions"]

    assert "clinic-" not in document.text
    assert copy["random_intercept"]["clusters"] == 60
    averaged = client.post("/predict", json=without).json()["predictions"]
    assert found == [row | {"warnings": [{"code": "unknown_level", "column": "clinic"}]} for row in averaged]


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        ("ordinal", ["intercept", "further"], [9.0, 8.0]),
        ("ordinal", ["intercept", "further"], []),
        ("ordinal", ["target", "outcomes"], ["a", "b", "A", "c"]),
        ("ordinal", ["target", "positive"], "mild"),
        ("ordinal", ["method"], "mle"),
        ("ordinal", ["points"], {"points": 600, "odds": 50, "to_double": 20}),
        ("multinomial", ["baseline"], "gold"),
        ("multinomial", ["terms", 0, "coefficients", 0, "further"], [1e300]),
        ("multinomial", ["covariance"], [[1.0]]),
        ("mixed", ["random_intercept"], None),
        ("mixed", ["random_intercept", "column"], "AGE"),
        ("mixed", ["random_intercept", "ids"], ["a"]),
        ("mixed", ["random_intercept", "std_deviation"], 1e9),
    ],
)
def test_an_artifact_whose_parts_do_not_fit_is_refused(client, models, name, kind, path, value):
    place = document = exported(client, models[kind]).json()
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = value

    refused = client.post(f"/models/{name}/versions", json=document | {"checksum": checksum(document)})

    assert (refused.status_code, refused.json()["code"]) == (422, "invalid_option")


@pytest.mark.parametrize(
    ("kind", "method", "route", "body", "cause"),
    [
        ("ordinal", "POST", "threshold", '{"threshold": 0.3}', "has no threshold"),
        ("multinomial", "POST", "recalibrate", TABLE, "Train a new version"),
        ("mixed", "POST", "recalibrate", TABLE, "Train a new version"),
        ("mixed", "GET", "export?format=sql", None, "integral"),
        ("ordinal", "GET", "export?format=joblib", None, "Export json or sql"),
        ("ordinal", "GET", "export?clusters=true", None, "unless the model is `mixed`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_has_no_meaning_for_a_kind_is_refused(client, models, kind, method, route, body, cause):
    refused = client.request(method, f"/models/{models[kind]}/versions/1/{route}", content=body)

    assert refused.status_code == 422
    assert cause in refused.json()["detail"]


def test_a_mixed_model_takes_a_new_threshold_and_keeps_its_clusters(client, models):
    made = client.post(f"/models/{models['mixed']}/versions/1/threshold", json={"threshold": "recall:0.9"}).json()

    before, after = (predict(client, f"{models['mixed']}@{at}")["predictions"] for at in (1, made["version"]))

    assert made["apparent"]["metrics"]["recall"]["value"] >= 0.9
    assert [row["probability"] for row in after] == [row["probability"] for row in before]


def test_production_keeps_its_labels_meaning(client, name):
    params = {"model": name, "target": "severity", "features": "age", "promote": True, "method": "ordinal"}
    client.post("/train", params=params | {"order": SEVERITIES}, content=TABLE).raise_for_status()

    same_order = client.post("/train", params=params | {"order": SEVERITIES, "method": "multinomial"}, content=TABLE)
    reversed_order = client.post("/train", params=params | {"order": SEVERITIES[::-1]}, content=TABLE)

    assert (same_order.status_code, reversed_order.status_code) == (201, 409)


def test_two_kinds_are_compared_on_a_question(client, models, name):
    params = {"model": name, "target": "severity", "features": "dose", "method": "multinomial"}
    client.post("/train", params=params, content=TABLE).raise_for_status()
    route, later = f"/compare?models={name}@1,{models['ordinal']}@1", patients(seed=3).to_csv(index=False)

    unasked, asked = client.post(route, content=later), client.post(f"{route}&positive=critical", content=later).json()

    assert "`positive`" in unasked.json()["detail"]
    first, second = (own["metrics"]["auc"]["value"] for own in asked["evaluations"])
    assert asked["differences"]["auc"]["value"] == pytest.approx(second - first)
    assert np.sign(asked["differences"]["auc"]["low"]) == 1
