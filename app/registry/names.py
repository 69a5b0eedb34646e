"""Model names, alias names, and references such as `churn@3`."""

import re
from typing import NamedTuple

from app.errors import InvalidOption, quote

PRODUCTION, LATEST = "production", "latest"
NAME_PATTERN = "[A-Za-z0-9_-]{1,64}"


def model_name(text: str) -> str:
    if not re.fullmatch(NAME_PATTERN, text):
        raise InvalidOption(f"A name is 1 to 64 of a-z, 0-9, _ and -, so not {quote(text)}.")
    return text.lower()


def alias_name(text: str) -> str:
    name = model_name(text)
    if name == LATEST or name.isdigit():
        raise InvalidOption("`latest` and numbers cannot be aliases.")
    return name


class Reference(NamedTuple):
    model: str
    version: int | str  # A number, an alias or `latest`.

    def __str__(self) -> str:
        return f"{self.model}@{self.version}"

    @classmethod
    def of(cls, model: str, version: str) -> "Reference":
        version = model_name(version)
        return cls(model_name(model), int(version) if version.isdigit() else version)

    @classmethod
    def parse(cls, text: str) -> "Reference":
        model, at, version = text.partition("@")
        return cls.of(model, version if at else PRODUCTION)
