"""Outcomes that arrive after their predictions: taking in a table of them."""

import numpy as np

from app.errors import InvalidOption
from app.model.artifact import Artifact
from app.numerics.arrays import Floats, Ints
from app.options import parse_options
from app.prediction_log.chunks import key_array, keys_of
from app.prediction_log.matching import PostedOutcomes, store_outcomes
from app.prediction_log.reader import LogAddress, open_reader
from app.prediction_log.schemas import MOST_UNMATCHED_LISTED, OutcomesOptions, PostedCounts
from app.prediction_log.spans import last_microseconds
from app.registry.logged import LoggedColumns
from app.scoring.table_rows import read_ids, read_texts
from app.tables.cells import normalised
from app.tables.columns import Needs, Table
from app.tables.faults import Faults
from app.tables.hints import likely_causes
from app.tables.numbers import learn_style, numbers_only
from app.tables.outcomes import THE_REST, Target, read_outcomes
from app.tables.times import read_times
from app.tables.upload import Upload


def _outcome_values(table: Table, artifact: Artifact, options: OutcomesOptions, faults: Faults) -> Floats:
    """As a chunk holds them."""
    target = artifact.target
    column, missing = table[target.column], artifact.missing_codes.keys_in(target.column)
    if target.positive_above is not None:
        return numbers_only(column, learn_style(column, table, options.decimal), faults, missing)
    return read_outcomes(table, target, faults, missing, options.decimal)[0]


def _has_several_values(target: Target) -> bool:
    """On one side. A later version may part them otherwise, so the log keeps the one that was posted."""
    return len(target.positive_values) > 1 or len(target.negative_values) > 1 or THE_REST in target.negative_values


def _read_posted(
    table: Table, artifact: Artifact, options: OutcomesOptions, groups: list[str], now: int
) -> tuple[PostedOutcomes, Ints]:
    """The outcomes, and their rows. A row with no outcome needs neither an id nor a time."""
    faults = Faults()
    values = _outcome_values(table, artifact, options, faults)
    has_outcome = ~np.isnan(values) | faults.rows(table.height)
    ids = read_ids(table, options.id_column, faults)
    is_blank = np.array([not row_id or row_id.isspace() for row_id in ids], np.bool_)
    faults.add(table[options.id_column].name, "missing_value", is_blank, "An outcome needs the id of its prediction.")
    moments = read_times(table, options.time_column, options.time_format, faults) if options.time_column else None
    faults.only(has_outcome).raise_any()

    rows = np.flatnonzero(has_outcome)
    times = np.full(len(rows), now) if moments is None else last_microseconds(moments.take(rows))
    listed = rows.tolist()
    keys = key_array(keys_of([ids[row] or "" for row in listed]))
    kept = [*groups, artifact.target.column] if _has_several_values(artifact.target) else groups
    cells = {name: [texts[row] for row in listed] for name, texts in read_texts(table, kept).items()}
    return PostedOutcomes(artifact.target, keys, times, values[rows], cells), rows


def post_outcomes(address: LogAddress, upload: Upload, now: int) -> PostedCounts:
    """`now` is the time of the outcomes that have none of their own."""
    body = upload.open()
    options = parse_options(OutcomesOptions, upload.pairs, body.options)
    with open_reader(address) as reader:
        artifact = (reader.served(options.version) if options.version else reader.usual_version()).artifact
        named = [options.id_column, artifact.target.column, *filter(None, [options.time_column])]
        if len(set(map(normalised, named))) < len(named):
            raise InvalidOption("`id_column`, `time_column` and the model's target must be different columns.")
        logged = LoggedColumns(artifact)
        asked = logged.beside_features(options.groups)
        groups = logged.beside_features([*options.groups, *artifact.grouping.groups])
        needs = Needs([*named, *asked], [*named, *groups], decimal_comma=options.decimal == ",", names=options.columns)
        table = body.table(needs)
        del body
        with likely_causes(table):
            for name in asked:
                table[name]  # Raises if it is absent.
            posted, rows = _read_posted(table, artifact, options, groups, now)
        is_matched = store_outcomes(reader, posted) if len(rows) else np.zeros(0, np.bool_)
    return PostedCounts(
        matched=int(is_matched.sum()),
        unmatched=int((~is_matched).sum()),
        blank=table.height - len(rows),
        unmatched_rows=rows[~is_matched][:MOST_UNMATCHED_LISTED].tolist(),
    )
