"""Choosing the media type of an answer from the request's `Accept` (RFC 9110, 12.5.1)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple


class _Wish(NamedTuple):
    """In the order in which offers are compared."""

    weight: float
    exactness: int
    earliness: int


UNNAMED = _Wish(0.0, 0, 0)  # Still better than an offer that is refused by name.


def _wishes(accept: bytes) -> dict[str, _Wish]:
    wishes: dict[str, _Wish] = {}
    for item in accept.decode("latin-1").lower().split(","):
        kind, *parameters = (part.strip() for part in item.split(";"))
        weight = next((parameter[2:] for parameter in parameters if parameter.startswith("q=")), "1")
        if weight.replace(".", "", 1).isdecimal():
            wishes.setdefault(kind, _Wish(float(weight) or -1.0, -kind.count("*"), -len(wishes)))
    return wishes


@lru_cache(maxsize=256)
def preferred(accept: bytes, offers: Sequence[str]) -> str:
    """The offer that the client weighs highest; of equals, the one that it names first. By default, the first.

    An offer's weight is that of the most exact range that holds it, so `application/json;q=0, */*` rules out JSON.
    """
    wishes = _wishes(accept)

    def wish_for(offer: str) -> _Wish:
        ranges = (offer, offer.partition("/")[0] + "/*", "*/*")
        return next((wishes[kind] for kind in ranges if kind in wishes), UNNAMED)

    return max(offers, key=wish_for)
