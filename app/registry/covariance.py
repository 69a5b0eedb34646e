"""The covariance within a stored artifact's JSON. It is nearly all of a wide model, and only `explain` needs it.

A parser would hold the GIL for the whole of it, and make an object of each number. So it is found, and read by rows.
"""

import msgspec
import numpy as np

from app.numerics.arrays import Floats

_MEMBER = ',"covariance":'  # It cannot occur within a string, whose quotes are escaped.
_decode_row = msgspec.json.Decoder(list[float]).decode


def find_covariance(artifact_json: str) -> range | None:
    """Where the triangle lies, if there is one."""
    member = artifact_json.find(f"{_MEMBER}[[")
    if member < 0:
        return None
    start = member + len(_MEMBER)
    next_member = artifact_json.find('"', start)
    return range(start, artifact_json.rindex("]]", start, None if next_member < 0 else next_member) + len("]]"))


def read_covariance(artifact_json: str) -> Floats | None:
    """As a full, symmetric matrix."""
    found = find_covariance(artifact_json)
    if found is None:
        return None
    rows, end = [], found.start + 1
    while (start := artifact_json.find("[", end, found.stop)) >= 0:
        end = artifact_json.index("]", start) + 1
        rows.append(np.array(_decode_row(artifact_json[start:end])))
    matrix = np.empty((len(rows), len(rows)))
    for at, row in enumerate(rows):
        matrix[at, : at + 1] = matrix[: at + 1, at] = row
    return matrix
