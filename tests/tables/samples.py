"""The two-by-two table that most of these tests send, and ways to see what was read."""

import csv
import io
import math

import pytest

from app.errors import InvalidRows
from app.tables.body import Body
from app.tables.cells import key
from app.tables.columns import Needs
from tests.direct import LIMITS

# Four rows with odds of 1/3, then four with odds of 3. So where x rises by 1 between them, its slope is log 9.
OUTCOMES = [1, 0, 0, 0, 1, 1, 1, 0]
LOG_NINE = math.log(9)
ROWS = "0,1\n0,0\n0,0\n0,0\n1,1\n1,1\n1,1\n1,0\n"  # As x,y.


def text(separator=",", **columns):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True)])
    return out.getvalue()


def two_by_two(low, high, separator=",", **more):
    return text(separator, x=[low] * 4 + [high] * 4, y=OUTCOMES, **more)


def first_error(call, *args, **options):
    with pytest.raises(InvalidRows) as caught:
        call(*args, **options)
    return caught.value.errors[0]


def read(data, *needed):
    table = Body.open(data.encode() if isinstance(data, str) else data, LIMITS).table(Needs(needed))
    return {column.name: list(map(key, column.cells())) for column in table.columns}
