"""Logged rows as they were decoded. A version never changes, so it scores them again as it did then."""

from collections.abc import Iterator

import numpy as np

from app.model.inputs import DecodedRows, find_each
from app.prediction_log.chunks import Chunk
from app.registry.logged import NO_QUESTION, positions_in
from app.registry.served import Served
from app.tables.cells import normalised


def logged_cluster_cells(served: Served, chunk: Chunk) -> list[str | None] | None:
    """For a mixed model, if any row named its cluster."""
    if (column := served.logged_columns.cluster) is None:
        return None
    return next(
        (cells for name, cells in chunk.groups_by_name().items() if normalised(name) == normalised(column)), None
    )


def decoded_rows(served: Served, chunk: Chunk) -> DecodedRows:
    columns, rules = served.logged_columns, served.scorer.rules
    levels = {name: find_each(cells, rules.finders[name]) for name, cells in chunk.levels_by_name(columns).items()}
    rows = DecodedRows(chunk.height, chunk.numbers_by_name(columns) | levels)
    if rules.find_cluster is not None and (cells := logged_cluster_cells(served, chunk)) is not None:
        rows.clusters = find_each(cells, rules.find_cluster)
    return rows


def by_question(served: Served, chunk: Chunk) -> Iterator[tuple[Served, Chunk]]:
    """Of a model of several outcomes: the rows that were asked each question, with the model as it answered them."""
    questions = chunk.questions(served.logged_columns)
    for code in np.unique(questions).tolist():
        positive = [served.outcomes[at] for at in positions_in(code)]
        yield served if code == NO_QUESTION else served.asking(positive), chunk.only(questions == code)
