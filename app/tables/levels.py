"""Reading a column as levels."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from app.numerics.arrays import Floats, Ints, sum_by
from app.tables import cells
from app.tables.columns import Column
from app.tables.faults import Faults

MISSING, OTHER = "(missing)", "(other)"
_WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)\.0+")


@dataclass(frozen=True)
class Levels:
    """A column read as levels."""

    keys: list[str]
    names: list[str]  # The commonest spelling of each.
    codes: Ints  # Each row's position in `keys`; -1 where it is missing.
    merged: list[list[str]]  # Spellings that differ by more than spaces, yet are one level.


def all_numbers(keys: Iterable[str]) -> bool:
    """Whether the levels are numbers, among which NA means a missing value. Among words it is a level."""
    others = [key for key in keys if key not in cells.MISSING_SPELLINGS and key not in (MISSING, OTHER)]
    return bool(others) and all(key.isdigit() or cells.as_number_key(key) for key in others)


def band_names(cuts: Sequence[float]) -> list[str]:
    """Of the bands that rising cuts make. A band holds its lower end."""
    edges = [cells.number_text(cut) for cut in cuts]
    if not edges:
        return ["(any number)"]
    return [f"<{edges[0]}", *(f"[{low}, {high})" for low, high in pairwise(edges)), f">={edges[-1]}"]


def in_order(keys: Collection[str]) -> list[str]:
    """Case-folded order, or by size if all are numbers; (missing) and (other) last."""
    own = [key for key in keys if key not in (MISSING, OTHER)]
    by_size = all(map(cells.as_number_key, own))
    return sorted(own, key=float if by_size else str) + [key for key in (MISSING, OTHER) if key in keys]


def _shown(cell: cells.Cell, key: str, *, among_numbers: bool) -> str:
    """A number is shown in its one spelling, so 2.0 is `2`. But `1,2` stays as typed, since it may be a list."""
    if not isinstance(cell, str):
        return key
    may_be_list = "," in cell and "." in key
    return key if among_numbers and cells.as_number_key(key) and not may_be_list else cells.tidy(cell)


def _commonest_first(spellings: Counter[str]) -> list[str]:
    return sorted(spellings, key=lambda spelling: (-spellings[spelling], spelling))


def read_levels(column: Column, faults: Faults, missing: Collection[str] = (), counts: Floats | None = None) -> Levels:
    distinct, codes = column.distinct
    values = distinct.cells()
    faults.odd_cells(column.name, values, codes, required=False)
    found = [None if (key := cells.key(cell)) in missing else key for cell in values]
    numeric = all_numbers(key for key in found if key is not None)
    spellings: dict[str, Counter[str]] = {}
    for cell, key, count in zip(values, found, sum_by(codes, counts, len(values)).tolist(), strict=True):
        if key is not None and not (numeric and key in cells.MISSING_SPELLINGS):
            spellings.setdefault(key, Counter())[_shown(cell, key, among_numbers=numeric)] += int(count)
    keys = in_order(spellings)
    position = {key: at for at, key in enumerate(keys)}
    ranked = [_commonest_first(spellings[key]) for key in keys]
    return Levels(
        keys=keys,
        names=[names[0] for names in ranked],
        codes=np.array([position.get(key or "", -1) for key in found], np.intp)[codes],
        merged=[names for names in ranked if len(names) > 1],
    )


def label_text(cell: cells.Cell) -> str:
    """A cell as a cluster's id. `7.0` is `7`, since a column of whole numbers is saved so once it has a blank."""
    text = (cells.as_text(cell) or "").strip()
    whole = _WHOLE_WITH_DECIMALS.fullmatch(text) if "." in text else None
    return whole[1] if whole else text


def _label_texts(column: Column) -> list[str]:
    """Of its distinct cells."""
    distinct, _ = column.distinct
    return list(map(label_text, distinct.cells()))


def _in_order_of_codes(texts: list[str]) -> list[str]:
    return sorted(set(texts) - {""})


def label_names(column: Column) -> list[str]:
    """The text of each code that `read_labels` gives."""
    return _in_order_of_codes(_label_texts(column))


def read_labels(column: Column, faults: Faults) -> Ints:
    """A code for each row's text, as a cluster's: `1` and `01` differ. A blank is a fault."""
    distinct, codes = column.distinct
    faults.odd_cells(column.name, distinct.cells(), codes, required=True)
    texts = _label_texts(column)
    position = {text: at for at, text in enumerate(_in_order_of_codes(texts))}
    labels = np.array([position.get(text, -1) for text in texts], np.intp)[codes]
    faults.add(column.name, "missing_value", labels < 0, "Every row needs a value in this column.")
    return labels
