"""What training and evaluation both read from a table: outcomes, counts, weights and clusters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.errors import InvalidOption, NoRows, quote
from app.evaluation.options import OutcomeOptions
from app.evaluation.outcomes import Membership, Outcomes
from app.findings import Finding, info, plural, warning
from app.numerics.arrays import Bools, Floats, Ints, sum_by
from app.tables.cells import normalised
from app.tables.columns import Table
from app.tables.faults import Faults
from app.tables.levels import read_labels
from app.tables.missing import MissingCodes
from app.tables.numbers import learn_style, numbers_only
from app.tables.outcomes import Target, learn_target, read_outcomes, target_above

LARGEST_COUNT = 1e12
SMALLEST_WEIGHT = 1e-100  # Of the largest.


@dataclass(frozen=True)
class Observations:
    """The outcome, count, weight and cluster of every row of a table, usable or not."""

    outcome: Bools
    usable: Bools  # Rows with an outcome, and with a count and a weight above zero.
    counts: Floats | None
    weights: Floats | None
    clusters: Ints | None
    findings: list[Finding]
    codes: Ints | None = None  # As in `Outcomes`.

    @property
    def labels(self) -> Bools | Ints:
        """What tells each outcome from every other."""
        return self.outcome if self.codes is None else self.codes

    def with_groups(self, groups: tuple[Membership, ...]) -> Outcomes:
        return Outcomes(self.outcome, self.counts, self.weights, self.clusters, groups=groups, codes=self.codes)


def target_from(table: Table, column: str, options: OutcomeOptions, missing: MissingCodes) -> Target:
    if options.positive_above is not None:
        return target_above(table[column].name, options.positive_above)
    return learn_target(table[column], options.positive, options.negative, missing.keys_in(column))


def _amounts(table: Table, name: str, options: OutcomeOptions, faults: Faults, *, whole: bool) -> Floats:
    column = table[name]
    values = numbers_only(column, learn_style(column, table, options.decimal), faults, required=True)
    faults.add(column.name, "missing_value", np.isnan(values), "Every row needs a value in this column.")
    faults.add(column.name, "out_of_domain", values < 0, "is negative.", column)
    if whole:
        broken = (values % 1 > 0) | (values > LARGEST_COUNT)
        faults.add(column.name, "out_of_domain", broken, "is not a count of rows; see the option `weights`.", column)
    return np.where(values >= 0, values, 1.0)


class Masses(NamedTuple):
    """How much each row counts, and which rows belong together."""

    counts: Floats | None
    weights: Floats | None
    clusters: Ints | None


def read_masses(table: Table, target_column: str, options: OutcomeOptions, faults: Faults) -> Masses:
    roles = [normalised(column) for column in (target_column, *options.mass_columns)]
    if len(set(roles)) < len(roles):
        raise InvalidOption("The target, `counts`, `weights` and `cluster` must be different columns.")
    return Masses(
        counts=_amounts(table, options.counts, options, faults, whole=True) if options.counts else None,
        weights=_amounts(table, options.weights, options, faults, whole=False) if options.weights else None,
        clusters=read_labels(table[options.cluster], faults) if options.cluster else None,
    )


def read_observations(
    table: Table, target: Target, options: OutcomeOptions, faults: Faults, missing: MissingCodes
) -> Observations:
    counts, weights, clusters = read_masses(table, target.column, options, faults)
    outcomes, findings = read_outcomes(table, target, faults, missing.keys_in(target.column), options.decimal)

    usable = ~np.isnan(outcomes) | faults.rows(table.height, target.column)
    if not usable.any():
        raise NoRows(f"No row has an outcome in {quote(target.column)}.")
    if dropped := int((~usable).sum()):
        message = (
            f"Left out {plural(dropped, 'row')} with no outcome in {quote(target.column)}. Fill it in to use them."
        )
        findings.append(warning("dropped_rows", message, [target.column]))
    for name, amounts in ((options.counts, counts), (options.weights, weights)):
        if name and amounts is not None and (zeros := int((usable & (amounts == 0)).sum())):
            usable &= amounts > 0
            findings.append(info("dropped_rows", f"Left out {plural(zeros, 'row')} with 0 in {quote(name)}.", [name]))
    if not usable.any():
        raise NoRows("Every row with an outcome has a count or a weight of 0.")
    if not target.outcomes:
        return Observations(outcomes == 1, usable, counts, weights, clusters, findings)
    codes = np.fmax(outcomes, 0).astype(np.intp)  # A row with no outcome is unusable or has a fault.
    commonest = sum_by(codes[usable], None if counts is None else counts[usable]).argmax()
    return Observations(codes != commonest, usable, counts, weights, clusters, findings, codes)


def with_mean_one(weights: Floats | None, counts: Floats | None) -> Floats | None:
    if weights is None:
        return None
    weights = np.maximum(weights / weights.max(), SMALLEST_WEIGHT)
    return np.asarray(weights / np.average(weights, weights=counts))
