"""Parsing options, from a query, a form or a JSON body, into their schema."""

import types
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from app.errors import InvalidOption, quote, suggestion
from app.schema import Schema

Pairs = tuple[tuple[str, str], ...]
NEAR_OPTION = 0.75  # How alike two names must be for one to be offered for the other, by difflib's ratio.
S = TypeVar("S", bound=Schema)


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")
    return value


Name = Annotated[str, Field(min_length=1, pattern=r"\S")]
Names = Annotated[list[Name], BeforeValidator(as_list)]
Reason = Annotated[str, Field(max_length=1000)]  # For moving an alias.
Number = Annotated[float, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Threshold = Annotated[float | str, BeforeValidator(_not_boolean)]


def refuse_unknown(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            options = f" The options are {', '.join(sorted(known))}." if known else " This request takes none."
            hint = suggestion(name, known, cutoff=NEAR_OPTION) or options
            raise InvalidOption(f"{quote(name)} is not an option here.{hint}")


class Options(Schema):
    """The options of a request."""

    @model_validator(mode="before")
    @classmethod
    def _all_known(cls, given: Any) -> Any:
        if isinstance(given, dict):
            refuse_unknown(given, cls.model_fields)
        return given

    def given(self, *names: str) -> list[str]:
        return [name for name in names if name in self.model_fields_set]

    def refuse(self, reason: str, *names: str) -> None:
        """Raise if any of these options was given."""
        if given := self.given(*names):
            raise InvalidOption(f"`{given[0]}` {reason}.")


class Shape(NamedTuple):
    """What an option holds, which decides how a query or a form writes it."""

    is_list: bool
    is_mapping: bool
    maps_to_lists: bool
    maps_to_text: bool  # Free text may hold a colon. Numbers and choices cannot, so then the key may.


def _container(annotation: Any) -> Any:
    origin = get_origin(annotation)
    return _container(get_args(annotation)[0]) if origin in (Annotated, Union, types.UnionType) else origin


@cache
def shapes(schema: type[Schema]) -> dict[str, Shape]:
    found = {}
    for name, field in schema.model_fields.items():
        container = _container(field.annotation)
        values = _container(get_args(field.annotation)[1]) if container is dict else None
        found[name] = Shape(container is list, container is dict, values is list, values not in (list, Literal))
    return found


def split_list(texts: list[str]) -> list[str]:
    """A list is given once with commas, or once for each item, and then its commas are literal."""
    return [item.strip() for item in texts[0].split(",")] if len(texts) == 1 else texts


def _from_texts(name: str, texts: list[str], shape: Shape) -> Any:
    if shape.is_list:
        return split_list(texts)
    if not shape.is_mapping:
        if len(texts) > 1:
            raise InvalidOption(f"`{name}` is given twice.")
        return texts[0]
    mapping: dict[str, Any] = {}
    for text in texts:
        key, colon, value = text.partition(":") if shape.maps_to_text else text.rpartition(":")
        if not colon or key in mapping:
            raise InvalidOption(f"`{name}` takes key:value, once for each key, so not {quote(key or text)}.")
        mapping[key] = value.split(",") if shape.maps_to_lists else value
    return mapping


def describe_fault(fault: Mapping[str, Any]) -> str:
    """One of the faults that pydantic found, in a sentence."""
    place = ".".join(str(part)[:60] for part in fault["loc"])
    if fault["type"] == "missing":
        return f"`{place}` is required."
    message = fault["msg"].removeprefix("Value error, ")
    return f"`{place}`: {message}." if place else f"{message}."


def parse_options(schema: type[S], pairs: Iterable[tuple[str, str]], body: Mapping[str, Any] | None = None) -> S:
    known = shapes(schema)
    texts: dict[str, list[str]] = {}
    for name, text in pairs:
        texts.setdefault(name, []).append(text)
    refuse_unknown([*texts, *(body or ())], known)
    values = {name: value for name, value in (body or {}).items() if value is not None}
    if twice := [name for name in texts if name in values]:
        raise InvalidOption(f"`{twice[0]}` is given twice: in the body and in the query.")
    values |= {name: _from_texts(name, given, known[name]) for name, given in texts.items()}
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise InvalidOption(describe_fault(error.errors()[0])) from None
