"""How a training would read a table, by the same code and with no target."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from app.errors import AmbiguousPositive, InvalidOption, InvalidRows, OneClass, TooLarge
from app.findings import Note, by_cause, weightiest_first
from app.fitting.column_types import Ignored, TypedColumn, count_blanks, ignored_columns, read_typed_column
from app.fitting.features import learn_levels, learn_number
from app.numerics.arrays import finite, sum_by
from app.numerics.threads import parallel
from app.options import parse_options
from app.tables.columns import Column, Needs, Table
from app.tables.faults import Faults
from app.tables.hints import likely_causes
from app.tables.missing import MissingCodes, read_missing_codes
from app.tables.outcomes import MOST_OUTCOMES, learn_target, read_outcomes
from app.tables.several_outcomes import learn_outcomes
from app.tables.upload import Upload
from app.workflows.describe_schemas import (
    MOST_ERRORS_LISTED,
    MOST_LEVELS_LISTED,
    DescribedColumn,
    DescribeOptions,
    Description,
)

EVERY_ROW = slice(None)
GLANCE_ROWS = 1000


class _Read(NamedTuple):
    described: DescribedColumn
    ignored: Ignored | None
    notes: list[Note]


def _as_feature(typed: TypedColumn) -> tuple[Ignored | None, list[Note]]:
    if typed.levels is None:
        learnt = learn_number(typed, EVERY_ROW, None, nullable=bool(typed.missing.any()), learns_terms=False)
    else:
        learnt = learn_levels(typed.name, typed.levels, EVERY_ROW, None, least=1, reference=None)
    if learnt is None:
        return Ignored.EMPTY if typed.missing.all() else Ignored.CONSTANT, []
    return None, typed.notes + learnt.notes


def _add_values(described: DescribedColumn, typed: TypedColumn) -> None:
    has_fault = typed.faults.rows(len(typed.values))
    described.missing = int(np.count_nonzero(typed.missing & ~has_fault))
    if typed.levels is None:
        described.type = "numeric"
        described.minimum, described.maximum = (finite(end.reduce(typed.values)) for end in (np.fmin, np.fmax))
    else:
        described.type, described.level_count = "categorical", len(typed.levels.names)
        described.levels = typed.levels.names[:MOST_LEVELS_LISTED]


def _add_outcomes(described: DescribedColumn, column: Column, typed: TypedColumn, missing: Collection[str]) -> None:
    if len(np.unique(typed.values[:GLANCE_ROWS])) > MOST_OUTCOMES + 1:  # One of those may be the missing value.
        return
    with suppress(OneClass, TooLarge, AmbiguousPositive):
        target = learn_outcomes(column, None, missing, are_ordered=False)
        labels, _ = read_outcomes(Table([column], len(column)), target, Faults(), missing, None)
        sizes = sum_by(labels[labels >= 0].astype(np.intp), None, len(target.outcomes))
        described.outcomes = dict(zip(target.outcomes, map(int, sizes), strict=True))
        described.positive = learn_target(column, None, None, missing).positive


def _read(column: Column, table: Table, options: DescribeOptions, codes: MissingCodes, *, categorical: bool) -> _Read:
    missing = codes.keys_in(column.name)
    described = DescribedColumn(column=column.name, type=None, missing=count_blanks(column))
    try:
        typed = read_typed_column(
            column, table, named=False, categorical=categorical, missing=missing, decimal=options.decimal, counts=None
        )
        if typed.ignored:
            return _Read(described, typed.ignored, [])
        _add_values(described, typed)
        _add_outcomes(described, column, typed, missing)
        typed.faults.raise_any()
        return _Read(described, *_as_feature(typed))
    except (InvalidOption, InvalidRows, TooLarge) as refusal:
        described.refused, described.errors = refusal.detail, list(refusal.errors or ())[:MOST_ERRORS_LISTED]
        return _Read(described, None, [])


def _describe(table: Table, options: DescribeOptions) -> Description:
    codes, categorical = read_missing_codes(options.missing_values, table), [table[n] for n in options.categorical]

    def read(column: Column) -> _Read:
        return _read(column, table, options, codes, categorical=column in categorical)

    found = parallel(read, table.without([]), table.height)
    for described, ignored, _ in found:
        described.ignored = ignored.value if ignored else None
    findings = table.findings + ignored_columns((own.described.column, own.ignored) for own in found if own.ignored)
    findings += by_cause(note for own in found for note in own.notes)
    return Description(rows=table.height, columns=[own.described for own in found], findings=weightiest_first(findings))


def describe(upload: Upload) -> Description:
    body = upload.open()
    options = parse_options(DescribeOptions, upload.pairs, body.options)
    named = options.categorical
    table = body.table(Needs(named, named, others=True, decimal_comma=options.decimal == ",", names=options.columns))
    del body
    with likely_causes(table):
        return _describe(table, options)
