from functools import cache

import pytest

from tests.direct import train
from tests.outcomes.population import OPTIONS, patients


@pytest.fixture(scope="session")
def fitted():
    """Gives the model of a kind."""
    return cache(lambda kind: train(patients(), features="age,dose,ward", groups="sex", **OPTIONS[kind]))
