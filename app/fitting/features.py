"""Learning each feature and term from the fitted rows: medians, levels and knots. None of it sees the outcome."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from app.errors import InvalidOption, TooLarge, listing, quote
from app.findings import Cause, Note, plural
from app.fitting.column_types import TypedColumn
from app.fitting.suspect_numbers import suspect_codes
from app.model.artifact import MAX_TERMS, Factor, Feature, Term
from app.model.formula import Mention
from app.model.terms import Inputs
from app.numerics.arrays import Floats, Ints, Rows, quantiles, sum_by
from app.tables import cells
from app.tables.levels import MISSING, OTHER, Levels

INDICATOR_FROM = 20  # Missing rows.
RARE_ROWS = 5
LONGEST_TYPO = 100  # Letters.
MOST_WRONG_LETTERS = 2
LEAST_LIKENESS = 0.75  # By difflib's ratio.
MOST_TYPOS_SOUGHT = 20
MOST_TYPOS_SHOWN = 3
MOST_LEVELS_SHOWN = 4
IMPUTED = Cause("imputed", "info", "The alternatives are missing=drop and missing=error.")
RARE_LEVEL = Cause(
    "rare_level",
    "warning",
    f"That is too few for a coefficient. Correct them, or pool them with min_level_count={RARE_ROWS}.",
)
POOLED_LEVELS = Cause("pooled_levels", "info", "Unseen levels will join them.")
HELD_OUT_LEVELS = Cause("unknown_level", "info", "Use cross-validation to fit every level.")


@dataclass(frozen=True)
class LearntFeature:
    """A feature, with its column as the model sees it."""

    feature: Feature
    values: Floats | Ints  # For every row of the table.
    absent: Floats | None
    has_indicator: bool
    notes: list[Note]


def learn_number(
    typed: TypedColumn, fitted: Rows, counts: Floats | None, *, nullable: bool, learns_terms: bool
) -> LearntFeature | None:
    """None if the column does not vary among the fitted rows."""
    name, values = typed.name, typed.numbers
    assert values is not None
    seen = values[fitted]
    low, high = float(np.fmin.reduce(seen)), float(np.fmax.reduce(seen))
    median, absent, blanks, notes = None, None, 0.0, suspect_codes(name, seen, counts)
    if nullable and low <= high:
        known = ~np.isnan(seen)
        median = float(quantiles(seen[known], [0.5], None if counts is None else counts[known])[0])
        blanks = float(np.count_nonzero(~known) if counts is None else counts @ ~known)
        gaps = np.isnan(values)
        values, absent = np.where(gaps, median, values), 1.0 * gaps
        which = plural(blanks, "row") if blanks else "Held-out rows"
        got = f"its median, {median:.6g}"
        if learns_terms:
            got = "an effect of their own"
        elif blanks >= INDICATOR_FROM:
            got += f", and the term {quote(f'{name}[{MISSING}]')} lets them differ"
        notes.append(Note(IMPUTED, [name], f"{which} with no {quote(name)} got {got}.", blanks))
    if not (low < high or (low == high and blanks >= INDICATOR_FROM)):
        return None
    feature = Feature(
        column=name,
        type="numeric",
        nullable=median is not None,
        minimum=low,
        maximum=high,
        median=median,
        binary=(low, high) == (0, 1) and not ((seen > 0) & (seen < 1)).any(),
        unit=typed.style.unit,
        decimal=typed.style.decimal,
        grouped=typed.style.grouped,
    )
    return LearntFeature(feature, values, absent, blanks >= INDICATOR_FROM, notes)


def _mistyped(level: str, common: Iterable[str]) -> str | None:
    """The common level that this one may be a typo of. Levels with digits, such as codes, are alike by design."""
    if any(map(str.isdigit, level)) or len(level) > LONGEST_TYPO:
        return None
    likeness = max(LEAST_LIKENESS, 1 - MOST_WRONG_LETTERS / len(level))
    return next(iter(get_close_matches(level, list(common), 1, likeness)), None)


def _rare_levels(name: str, sizes: dict[str, float]) -> list[Note]:
    rare = [level for level, size in sizes.items() if size < RARE_ROWS]
    if not rare:
        return []
    common = {cells.normalised(level): level for level, size in sizes.items() if size >= RARE_ROWS}
    typos = [
        f" {quote(level)} looks like a typo of {quote(common[near])}."
        for level in rare[:MOST_TYPOS_SOUGHT]
        if (near := _mistyped(cells.normalised(level), common))
    ]
    shown = listing(rare, MOST_LEVELS_SHOWN)
    fact = f"In {quote(name)}, {shown} {'has' if len(rare) == 1 else 'each have'} fewer than {RARE_ROWS} rows."
    return [Note(RARE_LEVEL, [name], fact + "".join(typos[:MOST_TYPOS_SHOWN]), len(rare))]


def learn_levels(
    name: str, read: Levels, fitted: Rows, counts: Floats | None, least: int, reference: str | None
) -> LearntFeature | None:
    """None if the fitted rows have one level. A level that they lack is coded as the baseline, so it adds nothing."""
    own = sum_by(read.codes[fitted] + 1, counts, len(read.keys) + 1).tolist()
    sizes: dict[str, float] = {}
    becomes, pooled = [], []
    for key, level, size in zip([MISSING, *read.keys], [MISSING, *read.names], own, strict=True):
        if 0 < size < least and key not in (MISSING, OTHER):
            pooled.append(level)
            key = OTHER
        becomes.append(key if key in (MISSING, OTHER) else level)
        if size:
            sizes[becomes[-1]] = sizes.get(becomes[-1], 0) + size
    levels = sorted(sizes, key=lambda level: (level == OTHER, level == MISSING))
    if len(levels) < 2:
        return None
    if len(levels) > MAX_TERMS:
        raise TooLarge(
            f"{quote(name)} has {len(levels):,} levels; a model has at most {MAX_TERMS:,} terms. "
            "Pool the rare ones with `min_level_count`, or leave it out."
        )
    baselines = [level for level in levels if reference is None or cells.key(level) == cells.key(reference)]
    if not baselines:
        raise InvalidOption(f"The reference {quote(reference)} is not a level of {quote(name)}: {listing(levels)}.")

    notes = _rare_levels(name, sizes)
    if blanks := own[0]:
        notes.append(
            Note(IMPUTED, [name], f"{plural(blanks, 'row')} with no {quote(name)} got the level {MISSING}.", blanks)
        )
    if pooled:
        fact = f"In {quote(name)}, {listing(pooled, MOST_LEVELS_SHOWN)} had under {least} rows and became {OTHER}."
        notes.append(Note(POOLED_LEVELS, [name], fact, len(pooled)))
    position = {level: at for at, level in enumerate(levels)}
    unseen = position[OTHER if pooled else baselines[0]]
    codes = np.array([position.get(level, unseen) for level in becomes], np.intp)[read.codes + 1]
    feature = Feature(
        column=name,
        type="categorical",
        levels=levels,
        nullable=MISSING in levels,
        reference=baselines[0],
        pooled=pooled,
    )
    return LearntFeature(feature, codes, None, False, notes)


def unseen_levels(read: Levels, feature: Feature, fitted: Rows, held_out: Rows) -> list[Note]:
    """A note on the levels that only held-out rows have."""
    unseen = [[*read.names, MISSING][code] for code in np.setdiff1d(read.codes[held_out], read.codes[fitted])]
    if not unseen:
        return []
    stand_in = quote(OTHER if feature.pooled else feature.reference)
    shown = listing(unseen, MOST_LEVELS_SHOWN)
    fact = f"Only held-out rows have {shown} in {quote(feature.column)}. They were evaluated as {stand_in}."
    return [Note(HELD_OUT_LEVELS, [feature.column], fact, len(unseen))]


def _factor(mention: Mention, feature: Feature, inputs: Inputs, counts: Floats | None) -> Factor:
    name = feature.column
    if feature.levels:
        if mention.kind not in ("linear", "levels"):
            raise InvalidOption(f"{mention.kind}() needs numbers, but {quote(name)} has {listing(feature.levels)}.")
        return Factor(column=name, kind="levels")
    knots = []
    if mention.kind == "ns":
        known: Rows = inputs.absent[name] == 0 if name in inputs.absent else slice(None)
        shares = np.linspace(0, 1, mention.degree + 1)
        knots = quantiles(inputs.values[name][known], shares, None if counts is None else counts[known]).tolist()
        if len(set(knots)) < len(knots):
            raise InvalidOption(
                f"{quote(name)} has too many tied values for ns({name}, {mention.degree}): its knots would coincide. "
                "Use fewer degrees of freedom, poly(), log1p() or C()."
            )
    return Factor(column=name, kind=mention.kind, degree=mention.degree, knots=knots)


def learn_terms(
    mentions: Sequence[tuple[Mention, ...]], learnt: Sequence[LearntFeature], inputs: Inputs, counts: Floats | None
) -> list[Term]:
    """The terms whose columns all became features. A missing-value indicator follows its column's main effect."""
    features = {cells.normalised(item.feature.column): item.feature for item in learnt}
    waiting = {item.feature.column for item in learnt if item.has_indicator}
    factors: dict[Mention, Factor] = {}
    terms = []
    for term in mentions:
        if all(cells.normalised(mention.column) in features for mention in term):
            for mention in term:
                if mention not in factors:
                    factors[mention] = _factor(mention, features[cells.normalised(mention.column)], inputs, counts)
            terms.append(Term(factors=[factors[mention] for mention in term]))
            if (column := terms[-1].columns[0]) in waiting:
                waiting.remove(column)
                terms.append(Term(factors=[Factor(column=column, kind="missing")]))
    by_column = {feature.column: feature for feature in features.values()}
    if (width := sum(term.width(by_column) for term in terms)) > MAX_TERMS:
        raise TooLarge(f"The model would have {width:,} terms; the limit is {MAX_TERMS:,}. See `min_level_count`.")
    return terms
