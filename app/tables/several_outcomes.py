"""Which outcomes a column has, for a model of them all."""

from collections.abc import Collection, Sequence

from app.errors import InvalidOption, OneClass, TooLarge, listing, quote
from app.tables import cells
from app.tables.columns import Column
from app.tables.faults import Faults
from app.tables.levels import all_numbers, read_levels
from app.tables.outcomes import MOST_OUTCOMES, MOST_OUTCOMES_SHOWN, Target

MOST_SPELLINGS = 100 * MOST_OUTCOMES  # With more different cells than this, they need not be read to be refused.


def _too_many(column: Column, count: int) -> TooLarge:
    return TooLarge(
        f"{quote(column.name)} has {count:,} different values, and a model takes at most {MOST_OUTCOMES} outcomes. "
        "Group them, or ask a yes/no question with `positive` or `positive_above`."
    )


def _seen(column: Column, named: Collection[str], missing: Collection[str]) -> dict[str, str]:
    """Each outcome's name by its key: by size if they are numbers, or else in alphabetical order."""
    distinct, _ = column.distinct
    if len(distinct) > MOST_SPELLINGS:
        raise _too_many(column, len(distinct))
    levels = read_levels(column, Faults(), {*missing, *cells.MISSING_SPELLINGS} - set(named))
    if len(levels.keys) > MOST_OUTCOMES:
        raise _too_many(column, len(levels.keys))
    return dict(zip(levels.keys, levels.names, strict=True))


def learn_outcomes(
    column: Column, order: Sequence[str] | None, missing: Collection[str], *, are_ordered: bool
) -> Target:
    """`order` must list every outcome. Ordered ones need it, unless they are numbers."""
    if order is not None and len(order) == 1:  # In JSON, as a query would write a list.
        order = order[0].split(",")
    keys = [cells.key(name) or "" for name in order or ()]
    if "" in keys or len(set(keys)) < len(keys):
        raise InvalidOption("`order` must name each outcome once, and none may be blank.")
    seen, name = _seen(column, keys, missing), quote(column.name)
    shown = listing(seen.values(), MOST_OUTCOMES_SHOWN)
    if len(seen) < 2:
        found = f"Every outcome in {name} is {shown}" if seen else f"{name} has no outcomes"
        raise OneClass(f"{found}; two outcomes are needed.")
    if order is None:
        if are_ordered and not all_numbers(seen):
            raise InvalidOption(f"{name} has the outcomes {shown}. List them from low to high in `order`.")
        return Target(column=column.name, outcomes=list(seen.values()))
    if absent := [given for key, given in zip(keys, order, strict=True) if key not in seen]:
        raise InvalidOption(f"`order` names {listing(absent)}, which no row of {name} has; it has {shown}.")
    if unlisted := [seen[key] for key in seen if key not in keys]:
        raise InvalidOption(
            f"`order` leaves out {listing(unlisted)}, which {name} has. List every outcome, or name in "
            "`missing_values` those that are none."
        )
    return Target(column=column.name, outcomes=[seen[key] for key in keys])
