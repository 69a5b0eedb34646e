import uuid
from pathlib import Path

import pandas as pd
import pytest

from oddsmith_client import Client, pandas_reading
from oddsmith_client.bodies import CSV, PARQUET


@pytest.fixture(scope="session")
def api(server):
    with Client(server.url, key="", trust_env=False) as client:
        yield client


@pytest.fixture(scope="session")
def churn_file():
    return Path(__file__).parents[2] / "openapi_examples" / "churn.csv"


@pytest.fixture
def churn(churn_file):
    return pd.read_csv(churn_file)


@pytest.fixture(scope="session")
def trained(api, churn_file):
    """A version that tests only read and score with."""
    return api.train(churn_file, f"m-{uuid.uuid4().hex[:12]}", target="churned", groups=["region"])


@pytest.fixture(params=[PARQUET, CSV], ids=["pyarrow", "pandas_alone"])
def either_answer(request, monkeypatch):
    """pandas reads answers as Parquet if it has pyarrow, or else as CSV."""
    monkeypatch.setattr(pandas_reading, "ANSWER_TYPE", request.param)


@pytest.fixture
def equation(api, name):
    """A model whose probability is expit(x), which costs no training."""
    api.import_version(name, {"coefficients": {"Intercept": 0, "x": 1}})
    return name
