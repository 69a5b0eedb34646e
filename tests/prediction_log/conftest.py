import pytest

from tests.prediction_log.logs import Log


@pytest.fixture
def log(replicas, name):
    """A published equation whose log is on, on each kind of database."""
    return Log(replicas[0], name).publish().turn_on(retain_days=36500)
