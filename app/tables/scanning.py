"""Looking through the bytes of a large body, at several times the speed of `bytes.count`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from app.numerics.threads import parallel

CHUNK = 2**18  # Stays in the processor's cache.
STRETCH = 2**24  # What one thread takes at a time.
FEW_BYTES = 4096  # Too few to repay a call to numpy.
Bytes = NDArray[np.uint8]


def count_where(data: bytes, test: Callable[[Bytes], NDArray[np.bool_]], start: int = 0, overlap: int = 0) -> int:
    """How often `test` holds. It is given chunks that run `overlap` bytes into the next."""
    view = np.frombuffer(data, np.uint8)

    def count(begin: int) -> int:
        places = range(begin, min(begin + STRETCH, len(data)), CHUNK)
        return sum(int(np.count_nonzero(test(view[at : at + CHUNK + overlap]))) for at in places)

    return sum(parallel(count, range(start, len(data), STRETCH)))


def count_byte(data: bytes, byte: bytes, start: int = 0) -> int:
    return (
        data.count(byte, start) if len(data) < FEW_BYTES else count_where(data, lambda chunk: chunk == byte[0], start)
    )
