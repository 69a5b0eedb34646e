"""Sorting rows into the levels of groups: columns, numeric bands and intersections."""

import json
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from app.errors import InvalidOption, TooLarge, listing, quote
from app.evaluation.outcomes import Membership
from app.findings import Finding, info
from app.numerics.arrays import Floats, Ints, quantiles
from app.tables import cells
from app.tables.columns import Column, Table
from app.tables.faults import Faults
from app.tables.levels import MISSING, band_names, read_levels
from app.tables.missing import MissingCodes
from app.tables.numbers import Mark, learn_style, numbers_only, read_numbers

MAX_LEVELS = 500
MOST_SPELLINGS = 20 * MAX_LEVELS
MOST_VALUES_UNCUT = 20
QUARTILES = [0.25, 0.5, 0.75]


def sources(group: str) -> list[str]:
    return [name.strip() for name in group.split("*")]


def check_groups(groups: Sequence[str]) -> None:
    if not all(column for group in groups for column in sources(group)):
        raise InvalidOption("`groups` takes columns, or intersections such as race*sex.")


def group_key(group: str) -> str:
    return "*".join(map(cells.normalised, sources(group)))


def _too_many(group: str, count: int) -> TooLarge:
    return TooLarge(f"The group {quote(group)} has {count:,} levels; the limit is {MAX_LEVELS}.")


def _level_names(combinations: list[tuple[str, ...]]) -> list[str]:
    """The parts joined by commas; and quoted, if ("p, q", "r") would otherwise read like ("p", "q, r")."""
    names = [", ".join(parts) for parts in combinations]
    if len(set(names)) == len(names):
        return names
    return [", ".join(json.dumps(part, ensure_ascii=False) for part in parts) for parts in combinations]


def _find_level(wanted: str | None, levels: list[str], *, is_intersection: bool) -> str | None:
    """The level that a `reference` names. The space after a comma is optional."""
    if wanted is None or wanted in levels:
        return wanted

    def spelling(text: str) -> str | None:
        tight = cells.normalised(text).replace(", ", ",")
        return tight if is_intersection else cells.key(tight)

    return next((level for level in levels if spelling(level) == spelling(wanted)), None)


class GroupReader:
    """Reads each column once, and remembers the quartiles that it cut at."""

    def __init__(
        self,
        table: Table,
        faults: Faults,
        cuts: Mapping[str, Sequence[float]],
        missing: MissingCodes,
        *,
        categorical: Collection[str] = (),
        decimal: Mark | None = None,
        counts: Floats | None = None,
    ) -> None:
        self.table, self.faults, self.missing, self.decimal, self.counts = table, faults, missing, decimal, counts
        self.cuts = {cells.normalised(name): sorted(set(points)) for name, points in cuts.items()}
        self.categorical = set(map(cells.normalised, categorical))
        self._read: dict[str, tuple[list[str], Ints]] = {}
        self._cut_at_quartiles: list[str] = []

    @property
    def findings(self) -> list[Finding]:
        if not (columns := self._cut_at_quartiles):
            return []
        message = (
            f"The quartiles cut {listing(columns)} into bands, as they do any group of over {MOST_VALUES_UNCUT} "
            "different numbers. If the numbers are codes, as for sites, the bands mean nothing: name the column in "
            "`categorical`. To choose the bands, give `cuts`."
        )
        return [info("banded_group", message, columns)]

    def _numbers(self, column: Column) -> Floats | None:
        """The values of a column that is cut into bands."""
        key, missing = cells.normalised(column.name), self.missing.keys_in(column.name)
        if key in self.cuts:
            return numbers_only(column, learn_style(column, self.table, self.decimal), self.faults, missing)
        distinct, _ = column.distinct
        if key in self.categorical or len(distinct) <= MOST_VALUES_UNCUT or distinct.matches(cells.LEADING_ZERO).any():
            return None
        own = Faults()
        numbers = read_numbers(column, learn_style(column, self.table, self.decimal), own, missing)
        known = ~np.isnan(numbers.values)
        if numbers.words is not None or len(np.unique(numbers.values[known])) <= MOST_VALUES_UNCUT:
            return None
        self.faults.found += own.found
        counts = None if self.counts is None else self.counts[known]
        points = quantiles(numbers.values[known], QUARTILES, counts)
        self.cuts[key] = sorted({float(f"{point:.12g}") for point in points})
        self._cut_at_quartiles.append(column.name)
        return numbers.values

    def _levels(self, column: Column) -> tuple[list[str], Ints]:
        values = self._numbers(column)
        if values is not None:
            points = self.cuts[cells.normalised(column.name)]
            names = band_names(points)
            codes = np.where(np.isnan(values), -1, np.searchsorted(points, values, side="right"))
        else:
            distinct, _ = column.distinct
            if len(distinct) > MOST_SPELLINGS:
                raise _too_many(column.name, len(distinct))
            levels = read_levels(column, self.faults, {*self.missing.keys_in(column.name), MISSING}, self.counts)
            names, codes = levels.names, levels.codes
        return [*names, MISSING], np.where(codes < 0, len(names), codes)

    def read(self, group: str, reference: str | None, usual: str | None) -> Membership:
        """The `reference` must be a level. Without one, the `usual` level serves if the table has it."""
        columns = [self.table[name] for name in sources(group)]
        names: list[tuple[str, ...]] = [()]
        codes: Ints = np.zeros(self.table.height, np.intp)
        for column in columns:
            if column.name not in self._read:
                self._read[column.name] = self._levels(column)
            own_names, own = self._read[column.name]
            codes = codes * len(own_names) + own
            present = np.bincount(codes) > 0
            if present.sum() > MAX_LEVELS:
                raise _too_many(group, int(present.sum()))
            pairs = (divmod(code, len(own_names)) for code in np.flatnonzero(present).tolist())
            names, codes = [(*names[left], own_names[right]) for left, right in pairs], (np.cumsum(present) - 1)[codes]
        levels = _level_names(names)
        chosen = _find_level(usual if reference is None else reference, levels, is_intersection=len(columns) > 1)
        if reference is not None and chosen is None:
            raise InvalidOption(
                f"The reference {quote(reference)} is not a level of {quote(group)}: {listing(levels)}."
            )
        parts = [column.name for column in columns]
        return Membership("*".join(parts), levels, codes.astype(np.uint16), chosen, parts)

    def read_all(
        self, groups: Sequence[str], reference: Mapping[str, str], usual: Mapping[str, str]
    ) -> tuple[Membership, ...]:
        chosen, kept = ({group_key(name): level for name, level in given.items()} for given in (reference, usual))
        distinct = {group_key(group): group for group in groups}
        return tuple(self.read(group, chosen.get(key), kept.get(key)) for key, group in distinct.items())
