"""What a frame's types mean for the options. The service sees only the cells, and takes digits for numbers."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from oddsmith_client.cells import column_name
from oddsmith_client.errors import invalid_option
from oddsmith_client.query import as_list

Options = Mapping[str, Any]
# The options of a training that name columns which are no features, or which must be numbers.
NOT_FEATURES = ("target", "counts", "weights", "cluster", "fold_column", "test_column", "time_column", "exclude")
NUMBERS = ("cuts", "monotone")
_NUMBER = re.compile(r"\W*[0-9]+(?:[.,][0-9]+)?(?:e[-+]?[0-9]+)?\W*")  # With any sign or unit.
_ID_NAME = re.compile(r"(?i:(?:^|[_ .-])id$|^oddsmith_)|[a-z]I[dD]$")  # Of columns that a training leaves out.
_FORMULA_NAME = re.compile(r"(?P<minus>-\s*)?(?:`(?P<quoted>[^`]*)`|(?P<bare>[\w.]+))(?P<joined>\s*[:*(])?")


class Categories(NamedTuple):
    levels: list[str]
    """Those that occur, in the column's order."""
    is_ordered: bool
    rows: int

    @property
    def could_be_numbers(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.levels))


def _named_by(options: Options, *names: str) -> set[str]:
    return {column_name(column).casefold() for name in names for column in as_list(options.get(name))}


def _group_columns(options: Options) -> set[str]:
    groups = _named_by(options, "groups")
    return groups | {column.strip() for group in groups for column in group.split("*")}


def _formula_columns(side: str) -> tuple[set[str], set[str]]:
    """Those that one side of a formula adds, and those that it removes."""
    added: set[str] = set()
    removed: set[str] = set()
    for match in _FORMULA_NAME.finditer(side):
        name, joined = (match["quoted"] or match["bare"] or "").casefold(), (match["joined"] or "").strip()
        if joined != "(" and not (match["minus"] and joined):
            (removed if match["minus"] else added).add(name)
    return added, removed


def _outcome_and_terms(options: Options) -> tuple[set[str], str]:
    outcome, _, terms = (options.get("formula") or "").partition("~")
    return _named_by(options, "target") | _formula_columns(outcome)[0], terms


def is_named(column: str, options: Options) -> bool:
    """Whether a training's options name this column."""
    outcome, terms = _outcome_and_terms(options)
    named = _named_by(options, *NOT_FEATURES, *NUMBERS, "features", "categorical") | _group_columns(options)
    return column.casefold() in named.union(outcome, *_formula_columns(terms))


def _is_feature(column: str, options: Options) -> bool:
    outcome, terms = _outcome_and_terms(options)
    has_no_role = column not in outcome | _named_by(options, *NOT_FEATURES)
    if options.get("formula"):
        added, removed = _formula_columns(terms)
        return column not in removed and (column in added or ("." in added and has_no_role))
    return has_no_role if options.get("features") is None else column in _named_by(options, "features")


def _is_identifier(name: str, categories: Categories) -> bool:
    """`categorical` would make a feature of it, with a term for each id."""
    return bool(_ID_NAME.search(name)) or len(categories.levels) > categories.rows / 2


def refuse_durations(names: list[str], options: Options) -> None:
    """They arrive as text, so a training would make a level of each length of time."""
    for name in names:
        if _is_feature(name.casefold(), options) and name.casefold() not in _named_by(options, "categorical"):
            raise invalid_option(
                f"{name!r} holds durations, which have no unit as numbers. Divide it by one, such as "
                "`datetime.timedelta(days=1)`, or leave it out."
            )


def implied_options(categories: Mapping[str, Categories], options: Options, *, has_features: bool) -> dict[str, Any]:
    """`categorical` for the categories in use that look like numbers, and the `order` of an ordered outcome."""
    implied: dict[str, Any] = {}
    categorical = as_list(options.get("categorical"))
    settled = _named_by(options, "categorical", *NUMBERS)
    takes_order = options.get("method") in ("ordinal", "multinomial") and options.get("order") is None
    for name, own in categories.items():
        column = name.casefold()
        is_used = column in _group_columns(options) or (has_features and _is_feature(column, options))
        is_left_out = _is_identifier(name, own) and not is_named(name, options)
        if is_used and own.could_be_numbers and not is_left_out and column not in settled:
            categorical.append(name)
            implied["categorical"] = categorical
        if takes_order and own.is_ordered and column in _outcome_and_terms(options)[0]:
            implied["order"] = own.levels
    return implied
