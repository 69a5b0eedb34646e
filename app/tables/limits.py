"""The stated limits of size, checked before the memory is spent."""

from dataclasses import dataclass

from app.errors import TooLarge

MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
BYTES_PER_CELL = 32  # As read, as a number, and in the design.
COPIES_OF_TEXT = 4  # Of text beyond that: as read, as distinct cells, as Python strings, and in the answer.
BYTES_PER_ROW = 120  # Outcomes, folds, scores and the solver's vectors.
BYTES_PER_PROBABILITY = 50  # Of one of several outcomes in one row, with the arrays that it is computed from.
MIB = 2**20
SHOWN_IN_MIB_FROM = 10 * MIB


def _size(count: float) -> str:
    return f"{count / MIB:,.0f} MiB" if count >= SHOWN_IN_MIB_FROM else f"{count:,.0f} bytes"


@dataclass(frozen=True)
class Limits:
    """The most bytes that a body may have, and that a worker may use."""

    body_bytes: int
    memory_bytes: int
    odd_cells: int | None = None  # The most numbers that may need a cell rule, where work has to be quick.

    def check_body(self, size: int, what: str = "The body") -> None:
        if size > self.body_bytes:
            raise TooLarge(f"{what} is over the limit of {_size(self.body_bytes)} (ODDSMITH_MAX_BODY_BYTES).")

    def check_memory(self, estimate: float) -> None:
        if estimate > self.memory_bytes:
            raise TooLarge(
                f"This work needs about {_size(estimate)} of memory, and a worker may use {_size(self.memory_bytes)} "
                "(ODDSMITH_WORKER_MEMORY_BYTES). Send fewer rows or columns."
            )

    def check_probabilities(self, rows: int, outcomes: int) -> None:
        """With several outcomes, a narrow table's scores may take many times the memory of its cells."""
        self.check_memory(BYTES_PER_PROBABILITY * rows * outcomes)

    def check_table(self, rows: int, columns: int, held_bytes: int = 0, text_bytes: int = 0) -> None:
        if rows > MAX_ROWS:
            raise TooLarge(f"The table has {rows:,} rows; the limit is {MAX_ROWS:,}.")
        if columns > MAX_COLUMNS:
            raise TooLarge(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
        long_text = max(0, text_bytes - rows * columns * BYTES_PER_CELL)
        self.check_memory(held_bytes + COPIES_OF_TEXT * long_text + rows * (BYTES_PER_ROW + columns * BYTES_PER_CELL))
