"""Paragraphs and tables, as HTML for a notebook and as text for a terminal. Users' text stays text in both."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

MOST_ROWS = 60
# Jupyter would otherwise typeset what lies between two dollar signs, as in the levels "$10 to $20".
NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True)
class Grid:
    """A table whose first `labels` columns hold words, and the rest figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    @property
    def rest(self) -> str:
        hidden = len(self.rows) - MOST_ROWS
        return f"… and {hidden:,} more" if hidden > 0 else ""


Block = str | Grid


def _html_row(cells: Sequence[str], tag: str, labels: int) -> str:
    sides = ("left" if at < labels else "right" for at in range(len(cells)))
    pairs = zip(sides, cells, strict=True)
    return (
        "<tr>" + "".join(f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>' for side, cell in pairs) + "</tr>"
    )


def _html_block(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    body = "".join(_html_row(row, "td", block.labels) for row in block.rows[:MOST_ROWS])
    table = f"<table><thead>{_html_row(block.header, 'th', block.labels)}</thead><tbody>{body}</tbody></table>"
    return f"{table}<p>{block.rest}</p>" if block.rest else table


def _filled(blocks: Sequence[Block]) -> list[Block]:
    return [block for block in blocks if (block if isinstance(block, str) else block.rows)]


def as_html(blocks: Sequence[Block]) -> str:
    return f'<div class="{NO_MATHEMATICS}">{"".join(map(_html_block, _filled(blocks)))}</div>'


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def _text_block(block: Block) -> str:
    if isinstance(block, str):
        return printable(block)
    rows = [list(map(printable, row)) for row in [block.header, *block.rows[:MOST_ROWS]]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(widths[at]) if at < block.labels else cell.rjust(widths[at]) for at, cell in enumerate(row)
        )
        for row in rows
    ]
    return "\n".join(line.rstrip() for line in [*lines, block.rest] if line)


def as_text(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_text_block, _filled(blocks)))
