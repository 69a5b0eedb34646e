"""Finding the header among the first lines of a sheet or a delimited file."""

from collections.abc import Sequence

from app.tables.cells import fold
from app.tables.columns import Needs

LINES_SEARCHED = 200


def header_rank(cells: Sequence[str], needs: Needs, *, fits_rows: bool = True) -> tuple[int, bool, bool]:
    """How much a line looks like the header; the first of the best is taken.

    Holding the needed columns comes first. A title can hold them too ("churned,,,"), so among those that do, a
    header is as wide as the rows below it, and names several columns: all, or all but an index.
    """
    names = [name for name in map(fold, cells) if name]
    return len(needs.folded.intersection(names)), fits_rows, len(names) >= max(2, len(cells) - 1)
