"""How work says which stage it has reached, wherever it runs."""

from collections.abc import Callable
from contextvars import ContextVar

Report = Callable[[str], None]
listener: ContextVar[Report] = ContextVar("listener", default=lambda _: None)


def stage(name: str) -> None:
    listener.get()(name)
