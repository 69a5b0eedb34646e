"""Options as the query of a request that a page or a text answer suggests."""

from urllib.parse import quote, urlencode


def _list_texts(items: list[str]) -> list[str]:
    """The service splits a list that is given once at its commas, and takes each item of a repeated one whole."""
    if any("," in item for item in items):
        return items if len(items) > 1 else items * 2
    return [",".join(items)] if items else []


def query(**options: object) -> str:
    """An option that is None or an empty list is left out."""
    texts = {
        name: _list_texts(value) if isinstance(value, list) else value
        for name, value in options.items()
        if value is not None
    }
    return urlencode(texts, doseq=True, safe="@,", quote_via=quote)
