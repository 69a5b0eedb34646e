"""Users' text in a page: escaped, kept from reordering its neighbours, and broken only at its joints."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from app.registry.summary import Version

RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
DIRECTION_CONTROLS = "\u200f\u202a-\u202e\u2066-\u2069"
REORDERS = re.compile(f"[{RIGHT_TO_LEFT}{DIRECTION_CONTROLS}]")
# A stray one would end the isolation of its own name.
END_OF_ISOLATE = "\u2069"

LONG_WORD = re.compile(r"(\S{21,})")
JOINT = re.compile(r"(?<=[_:*/,])(?=[^\W\d]|\()|(?<=\w\.)(?=[^\W\d])|(?<=\w)(?=[\[(])|(?<=[a-z])(?=[A-Z][a-z])")
"""Where a name such as `total_day.minutes[NorthEast]` can be broken without splitting a word."""
# An apostrophe within a word, as in O'Brien, neither opens nor closes.
QUOTED = re.compile(r"(?<!\w)'(.+?)'(?!\w)")
OPTION = re.compile(r"`([^`]+)`")


def _breakable(text: str) -> Markup:
    parts = LONG_WORD.split(text)
    return Markup().join(Markup("<wbr>").join(JOINT.split(part)) if at % 2 else part for at, part in enumerate(parts))


def name(text: str) -> Markup:
    """The HTML of a column, a level or any other text that is wholly a user's."""
    if REORDERS.search(text):
        return Markup("<bdi>{}</bdi>").format(_breakable(text.replace(END_OF_ISOLATE, "")))
    return _breakable(text)


def in_version(version: Version | None) -> list[str]:
    """The names that a version's terms and sentences are made of."""
    if version is None:
        return []
    inputs = [text for feature in version.features for text in (feature.column, *feature.levels)]
    cluster = [version.random_intercept.column] if version.random_intercept else []
    return [version.target.column, version.target.positive, *version.target.outcomes, *cluster, *inputs]


class Sentences:
    """Our own text with users' names inside it, such as a term, an interpretation or a finding."""

    def __init__(self, known: Iterable[str]) -> None:
        longest_first = sorted({text for text in known if REORDERS.search(text)}, key=len, reverse=True)
        # Failing a known name, a word that would reorder its neighbours is isolated by itself.
        any_word = rf"\w*{REORDERS.pattern}[\w{RIGHT_TO_LEFT}{DIRECTION_CONTROLS}]*"
        known_names = [rf"{re.escape(text)}(?!\w)" for text in longest_first]
        self.names = re.compile(rf"(?<!\w)({'|'.join([*known_names, any_word])})")

    def plain(self, text: str) -> Markup:
        if not REORDERS.search(text):
            return _breakable(text)
        return Markup().join(map(name, self.names.split(text)))

    def _with_options(self, text: str) -> Markup:
        parts = enumerate(OPTION.split(text))
        return Markup().join(
            Markup("<code>{}</code>").format(self.plain(part)) if at % 2 else self.plain(part) for at, part in parts
        )

    def finding(self, message: str) -> Markup:
        """The HTML of a finding, which has users' names between quotes and options between backticks."""
        parts = enumerate(QUOTED.split(message))
        quote = escape("'")
        return Markup().join(quote + name(part) + quote if at % 2 else self._with_options(part) for at, part in parts)
