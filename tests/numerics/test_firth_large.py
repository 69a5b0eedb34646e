"""The short cut that Firth's fit takes on a large table."""

import numpy as np
import pandas as pd
import pytest

from tests.direct import train


def test_rare_levels_of_a_large_table_get_half_a_row_of_each_outcome():
    # With one categorical column, Firth's estimate adds 1/2 to each cell (Firth 1993; Heinze and Schemper 2002).
    cells = {"a": (9000, 16000), "b": (4000, 3000), "c": (0, 3), "d": (1, 0), "e": (2, 5), "f": (0, 400)}
    rows = [(level, y) for level, (events, others) in cells.items() for y in [1] * events + [0] * others]
    log_odds = {level: np.log((events + 0.5) / (others + 0.5)) for level, (events, others) in cells.items()}

    found = train(pd.DataFrame(rows, columns=["c", "y"]), target="y", method="firth").column()

    assert [found[f"c[{level}]"] for level in "bcdef"] == pytest.approx(
        [log_odds[v] - log_odds["a"] for v in "bcdef"], abs=1e-7
    )
