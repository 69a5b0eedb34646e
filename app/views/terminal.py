"""Text laid out for a terminal, measured in columns and not in characters.

rich measures and wraps it, and is imported on first use, since most serving processes never answer in text. Cells are
padded here: rich's own tables take twenty times as long, which is a second of a serving process for 2,000 terms.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

from app.views.names import JOINT, RIGHT_TO_LEFT

WIDTH = 100
GUTTER = 2
NARROWEST_COLUMN = 8
ESCAPE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
# It widens the character before it, in some terminals only.
EMOJI_SELECTOR = "\ufe0f"
RIGHT_TO_LEFT_WORDS = re.compile(f"[{RIGHT_TO_LEFT}]+(?:[ _-][{RIGHT_TO_LEFT}]+)*")
LEFT_TO_RIGHT_MARK = "\u200e"


def printable(text: str) -> str:
    """The text on one line, without anything that could move the cursor, recolour the screen or reverse the text."""
    spaced = " ".join(ESCAPE.sub("", text).replace(EMOJI_SELECTOR, "").split())
    return "".join(char for char in spaced if unicodedata.category(char) not in ("Cc", "Cf", "Cs"))


def _width(text: str) -> int:
    from rich.cells import cell_len

    return cell_len(text)


def _pieces(word: str, room: int) -> list[str]:
    """A word in pieces that fit its column, broken at joints where it has them."""
    from rich.cells import chop_cells

    pieces = [""]
    for part in JOINT.split(word):
        if _width(pieces[-1] + part) <= room:
            pieces[-1] += part
        else:
            pieces += chop_cells(part, room)
    return pieces


def _wrap(text: str, room: int) -> list[str]:
    if _width(text) <= room:
        return [text]
    from rich.console import Console
    from rich.text import Text

    breakable = " ".join(piece for word in text.split() for piece in _pieces(word, room) if piece)
    return [line.plain.rstrip() for line in Text(breakable).wrap(Console(width=room), room)]


def paragraph(text: str, hang: int = 0) -> list[str]:
    first, *rest = _wrap(printable(text), WIDTH - hang) or [""]
    return [first, *(" " * hang + line for line in rest)]


def paragraphs(texts: Sequence[str]) -> list[str]:
    """Each that is not empty, from a new line."""
    return [line for text in texts if text for line in paragraph(text)]


def _fitted(widths: list[int]) -> list[int]:
    """The widths after the widest column has given way until the table fits."""
    widths = [min(size, WIDTH) for size in widths]
    while sum(widths) + GUTTER * (len(widths) - 1) > WIDTH and max(widths) > NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    return widths


def _padded(cell: str, room: int, side: str) -> str:
    padding = " " * (room - _width(cell))
    return cell + padding if side == "<" else padding + cell


def table(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """`sides` has `<` or `>` for each column. Long cells wrap, and a column with only a heading is left out."""
    cleaned = [[printable(cell) for cell in column] for column in zip(*rows, strict=True)]
    kept = [(column, side) for column, side in zip(cleaned, sides, strict=True) if any(column[1:])]
    widths = _fitted([max(map(_width, column)) for column, _ in kept])
    lines = []
    for row in zip(*(column for column, _ in kept), strict=True):
        for parts in zip_longest(*map(_wrap, row, widths), fillvalue=""):
            cells = map(_padded, parts, widths, (side for _, side in kept))
            lines.append((" " * GUTTER).join(cells).rstrip())
    return lines


def document(*blocks: list[str]) -> str:
    """The blocks as one text. Unseen marks keep a right-to-left name from reordering the figures beside it."""
    text = "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
    return RIGHT_TO_LEFT_WORDS.sub(rf"{LEFT_TO_RIGHT_MARK}\g<0>{LEFT_TO_RIGHT_MARK}", text)
