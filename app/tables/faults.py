"""Faults in cells, gathered over a whole table so that one answer can list them."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import Struct

from app.errors import CellCode, CellError, InvalidRows, quote
from app.findings import plural
from app.numerics.arrays import Bools, Ints
from app.tables.cells import Cell, Odd, normalised
from app.tables.columns import Column

MOST_LISTED = 100


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong with a column, and the rows in which it is."""

    column: str
    code: CellCode
    rows: Ints
    message: str
    quoted: Column | None  # If given, each message opens with the row's cell of this column.

    def errors(self, most: int | None = None) -> list[CellError]:
        rows = self.rows[:most]
        if self.quoted is None:
            messages = [self.message] * len(rows)
        else:
            cells = self.quoted.take(rows).cells()
            messages = [f"{quote(cell.value if isinstance(cell, Odd) else cell)} {self.message}" for cell in cells]
        return [
            CellError(row=row, column=self.column, code=self.code, message=message)
            for row, message in zip(rows.tolist(), messages, strict=True)
        ]


class Faults(Struct):
    """The faults found so far in a table."""

    found: list[Fault] = []

    def add(self, column: str, code: CellCode, where: Bools, message: str, quoted: Column | None = None) -> None:
        """Record a fault at the marked rows. A cell keeps the first fault found in it."""
        if not where.any():
            return
        fresh = where & ~self.rows(len(where), column)
        if fresh.any():
            self.found.append(Fault(column, code, np.flatnonzero(fresh), message, quoted))

    def rename(self, old: str, new: str) -> None:
        """Name a column as the model spells it, not as the table does."""
        self.found = [replace(fault, column=new) if fault.column == old else fault for fault in self.found]

    def order_by_column(self, columns: list[str]) -> None:
        """So that a row's errors are listed in this order, after those of any other column."""
        position = {column: at for at, column in enumerate(columns)}
        self.found.sort(key=lambda fault: position.get(fault.column, -1))

    def only(self, rows: Bools) -> "Faults":
        """The faults in the marked rows."""
        narrowed = (replace(fault, rows=fault.rows[rows[fault.rows]]) for fault in self.found)
        return Faults([fault for fault in narrowed if len(fault.rows)])

    def rows(self, height: int, column: str | None = None) -> Bools:
        """The rows with a fault: in this column, or in any."""
        bad = np.zeros(height, np.bool_)
        for fault in self.found:
            if column is None or normalised(column) == normalised(fault.column):
                bad[fault.rows] = True
        return bad

    def errors(self, most: int | None = None) -> list[CellError]:
        return sorted((error for fault in self.found for error in fault.errors(most)), key=lambda e: e.row)[:most]

    def raise_any(self) -> None:
        if self.found:
            errors = self.errors(MOST_LISTED)
            count = plural(sum(len(fault.rows) for fault in self.found), "cell")
            where = f"row {errors[0].row} of {quote(errors[0].column)}"
            raise InvalidRows(f"{count} cannot be used. The first is in {where}: {errors[0].message}", errors)

    def odd_cells(self, name: str, cells: list[Cell], codes: Ints, *, required: bool) -> None:
        """Record lists and objects, and if the column is required, the rows that lack it."""
        if Odd.NESTED in cells:
            self.add(name, "out_of_domain", codes == cells.index(Odd.NESTED), "A cell cannot hold a list or an object.")
        if required and Odd.ABSENT in cells:
            self.add(name, "missing_column", codes == cells.index(Odd.ABSENT), f"The row has no {quote(name)}.")
