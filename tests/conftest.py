import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As in a worker; it must be set before numpy is imported.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every server and worker would compile the application again.

import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.forked import ForkedServer
from tests.postgres import Postgres, binaries
from tests.servers import Server, not_installed
from tests.storage.registries import opened

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One keyless server, started as users start it. Tests keep apart by the `name` of their model."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def name():
    return f"m-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def postgres():
    if binaries() is None:
        not_installed("PostgreSQL's server")
    with Postgres() as running:
        yield running


@pytest.fixture
def postgres_url(postgres):
    """An empty database of this test's own."""
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'registry.db'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def database(database_url):
    with opened(database_url) as migrated:
        yield migrated


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def replicas(request, tmp_path_factory):
    """Two servers that start together on one empty database."""
    folder = tmp_path_factory.mktemp("replicas")
    shared = {"database_url": request.getfixturevalue("postgres").new_database()} if request.param != "sqlite" else {}
    first, second = ForkedServer(folder, **shared), ForkedServer(folder, **shared)
    second.launch()
    try:
        with first:
            second.wait_ready()
            yield first, second
    finally:
        second.close()


def pytest_make_parametrize_id(val, argname):
    """A packed file holds the time that it was made, and every process of a run must give a test the same name."""
    return argname if isinstance(val, bytes) else None
