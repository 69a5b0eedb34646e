"""Text laid out for a terminal, measured in columns and not in characters."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from app.views.names import JOINT, RIGHT_TO_LEFT

WIDTH = 100
GUTTER = 2
NARROWEST = 8
ESCAPE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
# It widens the character before it, in some terminals only.
EMOJI_SELECTOR = "\ufe0f"
RIGHT_TO_LEFT_WORDS = re.compile(f"[{RIGHT_TO_LEFT}]+(?:[ _-][{RIGHT_TO_LEFT}]+)*")
LEFT_TO_RIGHT_MARK = "\u200e"


def printable(text: str) -> str:
    """On one line, without anything that could move the cursor, recolour the screen or reverse the text."""
    spaced = " ".join(ESCAPE.sub("", text).replace(EMOJI_SELECTOR, "").split())
    return "".join(char for char in spaced if unicodedata.category(char) not in ("Cc", "Cf", "Cs"))


def _char_width(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_char_width, text))


def _pieces(word: str, room: int) -> Iterator[str]:
    """A word too long for its column is broken at a joint, if it has one."""
    joints = {found.start() for found in JOINT.finditer(word)}
    start = used = 0
    for at, size in enumerate(map(_char_width, word)):
        while used + size > room:
            end = max(joints.intersection(range(start + 1, at + 1)), default=at)
            yield word[start:end]
            start, used = end, width(word[end:at])
        used += size
    yield word[start:]


def _wrap(text: str, room: int) -> list[str]:
    """textwrap counts characters, which lets East Asian text run to twice the width."""
    if width(text) <= room:
        return [text]
    lines: list[str] = []
    for piece in (piece for word in text.split() for piece in _pieces(word, room)):
        if lines and width(lines[-1]) + 1 + width(piece) <= room:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines


def paragraph(text: str, hang: int = 0) -> list[str]:
    first, *rest = _wrap(printable(text), WIDTH - hang) or [""]
    return [first, *(" " * hang + line for line in rest)]


def _fitted(widths: list[int]) -> list[int]:
    """The widest column gives way until the table fits."""
    widths = [min(size, WIDTH) for size in widths]
    while sum(widths) + GUTTER * (len(widths) - 1) > WIDTH and max(widths) > NARROWEST:
        widths[widths.index(max(widths))] -= 1
    return widths


def _padded(cell: str, room: int, side: str) -> str:
    padding = " " * (room - width(cell))
    return cell + padding if side == "<" else padding + cell


def table(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """`sides` has `<` or `>` for each column. Long cells wrap, and a column with only a heading is left out."""
    cleaned = [[printable(cell) for cell in column] for column in zip(*rows, strict=True)]
    kept = [(column, side) for column, side in zip(cleaned, sides, strict=True) if any(column[1:])]
    widths = _fitted([max(map(width, column)) for column, _ in kept])
    lines = []
    for row in zip(*(column for column, _ in kept), strict=True):
        for parts in zip_longest(*map(_wrap, row, widths), fillvalue=""):
            cells = map(_padded, parts, widths, (side for _, side in kept))
            lines.append((" " * GUTTER).join(cells).rstrip())
    return lines


def document(*blocks: list[str]) -> str:
    """Unseen marks keep a right-to-left name from drawing the figures beside it into its own order."""
    text = "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
    return RIGHT_TO_LEFT_WORDS.sub(rf"{LEFT_TO_RIGHT_MARK}\g<0>{LEFT_TO_RIGHT_MARK}", text)
