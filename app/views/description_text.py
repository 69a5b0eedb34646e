"""How a table is read, as text."""

from app.errors import listing
from app.findings import plural
from app.views.terminal import document, paragraph, table
from app.views.text import findings_lines
from app.workflows.describe_schemas import DescribedColumn, Description

LEVELS_SHOWN = 3


def _values(column: DescribedColumn) -> str:
    if column.ignored or column.refused:
        return "left out" if column.ignored else "refused"
    if column.levels is None:
        return f"{column.minimum:g} to {column.maximum:g}"
    more = ", …" if len(column.levels) > LEVELS_SHOWN else ""
    return f"{plural(column.level_count or 0, 'level')}: {listing(column.levels[:LEVELS_SHOWN])}{more}"


def of_description(description: Description) -> str:
    rows = [[own.column, own.type or "", f"{own.missing:,}", _values(own)] for own in description.columns]
    refusals = [line for own in description.columns if own.refused for line in paragraph(own.refused, hang=2)]
    return document(
        [f"{plural(description.rows, 'row')} of {plural(len(rows), 'column')}"],
        table([["Column", "Type", "Missing", "Values"], *rows], "<<><"),
        refusals,
        findings_lines(description.findings),
    )
