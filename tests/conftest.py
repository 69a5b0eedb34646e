import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As in a worker; it must be set before numpy is imported.

import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import Server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One keyless server for the whole run. Tests keep apart by the `name` of their model."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def name():
    return f"m-{uuid.uuid4().hex[:12]}"
