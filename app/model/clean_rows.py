"""A short cut from JSON to inputs, for rows that need no cell rule.

It never reports a fault. On anything unexpected it declines, and the table reader gives the answer.
"""

from collections.abc import Sequence
from itertools import chain, starmap
from operator import itemgetter
from struct import Struct
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from app.model.inputs import InputReader
from app.model.terms import Inputs, outside_domain
from app.tables import cells

_SCALAR = str | int | float | bool | None


class CleanRows:
    """Decodes rows that have exactly these names: as objects, or as arrays in this order."""

    def __init__(self, reader: InputReader, names: Sequence[str], id_column: str | None, *, arrays: bool) -> None:
        """Raises KeyError if a name is absent or repeated, or if the id is a numeric feature."""
        position = {cells.fold(name): at for at, name in enumerate(names)}
        if len(position) < len(names):
            raise KeyError
        self._reader, self.width = reader, len(names)
        self._id = None if id_column is None else position[cells.fold(id_column)]
        types: list[Any] = [Any] * len(names)
        if self._id is not None:
            types[self._id] = _SCALAR
        places = {feature.column: position[cells.fold(feature.column)] for feature in reader.features}
        numeric = sorted((f for f in reader.features if f.type == "numeric"), key=lambda f: places[f.column])
        if any(places[feature.column] == self._id for feature in numeric):
            raise KeyError  # As a float, the id would lose digits.
        for feature in numeric:
            kind = float | bool if feature.binary else float
            types[places[feature.column]] = kind | None if feature.nullable else kind
        self._levels = [(name, places[name], find) for name, find in reader.finders.items()]
        for _, at, _ in self._levels:
            types[at] = _SCALAR

        self._numeric = [feature.column for feature in numeric]
        self._medians = [(f.column, f.median) for f in numeric if f.nullable]
        codes = {name: [float(k) for k in reader.missing[name] if cells.as_number_key(k)] for name in self._numeric}
        self._codes = [(name, own) for name, own in codes.items() if own]
        at_numbers = [places[name] for name in self._numeric]
        run = at_numbers and at_numbers[-1] - at_numbers[0] == len(at_numbers) - 1
        self._all_numeric = len(numeric) == len(names)
        self._pick = itemgetter(*at_numbers) if at_numbers and not run else itemgetter(_span(at_numbers))
        self._pack = Struct(f"{len(numeric)}d").pack
        fields = [f"f{at}" for at in range(len(names))]
        row = msgspec.defstruct(
            "Row",
            list(zip(fields, types, strict=True)),
            rename=None if arrays else dict(zip(fields, names, strict=True)),
            array_like=arrays,
            forbid_unknown_fields=True,
            gc=False,
        )
        self.decode = msgspec.json.Decoder(GenericAlias(list, row)).decode

    def one(self, decoded: msgspec.Struct) -> tuple[Inputs, str | None] | None:
        """A single row as floats, and its id."""
        row = astuple(decoded)
        numbers = self._pick(row)
        values, absent = dict(zip(self._numeric, numbers)), {}  # noqa: B905
        if self._codes and any(values[name] in codes for name, codes in self._codes):
            return None
        for name, median in self._medians:
            absent[name] = float(values[name] is None)
            values[name] = median if absent[name] else values[name]
        for name, at, find in self._levels:
            values[name] = find(row[at])
            if values[name] < 0:
                return None
        for name, kind in self._reader.domains:
            values[name] = float(values[name])
            if outside_domain(kind, values[name]):
                return None
        return Inputs(values, absent), None if self._id is None else cells.as_text(row[self._id])

    def many(self, decoded: Sequence[msgspec.Struct]) -> tuple[Inputs, list[str | None] | None] | None:
        """Rows as arrays, and their ids."""
        rows = list(map(astuple, decoded))
        picked = rows if self._all_numeric else map(self._pick, rows)
        if self._medians:
            numbers = np.array(list(chain.from_iterable(picked)), np.float64)
        else:
            numbers = np.frombuffer(b"".join(starmap(self._pack, picked)))
        columns = np.ascontiguousarray(numbers.reshape(len(rows), len(self._numeric)).T)
        values, absent = dict(zip(self._numeric, columns, strict=True)), {}
        if any(np.isin(values[name], codes).any() for name, codes in self._codes):
            return None
        for name, median in self._medians:
            absent[name] = 1.0 * np.isnan(values[name])
            values[name] = np.where(absent[name], median or 0.0, values[name])
        for name, at, find in self._levels:
            given = list(map(itemgetter(at), rows))
            codes = {cell: find(cell) for cell in set(given)}
            if min(codes.values()) < 0:
                return None
            values[name] = np.fromiter(map(codes.__getitem__, given), np.intp, len(rows))
        if any(outside_domain(kind, values[name]).any() for name, kind in self._reader.domains):
            return None
        return Inputs(values, absent), None if self._id is None else [cells.as_text(row[self._id]) for row in rows]


def _span(places: list[int]) -> slice:
    return slice(places[0], places[-1] + 1) if places else slice(0)
