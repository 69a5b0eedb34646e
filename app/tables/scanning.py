"""Counting bytes in a large body, at several times the speed of `bytes.count`."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

CHUNK = 2**17  # Stays in the processor's cache.


def chunks(data: bytes, start: int = 0, overlap: int = 0) -> Iterator[NDArray[np.uint8]]:
    view = np.frombuffer(data, np.uint8)
    return (view[at : at + CHUNK + overlap] for at in range(start, len(data), CHUNK))


def count_byte(data: bytes, byte: bytes, start: int = 0) -> int:
    if len(data) < 4096:
        return data.count(byte, start)
    return sum(int(np.count_nonzero(chunk == byte[0])) for chunk in chunks(data, start))
