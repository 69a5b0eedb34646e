"""Which outcome is the positive one, and reading a column of outcomes."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import Field

from app.errors import AmbiguousPositive, InvalidOption, OneClass, listing, quote
from app.findings import Finding, info, plural
from app.numerics.arrays import Floats
from app.schema import Schema
from app.tables import cells
from app.tables.columns import Column, Table
from app.tables.faults import Faults
from app.tables.levels import Levels, read_levels
from app.tables.numbers import Mark, learn_style, numbers_only

USUAL_PAIRS = (("1", "0"), ("1", "-1"), ("yes", "no"), ("y", "n"))
THE_REST = "*"
MOST_OUTCOMES = 50
MOST_OUTCOMES_SHOWN = 12


def _keys(names: Sequence[str]) -> list[str | None]:
    return list(map(cells.key, names))


class Target(Schema):
    """The outcome that a model predicts."""

    column: str
    """The outcome column."""
    outcomes: list[str] = Field([], max_length=MOST_OUTCOMES, exclude_if=lambda outcomes: not outcomes)
    """For `ordinal` and `multinomial`, in place of a positive and a negative: each outcome, in the order of labels."""
    positive: str = Field("", exclude_if=lambda name: not name)
    """The name of the outcome modelled, which has the label 1."""
    negative: str = Field("", exclude_if=lambda name: not name)
    """The name of the other outcome, which has the label 0."""
    positive_values: list[str] = []
    """The cells that count as positive."""
    negative_values: list[str] = []
    """The cells that count as negative; `*` stands for all the rest."""
    positive_above: float | None = None
    """For a numeric target, the value above which it counts as positive."""

    def has_same_positives(self, other: "Target") -> bool:
        """Whether the two count the same cells as positive, in whichever column."""
        own, others = ({cells.key(value) for value in target.positive_values} for target in (self, other))
        return own == others and self.positive_above == other.positive_above

    def is_same_outcome(self, other: "Target") -> bool:
        """Whether each label of the one means what that label of the other does."""
        return (
            cells.normalised(self.column) == cells.normalised(other.column)
            and self.has_same_positives(other)
            and _keys(self.outcomes) == _keys(other.outcomes)
        )

    @property
    def claim(self) -> str:
        """What a model of it predicts, to follow the word "predicts"."""
        if self.outcomes:
            return f"whether {quote(self.column)} is {listing(self.outcomes, MOST_OUTCOMES_SHOWN)}, in that order"
        return f"that {quote(self.column)} is {quote(self.positive)}"

    def positions_of(self, names: Sequence[str], option: str) -> list[int]:
        """Where these lie among several outcomes, in rising order. `option` is the one that named them."""
        positions = {cells.key(outcome): at for at, outcome in enumerate(self.outcomes)}
        if any(cells.key(name) not in positions for name in names):
            # A query parts even one outcome at its commas, and JSON leaves even a list in one text.
            parts = names[0].split(",") if len(names) == 1 else names
            whole = [outcome for outcome in self.outcomes if _keys(outcome.split(",")) == _keys(parts)]
            names = whole if len(whole) == 1 else parts
        if unknown := [name for name in names if cells.key(name) not in positions]:
            raise InvalidOption(
                f"`{option}` names {quote(unknown[0])}, which is none of the outcomes of {quote(self.column)}: "
                f"{listing(self.outcomes, MOST_OUTCOMES)}."
            )
        return sorted({positions[cells.key(name)] for name in names})

    def question(self, positive: Collection[int], negative: Collection[int] | None = None) -> "Target":
        """The yes/no target of the outcomes at these positions, by default against all the others."""
        negative = set(range(len(self.outcomes))) - set(positive) if negative is None else negative
        yes, no = ([self.outcomes[at] for at in sorted(side)] for side in (positive, negative))
        return Target(
            column=self.column,
            positive=" or ".join(yes),
            negative=" or ".join(no) if len(no) <= len(yes) + 1 else f"not {' or '.join(yes)}",
            positive_values=yes,
            negative_values=no,
        )


def target_above(column: str, cut: float) -> Target:
    shown = cells.number_text(cut)
    return Target(column=column, positive=f">{shown}", negative=f"<={shown}", positive_above=cut)


def learn_target(
    column: Column, positive: Sequence[str] | None, negative: Sequence[str] | None, missing: Collection[str]
) -> Target:
    """Settle the two sides from the options and the outcomes seen. Nothing but the usual pairs is assumed."""
    named = {cells.key(value) or "": cells.tidy(value) for value in [*(positive or ()), *(negative or ())]}
    levels = read_levels(column, Faults(), {*missing, *cells.MISSING_SPELLINGS} - set(named))
    seen = dict(zip(levels.keys, levels.names, strict=True))
    yes, no = (list(dict.fromkeys(cells.key(value) or "" for value in side or ())) for side in (positive, negative))
    if set(yes) & set(no) or "" in named or THE_REST in yes:
        raise InvalidOption("positive and negative must name different, non-blank outcomes, and only negative takes *.")
    if not yes and not no:
        yes, no = _usual_pair(column.name, seen)
    elif not yes or not no:
        rest = [key for key in seen if key not in named]
        if len(rest) > 1 and not set(named) & set(seen):
            raise InvalidOption(
                f"{quote(column.name)} has no outcome {listing(named)}; it has {listing(seen.values())}."
            )
        if len(rest) > 1 or (not yes and not rest) or (THE_REST in no and not yes):
            raise AmbiguousPositive(
                f"{quote(column.name)} has the outcomes {listing(seen.values())}. List them under both positive and "
                "negative; negative=* stands for all the rest."
            )
        yes, no = yes or rest, no or rest or [THE_REST]
    names = named | seen
    positives, negatives = ([names.get(key, key) for key in side] for side in (yes, no))
    rest_seen = [name for key, name in seen.items() if key not in yes]
    rest_name = rest_seen[0] if len(rest_seen) == 1 else f"not {' or '.join(positives)}"
    return Target(
        column=column.name,
        positive=" or ".join(positives),
        negative=rest_name if THE_REST in no else " or ".join(negatives),
        positive_values=positives,
        negative_values=negatives,
    )


def _usual_pair(column: str, seen: dict[str, str]) -> tuple[list[str], list[str]]:
    for yes, no in USUAL_PAIRS:
        if set(seen) <= {yes, no}:
            return [yes], [no]
    if len(seen) == 1:
        raise OneClass(f"Every outcome in {quote(column)} is {listing(seen.values())}; two outcomes are needed.")
    remedy = "positive"
    if len(seen) > 2:
        remedy = (
            "positive and negative, or with positive_above. To model them all, train with method=ordinal if they "
            "have an order, or else method=multinomial"
        )
    raise AmbiguousPositive(
        f"{quote(column)} has the outcomes {listing(seen.values())}. Say which counts, with {remedy}."
    )


def _read_positions(column: Column, outcomes: list[str], faults: Faults, missing: Collection[str]) -> Floats:
    position = {cells.key(outcome): float(at) for at, outcome in enumerate(outcomes)}
    levels = read_levels(column, faults, {*missing, *cells.MISSING_SPELLINGS} - set(position))
    positions = np.array([*(position.get(key, -1.0) for key in levels.keys), np.nan])[levels.codes]
    message = f"is none of the outcomes {listing(outcomes, MOST_OUTCOMES_SHOWN)}."
    faults.add(column.name, "unknown_outcome", positions < 0, message, column)
    return positions


def read_outcomes(
    table: Table, target: Target, faults: Faults, missing: Collection[str], decimal: Mark | None
) -> tuple[Floats, list[Finding]]:
    """Each row's label: 1 if positive and 0 if negative, or its position among several. NaN where there is none."""
    column = table[target.column]
    if target.outcomes:
        return _read_positions(column, target.outcomes, faults, missing), []
    if target.positive_above is not None:
        values = numbers_only(column, learn_style(column, table, decimal), faults, missing)
        return np.where(np.isnan(values), np.nan, values > target.positive_above), []
    side = {cells.key(value): 0.0 for value in target.negative_values}
    side |= {cells.key(value): 1.0 for value in target.positive_values}
    levels = read_levels(column, faults, {*missing, *cells.MISSING_SPELLINGS} - set(side))
    unlisted = 0.0 if THE_REST in target.negative_values else -1.0
    outcomes = np.array([*(side.get(key, unlisted) for key in levels.keys), np.nan])[levels.codes]
    message = f"is neither the positive outcome ({target.positive}) nor the negative one ({target.negative})."
    faults.add(column.name, "unknown_outcome", outcomes < 0, message, column)
    return outcomes, _taken_as_negative(column.name, levels, side) if THE_REST in target.negative_values else []


def _taken_as_negative(column: str, levels: Levels, listed: Collection[str | None]) -> list[Finding]:
    """The outcomes that `negative=*` took, commonest first. A loan that is still open may be among them."""
    sizes = np.bincount(levels.codes + 1, minlength=len(levels.keys) + 1)[1:]
    taken = [at for at in np.argsort(-sizes, kind="stable").tolist() if levels.keys[at] not in listed]
    if not taken:
        return []
    shown = ", ".join(f"{quote(levels.names[at])} ({plural(sizes[at], 'row')})" for at in taken[:MOST_OUTCOMES_SHOWN])
    if len(taken) > MOST_OUTCOMES_SHOWN:
        shown += f" and {len(taken) - MOST_OUTCOMES_SHOWN:,} more"
    message = (
        f"In {quote(column)}, negative=* took {shown} as negative. If one means that the outcome is not known yet, "
        "name it in `missing_values` to leave its rows out."
    )
    return [info("negative_outcomes", message, [column])]
