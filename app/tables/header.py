"""Finding the header among the first lines of a sheet or a delimited file."""

import re
from collections.abc import Sequence

from app.tables.cells import fold
from app.tables.columns import Needs

LINES_SEARCHED = 200
FULL = 2
_NUMBER = re.compile(r"\s*-?[0-9]+(?:[.,][0-9]+)?\s*")


def header_rank(cells: Sequence[str], needs: Needs) -> tuple[int, int]:
    """How much a line looks like the header; the first of the best is taken.

    Holding the needed columns comes first. A title can hold them too ("churned,,,"), so among those that do, a
    header names several columns, and at best (FULL) all, or all but an index.
    """
    names = [name for name in map(fold, cells) if name]
    return len(needs.folded.intersection(names)), (len(names) >= 2) + (len(names) >= max(2, len(cells) - 1))


def is_caption(line: Sequence[str], later: Sequence[str], needs: Needs) -> bool:
    """Whether a line that ranks as a header, such as "Outcome,churned,", only stands above the real one.

    The real one holds the needed columns too, has no numbers, and names a column that this line leaves unnamed.
    """
    return (
        any(name.strip() and not cell.strip() for cell, name in zip(line[1:], later[1:], strict=False))
        and not any(map(_NUMBER.fullmatch, later))
        and header_rank(later, needs) >= max(header_rank(line, needs), (len(needs.folded), FULL))
    )
