"""Options, from a query, a form or a JSON body, and those that every table takes."""

import types
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BeforeValidator, Field, ValidationError

from app.errors import InvalidOption, quote, suggestion
from app.schema import Schema
from app.tables import cells
from app.tables.numbers import Mark

Pairs = tuple[tuple[str, str], ...]
S = TypeVar("S", bound=Schema)


def _as_text(value: Any) -> Any:
    return cells.key(value) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")
    return value


Name = Annotated[str, Field(min_length=1, pattern=r"\S")]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Value = Annotated[str, BeforeValidator(_as_text)]
Values = Annotated[list[Value], BeforeValidator(_as_list)]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Threshold = Annotated[float | str, BeforeValidator(_not_boolean)]


class TableOptions(Schema):
    """Options for reading any table."""

    decimal: Mark | None = None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: Names | None = Field(None, min_length=1)
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""

    def given(self, *names: str) -> list[str]:
        return [name for name in names if name in self.model_fields_set]

    def refuse(self, reason: str, *names: str) -> None:
        """Raise if any of these options was given."""
        if given := self.given(*names):
            raise InvalidOption(f"`{given[0]}` {reason}.")


def _container(annotation: Any) -> Any:
    origin = get_origin(annotation)
    return _container(get_args(annotation)[0]) if origin in (Annotated, Union, types.UnionType) else origin


@cache
def containers(schema: type[Schema]) -> dict[str, tuple[Any, Any]]:
    """For each option: whether it is a list or a dict, and for a dict, whether its values are lists."""
    found = {}
    for name, field in schema.model_fields.items():
        outer = _container(field.annotation)
        found[name] = outer, _container(get_args(field.annotation)[1]) if outer is dict else None
    return found


def _from_texts(name: str, texts: list[str], outer: Any, inner: Any) -> Any:
    if outer is list:
        return [item.strip() for item in texts[0].split(",")] if len(texts) == 1 else texts
    if outer is not dict:
        if len(texts) > 1:
            raise InvalidOption(f"`{name}` is given twice.")
        return texts[0]
    mapping: dict[str, Any] = {}
    for key, colon, value in (text.partition(":") for text in texts):
        if not colon or key in mapping:
            raise InvalidOption(f"`{name}` takes key:value, once for each key, so not {quote(key)}.")
        mapping[key] = value.split(",") if inner is list else value
    return mapping


def explain(error: ValidationError) -> str:
    """The first fault that pydantic found, in a sentence."""
    first = error.errors()[0]
    place = ".".join(str(part)[:60] for part in first["loc"])
    if first["type"] == "missing":
        return f"`{place}` is required."
    message = first["msg"].removeprefix("Value error, ")
    return f"`{place}`: {message}." if place else f"{message}."


def parse_options(schema: type[S], pairs: Iterable[tuple[str, str]], body: Mapping[str, Any] | None = None) -> S:
    known = containers(schema)
    texts: dict[str, list[str]] = {}
    for name, text in pairs:
        texts.setdefault(name, []).append(text)
    for name in [*texts, *(body or ())]:
        if name not in known:
            options = f" The options are {', '.join(sorted(known))}." if known else " This request takes none."
            raise InvalidOption(f"{quote(name)} is not an option here.{suggestion(name, known) or options}")
    values = {name: value for name, value in (body or {}).items() if value is not None}
    if twice := [name for name in texts if name in values]:
        raise InvalidOption(f"`{twice[0]}` is given twice: in the body and in the query.")
    values |= {name: _from_texts(name, given, *known[name]) for name, given in texts.items()}
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise InvalidOption(explain(error)) from None
