"""Reading a model's inputs from a table, under the rules that training froze."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from app.errors import listing, quote, suggestion
from app.model.artifact import Artifact, Feature, Term
from app.model.terms import DOMAINS, Inputs, outside_domain
from app.numerics.arrays import Bools, Floats, Ints
from app.numerics.threads import parallel
from app.tables import cells
from app.tables.columns import Column, Needs, Table
from app.tables.faults import Faults
from app.tables.levels import MISSING, OTHER, all_numbers
from app.tables.numbers import Mark, Style, numbers_only

BLANK, UNSEEN = -1, -2
NOT_IMPUTED = "The value is missing, and this model has none to put in its place: training imputed none here."


def domains(terms: Iterable[Term]) -> list[tuple[str, str]]:
    """The (column, transform) pairs that not every number can enter."""
    return list(dict.fromkeys((f.column, f.kind) for term in terms for f in term.factors if f.kind in DOMAINS))


def check_domain(column: str, kind: str, values: Floats, faults: Faults) -> None:
    bound, allowed = DOMAINS[kind]
    message = f"{kind}() needs a number {'of at least' if allowed else 'above'} {bound:g}."
    faults.add(column, "out_of_domain", outside_domain(kind, values), message)


class LevelFinder:
    """Which of a feature's levels a cell is."""

    def __init__(self, feature: Feature, missing: Collection[str]) -> None:
        positions = {cells.key(level) or "": at for at, level in enumerate(feature.levels)}
        self.other = positions.get(OTHER) if feature.pooled else None
        self.by_key = {cells.key(level) or "": positions[OTHER] for level in feature.pooled} | positions
        self.blank = positions.get(MISSING, BLANK)
        spelt_missing = cells.MISSING_SPELLINGS - set(self.by_key) if all_numbers(self.by_key) else ()
        self.by_key |= dict.fromkeys([*missing, *spelt_missing], self.blank)
        self._exact: dict[cells.Cell, int] = {level: self._by_rule(level) for level in feature.levels}

    def _by_rule(self, cell: cells.Cell) -> int:
        key = cells.key(cell)
        return self.blank if key is None else self.by_key.get(key, UNSEEN)

    def __call__(self, cell: cells.Cell) -> int:
        """The level's position, or BLANK or UNSEEN."""
        found = self._exact.get(cell)
        return self._by_rule(cell) if found is None else found


class InputReader:
    def __init__(self, artifact: Artifact) -> None:
        self.features = artifact.features
        self.missing = {f.column: artifact.missing_codes.keys_in(f.column) for f in self.features}
        self.domains = domains(artifact.terms)
        self.finders = {f.column: LevelFinder(f, self.missing[f.column]) for f in self.features if f.levels}

    @cached_property
    def needs(self) -> Needs:
        commas = any(feature.decimal == "," for feature in self.features)
        return Needs(
            [feature.column for feature in self.features],
            text=list(self.finders),
            decimal_comma=commas,
            thousands=[feature.column for feature in self.features if _may_have_thousands(feature)],
            percent=[feature.column for feature in self.features if feature.unit == "%"],
        )

    def read(self, table: Table, faults: Faults, decimal: Mark | None) -> tuple[Inputs, dict[str, Bools]]:
        """The inputs, with stand-ins at faulty cells, and where an unseen level was taken as (other)."""
        inputs, unseen = Inputs({}, {}), {}

        def read_one(feature: Feature) -> Faults:
            name, own = feature.column, Faults()
            column = table.find(name)
            if column is None:
                message = f"The row has no {quote(name)}.{suggestion(name, (c.name for c in table.columns))}"
                own.add(name, "missing_column", np.ones(table.height, np.bool_), message)
                inputs.values[name] = np.zeros(table.height, np.intp if feature.levels else np.float64)
                inputs.absent[name] = np.zeros(table.height)
            elif feature.levels:
                inputs.values[name], unseen[name] = self._levels(feature, column, own)
            else:
                self._numbers(feature, column, _style(feature, table, decimal), inputs, own)
            return own

        for own in parallel(read_one, self.features, table.height):
            faults.found += own.found
        for column, kind in self.domains:
            check_domain(column, kind, inputs.values[column], faults)
        return inputs, {name: unseen[name] for name in self.finders if name in unseen}

    def _numbers(self, feature: Feature, column: Column, style: Style, inputs: Inputs, faults: Faults) -> None:
        values = numbers_only(column, style, faults, self.missing[feature.column], required=True)
        blank = np.isnan(values)
        if feature.nullable:
            inputs.absent[feature.column] = 1.0 * blank
        else:
            faults.add(column.name, "missing_value", blank, NOT_IMPUTED)
        inputs.values[feature.column] = np.where(blank, feature.median or 0.0, values) if blank.any() else values
        faults.rename(column.name, feature.column)

    def _levels(self, feature: Feature, column: Column, faults: Faults) -> tuple[Ints, Bools]:
        name, find = feature.column, self.finders[feature.column]
        distinct, rows = column.distinct
        values = distinct.cells()
        faults.odd_cells(name, list(values), rows, required=True)
        codes = np.array([find(cell) for cell in values], np.intp)[rows]
        faults.add(name, "missing_value", codes == BLANK, NOT_IMPUTED)
        unseen = codes == UNSEEN
        if find.other is None:
            faults.add(name, "unknown_level", unseen, f"is none of the levels {listing(feature.levels)}.", column)
        codes[codes < 0] = find.other or 0
        return codes, unseen


def _may_have_thousands(feature: Feature) -> bool:
    """Whether the text 45.000 might mean 45000, as it does in the locales that part their cells with semicolons."""
    is_small = feature.maximum is not None and max(feature.maximum, -(feature.minimum or 0)) < 1000
    return not feature.levels and feature.decimal is None and not is_small


def _style(feature: Feature, table: Table, decimal: Mark | None) -> Style:
    if decimal:
        return Style(decimal, grouped=True, unit=feature.unit)
    if feature.decimal == "," and not feature.grouped and table.separator == ",":
        return Style(unit=feature.unit)  # Commas part the cells, so this file is not written as the training one was.
    doubts_dots = (table.separator == ";" or table.is_workbook) and _may_have_thousands(feature)
    return Style(feature.decimal, feature.grouped, feature.unit, doubts_dots)
