"""The Open Inference Protocol, through Triton's own client on its defaults."""

import json
import struct
from contextlib import closing

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

NUMERIC = {"coefficients": {"Intercept": -1, "a": 0.5, "b": -0.25}}
MIXED = {"coefficients": {"Intercept": -1, "a": 0.5, "g[été]": 2, "k[7]": 1}, "reference": {"g": "x", "k": "3"}}


@pytest.fixture
def peer(server):
    with closing(triton.InferenceServerClient(f"127.0.0.1:{server.port}")) as connected:
        yield connected


@pytest.fixture(scope="module")
def numeric(server):
    server.client.post("/models/protocol-numeric/versions", json=NUMERIC).raise_for_status()
    return "protocol-numeric"


@pytest.fixture(scope="module")
def mixed(server):
    server.client.post("/models/protocol-mixed/versions", json=MIXED).raise_for_status()
    return "protocol-mixed"


def tensors(binary=True, **arrays):
    made = [triton.InferInput(name, list(a.shape), np_to_triton_dtype(a.dtype)) for name, a in arrays.items()]
    return [tensor.set_data_from_numpy(a, binary_data=binary) for tensor, a in zip(made, arrays.values(), strict=True)]


def test_points_are_an_output(peer, client, name):
    client.post(f"/models/{name}/versions", json=NUMERIC | {"points": "600:1:20"}).raise_for_status()

    result = peer.infer(name, tensors(a=np.array([2.0, 2 + 2 * np.log(2)]), b=np.zeros(2)))

    assert result.as_numpy("points") == pytest.approx([600, 580])


def test_probes_and_metadata(peer, client, mixed):
    assert (peer.is_server_live(), peer.is_server_ready()) == (True, True)
    assert [peer.is_model_ready(*which) for which in ([mixed], [mixed, "1"], [mixed, "2"])] == [True, True, False]
    assert "binary_tensor_data" in peer.get_server_metadata()["extensions"]
    metadata = peer.get_model_metadata(mixed)
    assert metadata["versions"] == ["1"]
    assert {t["name"]: t["datatype"] for t in metadata["inputs"]} == {"a": "FP64", "g": "BYTES", "k": "BYTES"}
    # KServe's client reads the body, where Triton's reads the status.
    assert client.get("/v2/health/ready").json()["ready"] is True
    assert client.get(f"/v2/models/{mixed}/ready").json() == {"name": mixed, "ready": True}


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("count", [1, 5000])
def test_named_tensors_score_as_predict_does(peer, client, mixed, binary, count):
    rng = np.random.default_rng(0)
    a, g, k = rng.normal(size=count), rng.choice(["x", "ÉTÉ"], count).astype(object), rng.choice([3, 7], count)

    result = peer.infer(mixed, tensors(binary, k=k, g=g, a=a[:, None]), request_id="r1")

    rows = list(zip(a.tolist(), g, k.tolist(), strict=True))
    expected = client.post("/predict", json={"model": mixed, "columns": ["a", "g", "k"], "rows": rows}).json()
    for output in ("probability", "label"):
        assert result.as_numpy(output).tolist() == [row[output] for row in expected["predictions"]]
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("r1", "1")


@pytest.mark.parametrize("kind", ["float64", "float32", "float16", "int64", "int8", "uint16", "bool"])
def test_a_matrix_of_any_numeric_type_holds_the_features_in_order(peer, numeric, kind):
    matrix = np.random.default_rng(0).uniform(0, 3, (3000, 2)).round(1).astype(kind)

    result = peer.infer(numeric, tensors(input=matrix), model_version="1")

    expected = 1 / (1 + np.exp(1 - matrix.astype(float).round(1) @ [0.5, -0.25]))
    assert result.as_numpy("probability") == pytest.approx(expected, abs=1e-15)


def test_one_output_in_json_from_a_gzipped_request(peer, numeric):
    wanted = [triton.InferRequestedOutput("label", binary_data=False)]
    inputs = tensors(input=np.array([[9.0, 0], [0, 0]]))

    result = peer.infer(numeric, inputs, outputs=wanted, request_compression_algorithm="gzip")

    assert result.get_response()["outputs"] == [{"name": "label", "shape": [2], "datatype": "INT64", "data": [1, 0]}]


def test_nan_is_imputed_and_extrapolation_is_reported(peer, client, name):
    rows = [{"a": None if at % 7 == 0 else at % 10, "y": int(at % 3 == 0)} for at in range(90)]
    client.post("/train", json={"model": name, "target": "y", "rows": rows})

    result = peer.infer(name, tensors(a=np.array([np.nan, 99])))

    expected = client.post("/predict", json={"model": name, "rows": [{"a": None}, {"a": 99}]}).json()["predictions"]
    assert result.as_numpy("probability").tolist() == [row["probability"] for row in expected]
    assert result.get_response()["parameters"] == {"warnings": "extrapolation:a in 1 of the rows"}


@pytest.mark.parametrize(
    ("arrays", "reason"),
    [
        ({"a": np.ones(2)}, "has no"),
        ({"a": np.ones(2), "b": np.ones(3)}, "different numbers of rows"),
        ({"a": np.array([1, np.nan]), "b": np.ones(2)}, "missing"),
        ({"a": np.array([1, np.inf]), "b": np.ones(2)}, "not a finite number"),
        ({"a": np.array([b"\xff"], object), "b": np.ones(1)}, "not BYTES"),
        ({"input": np.ones((2, 3))}, "an input for each"),
        ({"input": np.ones((1, 2, 1))}, "shape"),
        ({"input": np.ones((0, 2))}, "no rows"),
    ],
)
def test_bad_tensors_are_400_with_a_reason(peer, numeric, arrays, reason):
    with pytest.raises(InferenceServerException, match=reason) as raised:
        peer.infer(numeric, tensors(**arrays))

    assert raised.value.status() == "400"


def test_an_unknown_model_is_404(peer):
    with pytest.raises(InferenceServerException) as raised:
        peer.infer("no-such-model", tensors(a=np.ones(1)))

    assert raised.value.status() == "404"


@pytest.mark.parametrize(
    ("datatype", "size", "tail", "length", "reason"),
    [
        ("FP64", 16, bytes(8), None, "past the end"),
        ("FP64", -1, bytes(16), None, "past the end"),
        ("FP64", 15, bytes(15), None, "not FP64"),
        ("FP64", 16, bytes(17), None, "accounts for"),
        ("FP64", 16, bytes(16), "9999", "past the end"),
        ("FP64", 16, bytes(16), "-1", "not a length"),
        ("FP128", 16, bytes(16), None, "unknown datatype"),
        ("BYTES", 5, struct.pack("<I", 2**32 - 1) + b"1", None, "not BYTES"),
    ],
)
def test_damaged_binary_framing_is_400(client, numeric, datatype, size, tail, length, reason):
    tensor = {"name": "input", "shape": [1, 2], "datatype": datatype, "parameters": {"binary_data_size": size}}
    head = json.dumps({"inputs": [tensor]}).encode()
    headers = {"Inference-Header-Content-Length": length or str(len(head))}

    answer = client.post(f"/v2/models/{numeric}/infer", content=head + tail, headers=headers)

    assert (answer.status_code, list(answer.json())) == (400, ["error"])
    assert reason in answer.json()["error"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("kind", ["float32", "float16"])
def test_narrow_floats_are_the_decimals_that_they_stand_for(peer, client, name, kind, binary):
    equation = {"coefficients": {"Intercept": 0, "a": 1, "dose[0.1]": 2}, "reference": {"dose": "0.3"}}
    client.post(f"/models/{name}/versions", json=equation).raise_for_status()

    result = peer.infer(name, tensors(binary, dose=np.array([0.1, 0.3], kind), a=np.array([0.7, -1.1], kind)))

    assert result.as_numpy("probability") == pytest.approx(1 / (1 + np.exp([-2.7, 1.1])), rel=1e-14)
