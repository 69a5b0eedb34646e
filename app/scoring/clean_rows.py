"""The fast decoder, for JSON rows that need no cell rule: plain numbers and known levels, under the same names.

It never reports a fault. On anything unexpected it declines, and the table decoder gives the answer.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, starmap
from operator import attrgetter, itemgetter
from struct import Struct
from types import GenericAlias
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple

from app.model.artifact import Feature
from app.model.inputs import DecodedRows, InputRules, find_each
from app.tables import cells

_SCALAR = str | int | float | bool | None


class RowShape(NamedTuple):
    """How a caller writes rows."""

    names: tuple[str, ...]
    are_arrays: bool
    id_column: str | None


def _number_type(feature: Feature) -> Any:
    kind = float | bool if feature.binary else float
    return kind | None if feature.nullable else kind


def _as_text(value: Any) -> str | None:
    return None if isinstance(value, list | dict) else cells.as_text(value)


def _picker(places: list[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    """Takes the cells at these places, as a tuple. A slice is the quickest way, and serves for none or one too."""
    first = places[0] if places else 0
    are_adjacent = places == list(range(first, first + len(places)))
    return itemgetter(slice(first, first + len(places))) if are_adjacent else itemgetter(*places)


def _column(parsed: Sequence[msgspec.Struct], at: int) -> Iterator[Any]:
    return map(attrgetter(f"f{at}"), parsed)


class CleanRowDecoder:
    """Decodes rows of exactly one shape."""

    @classmethod
    def of(cls, rules: InputRules, shape: RowShape) -> "CleanRowDecoder | None":
        """None if a name is absent or repeated, or if the id is a numeric feature, whose digits a float would lose."""
        position = {cells.normalised(name): at for at, name in enumerate(shape.names)}
        wanted = [*rules.features, shape.id_column] if shape.id_column else list(rules.features)
        if len(position) < len(shape.names) or any(cells.normalised(name) not in position for name in wanted):
            return None
        places = {name: position[cells.normalised(name)] for name in wanted}
        if rules.find_cluster and (cluster := cells.normalised(rules.find_cluster.column)) in position:
            places[rules.find_cluster.column] = position[cluster]
        numeric = [places[name] for name in rules.features if name not in rules.finders]
        return None if shape.id_column and places[shape.id_column] in numeric else cls(rules, shape, places)

    def __init__(self, rules: InputRules, shape: RowShape, places: dict[str, int]) -> None:
        numeric = sorted((f for f in rules.features.values() if not f.levels), key=lambda f: places[f.column])
        self.width = len(shape.names)
        self._places = {cells.normalised(name): at for at, name in enumerate(shape.names)}
        self._text_places: dict[tuple[str, ...], list[tuple[str, int]]] = {}
        self._id = places[shape.id_column] if shape.id_column else None
        self._levels = [(name, places[name], find) for name, find in rules.finders.items()]
        self._cluster = None
        if rules.find_cluster and rules.find_cluster.column in places:
            self._cluster = places[rules.find_cluster.column], rules.find_cluster
        self._numeric = [feature.column for feature in numeric]
        self._empty_row: dict[str, Any] = dict.fromkeys(rules.features)
        self._not_always_floats = [feature.column for feature in numeric if feature.nullable or feature.binary]
        self._has_nulls = any(feature.nullable for feature in numeric)
        self._pick_numbers = _picker([places[name] for name in self._numeric])
        self._pack = Struct(f"{len(numeric)}d").pack

        types = dict.fromkeys(range(self.width), Any) | dict.fromkeys(places.values(), _SCALAR)
        types |= {places[feature.column]: _number_type(feature) for feature in numeric}
        fields = [f"f{at}" for at in range(self.width)]
        row = msgspec.defstruct(
            "Row",
            list(zip(fields, types.values(), strict=True)),
            rename=None if shape.are_arrays else dict(zip(fields, shape.names, strict=True)),
            array_like=shape.are_arrays,
            forbid_unknown_fields=True,
            gc=False,
        )
        self.parse: Callable[[bytes], list[msgspec.Struct]] = msgspec.json.Decoder(GenericAlias(list, row)).decode

    def one(self, parsed: msgspec.Struct) -> DecodedRows | None:
        """As plain numbers, in the order of the model's features."""
        row = astuple(parsed)
        values = self._empty_row.copy()
        values.update(zip(self._numeric, self._pick_numbers(row)))  # noqa: B905
        for name in self._not_always_floats:
            values[name] = math.nan if values[name] is None else float(values[name])
        for name, at, find in self._levels:
            values[name] = find(row[at])
            if values[name] < 0:
                return None
        ids = None if self._id is None else [cells.as_text(row[self._id])]
        if self._cluster is None:
            return DecodedRows(1, values, has_arrays=False, ids=ids)
        at, find_cluster = self._cluster
        return DecodedRows(1, values, has_arrays=False, ids=ids, clusters=find_cluster(row[at]))

    def many(self, parsed: Sequence[msgspec.Struct]) -> DecodedRows | None:
        """As arrays."""
        picked = map(self._pick_numbers, map(astuple, parsed))
        if self._has_nulls:
            numbers = np.array(list(chain.from_iterable(picked)), np.float64)
        else:
            numbers = np.frombuffer(b"".join(starmap(self._pack, picked)))
        columns = np.ascontiguousarray(numbers.reshape(len(parsed), len(self._numeric)).T)
        values = dict(zip(self._numeric, columns, strict=True))
        for name, at, find in self._levels:
            values[name] = find_each(_column(parsed, at), find)
            if values[name].min() < 0:
                return None
        ids = None if self._id is None else list(map(cells.as_text, _column(parsed, self._id)))
        clusters = None
        if self._cluster is not None:
            at, find_cluster = self._cluster
            clusters = find_each(_column(parsed, at), find_cluster)
        return DecodedRows(len(parsed), values, ids=ids, clusters=clusters)

    def texts(self, parsed: Sequence[msgspec.Struct], names: tuple[str, ...]) -> dict[str, list[str | None]]:
        """The cells of those of these columns that the rows have."""
        if names not in self._text_places:
            found = ((name, self._places.get(cells.normalised(name))) for name in names)
            self._text_places[names] = [(name, at) for name, at in found if at is not None]
        return {name: list(map(_as_text, _column(parsed, at))) for name, at in self._text_places[names]}
