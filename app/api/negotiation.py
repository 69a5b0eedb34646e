"""Choosing the media type of an answer from the request's `Accept`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple


class _Wish(NamedTuple):
    """In the order in which wishes are compared."""

    weight: float
    is_exact: bool
    earliness: int
    offer: str


@lru_cache(maxsize=256)
def preferred(accept: bytes, offers: Sequence[str]) -> str:
    """The offer that the client weighs highest; of equals, the one that it names first. By default, the first."""
    wishes: list[_Wish] = []
    for item in accept.decode("latin-1").lower().split(","):
        kind, *parameters = (part.strip() for part in item.split(";"))
        weight = next((p[2:] for p in parameters if p.startswith("q=")), "1")
        offer = next((o for o in offers if kind in (o, "*/*", o.partition("/")[0] + "/*")), None)
        if offer and weight.replace(".", "", 1).isdecimal() and float(weight):
            wishes.append(_Wish(float(weight), "*" not in kind, -len(wishes), offer))
    return max(wishes).offer if wishes else offers[0]
