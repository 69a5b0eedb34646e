"""How work says which stage it has reached, wherever it runs."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda _: None)


def stage(name: str) -> None:
    listener.get()(name)
