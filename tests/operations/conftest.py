import pytest

from tests.servers import Server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def replicas(request, tmp_path_factory):
    """Two servers that start together on one empty database."""
    folder = tmp_path_factory.mktemp("replicas")
    shared = {"database_url": request.getfixturevalue("postgres").new_database()} if request.param != "sqlite" else {}
    first, second = Server(folder, **shared), Server(folder, **shared)
    second.launch()
    try:
        with first:
            second.wait_ready()
            yield first, second
    finally:
        second.close()
