"""Options as the pairs of a query or a form."""

from collections.abc import Iterator, Mapping
from typing import Any

from oddsmith_client.cells import cells_of, column_name, is_collection, plain, with_dates
from oddsmith_client.errors import invalid_option

Pairs = list[tuple[str, str]]
LISTS = {
    *("positive", "negative", "order", "missing_values", "models"),
    *("features", "exclude", "categorical", "groups", "columns"),
}
EMPTY_BY_DEFAULT = {"missing_values", "exclude", "categorical", "groups"}


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return cells_of(value) if is_collection(value) else [value]


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return column_name(value) if isinstance(value, tuple) else str(plain(value))


def _list_texts(name: str, value: Any) -> list[str]:
    texts = list(map(_text, as_list(value)))
    if not texts and name not in EMPTY_BY_DEFAULT:
        raise invalid_option(f"`{name}` is empty. Give it a value, or leave it out.")
    if len(texts) == 1 and "," in texts[0]:
        return texts * 2  # The service splits a lone item at its commas, and not a repeated one.
    return texts


def _mapping_texts(name: str, mapping: Mapping[Any, Any]) -> Iterator[str]:
    for key, value in mapping.items():
        if name in ("reference", "tags") and ":" in _text(key):  # Their values may hold colons, so their keys cannot.
            raise invalid_option(f"`{name}` cannot take the key {key!r}, which holds a colon. Rename it.")
        yield f"{_text(key)}:{','.join(map(_text, with_dates(as_list(value))))}"


def option_pairs(options: Mapping[str, Any]) -> Pairs:
    pairs: Pairs = []
    for name, value in options.items():
        if value is None:
            continue
        if isinstance(value, Mapping):
            texts = list(_mapping_texts(name, value))
        elif name in LISTS:
            texts = _list_texts(name, value)
        elif is_collection(value):
            kind = type(value).__name__
            raise invalid_option(f"`{name}` cannot be a {kind}. To give a column, put it in the table and name it.")
        else:
            texts = [_text(value)]
        pairs += [(name, text) for text in texts]
    return pairs
