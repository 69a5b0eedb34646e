"""How work says which stage it has reached, wherever it runs."""

from collections.abc import Callable
from contextvars import ContextVar

Report = Callable[[str], None]


def unreported(stage: str) -> None:
    """For work whose stages nobody follows."""


listener: ContextVar[Report] = ContextVar("listener", default=unreported)


def stage(name: str) -> None:
    listener.get()(name)
