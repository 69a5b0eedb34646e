"""The rules that training froze for a model's inputs: imputing, levels, domains and ranges.

Every decoder hands its values to `InputRules.apply`, which is the only place where these rules run.
"""

import math
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from types import MappingProxyType
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field

from app.errors import listing
from app.model.artifact import Artifact, Feature
from app.model.random_intercept import ClusterFinder
from app.model.terms import DOMAINS, Inputs, outside_domain
from app.model.values import BLANK, UNSEEN, Value
from app.numerics.arrays import Floats, Ints
from app.tables import cells
from app.tables.columns import Column
from app.tables.faults import Faults
from app.tables.levels import MISSING, OTHER, all_numbers
from app.tables.missing import numeric_codes

NO_TEXTS: Mapping[str, list[str | None]] = MappingProxyType({})
NOT_IMPUTED = "The value is missing, and this model has none to put in its place: training imputed none here."


def transforms_of(artifact: Artifact) -> dict[str, list[str]]:
    """By column, its transforms that not every number can enter. A column with none is left out."""
    transforms: dict[str, list[str]] = {}
    for term in artifact.terms:
        for factor in term.factors:
            if factor.kind in DOMAINS and factor.kind not in transforms.setdefault(factor.column, []):
                transforms[factor.column].append(factor.kind)
    return transforms


def check_domain(column: str, kind: str, values: Floats, faults: Faults) -> None:
    bound, allowed = DOMAINS[kind]
    message = f"{kind}() needs a number {'of at least' if allowed else 'above'} {bound:g}."
    faults.add(column, "out_of_domain", outside_domain(kind, values), message)


class LevelFinder:
    """Which of a feature's levels a cell is."""

    def __init__(self, feature: Feature, missing: Collection[str]) -> None:
        positions = {cells.key(level) or "": at for at, level in enumerate(feature.levels)}
        self.other = positions.get(OTHER) if feature.pooled else None
        self.by_key = {cells.key(level) or "": positions[OTHER] for level in feature.pooled} | positions
        self.blank = positions.get(MISSING, BLANK)
        spelt_missing = cells.MISSING_SPELLINGS - set(self.by_key) if all_numbers(self.by_key) else ()
        self.by_key |= dict.fromkeys([*missing, *spelt_missing], self.blank)
        self._exact: dict[cells.Cell, int] = {level: self._by_rule(level) for level in feature.levels}

    def _by_rule(self, cell: cells.Cell) -> int:
        key = cells.key(cell)
        return self.blank if key is None else self.by_key.get(key, UNSEEN)

    def __call__(self, cell: cells.Cell) -> int:
        """The level's position, or BLANK or UNSEEN."""
        found = self._exact.get(cell)
        return self._by_rule(cell) if found is None else found


def find_each(given: Iterable[cells.Cell], find: Callable[[cells.Cell], int]) -> Ints:
    """Each different cell is looked up once."""
    return np.fromiter(map(cache(find), given), np.intp)


class DecodedRows(Struct):
    """Rows as a decoder gives them.

    One row may be held in plain numbers, which are far quicker than arrays of one. Its `values` are then in the order
    of the model's features. If it proves to have a fault, it goes on by the code for arrays.
    """

    height: int
    values: dict[str, Value]  # Numbers, with NaN for a blank; or what a `LevelFinder` gives.
    has_arrays: bool = True
    ids: list[str | None] | None = None
    times: Floats | None = None  # Of past decisions, in seconds since 1970. NaN in a row with a fault.
    faults: Faults = field(default_factory=Faults)
    level_cells: dict[str, Column] = {}  # To quote a level that is unseen.
    texts: Mapping[str, list[str | None]] = NO_TEXTS  # For the log: the cells of those columns that were sent.
    clusters: Value = None  # As in `Inputs`.


class RowWarnings(NamedTuple):
    """One reason to doubt some rows' scores."""

    code: Literal["unknown_level", "extrapolation"]
    column: str
    rows: Ints


class InputRules:
    def __init__(self, artifact: Artifact) -> None:
        self.features = artifact.by_column
        self.missing = {name: artifact.missing_codes.keys_in(name) for name in self.features}
        self.transforms = transforms_of(artifact)
        self.finders = {name: LevelFinder(f, self.missing[name]) for name, f in self.features.items() if f.levels}
        self.find_cluster = None if artifact.random_intercept is None else ClusterFinder(artifact.random_intercept)
        numeric = [feature for feature in artifact.features if not feature.levels]
        self._nullable = [feature.column for feature in numeric if feature.nullable]
        # For each column, the least and the greatest value to which no rule applies.
        self._usual = [(name, 0.0, math.inf) for name in self.finders] + list(map(self._usual_numbers, numeric))

    def _usual_numbers(self, feature: Feature) -> tuple[str, float, float]:
        name, low, high = feature.column, -sys.float_info.max, sys.float_info.max
        if feature.minimum is not None and feature.maximum is not None:
            low, high = feature.minimum, feature.maximum
        for kind in self.transforms.get(name, ()):
            if outside_domain(kind, low):
                low = math.nextafter(DOMAINS[kind].bound, math.inf)
        if any(low <= code <= high for code in numeric_codes(self.missing[name])):
            return name, math.inf, -math.inf
        return name, low, high

    def _unusual_columns(self, rows: DecodedRows) -> list[str]:
        """Those that some rule may apply to. NaN fails every comparison, so a blank is unusual too."""
        values = rows.values
        if rows.has_arrays:
            return [
                name for name, low, high in self._usual if not low <= values[name].min() <= values[name].max() <= high
            ]
        return [name for name, low, high in self._usual if not low <= values[name] <= high]

    def apply(self, rows: DecodedRows) -> tuple[Inputs, list[RowWarnings]]:
        """The inputs, with stand-ins at the cells for which this adds to `rows.faults`. It takes over `rows.values`."""
        none_absent = np.zeros(rows.height) if rows.has_arrays else 0.0
        inputs, warnings = Inputs(rows.values, dict.fromkeys(self._nullable, none_absent), rows.clusters), []
        if unusual := self._unusual_columns(rows):
            warnings = self._apply_to(unusual, rows, inputs)
        if rows.clusters is not None:
            warnings += self._new_clusters(rows.clusters)
        return inputs, warnings

    def _apply_to(self, columns: list[str], rows: DecodedRows, inputs: Inputs) -> list[RowWarnings]:
        """The rules are written for arrays, so a plain number passes through them as an array of one."""
        warnings = []
        for name in columns:
            apply_rules = self._apply_to_levels if name in self.finders else self._apply_to_numbers
            warnings.append(apply_rules(self.features[name], rows, inputs))
            if not rows.has_arrays:
                inputs.values[name] = inputs.values[name].item()
                if name in inputs.absent:
                    inputs.absent[name] = inputs.absent[name].item()
        if rows.faults.found:
            rows.has_arrays = True
        return [warning for warning in warnings if len(warning.rows)]

    def _new_clusters(self, clusters: Value) -> list[RowWarnings]:
        assert self.find_cluster is not None
        if type(clusters) is int and clusters != UNSEEN:
            return []
        new = np.flatnonzero(clusters == UNSEEN)
        return [RowWarnings("unknown_level", self.find_cluster.column, new)] if len(new) else []

    def _apply_to_numbers(self, feature: Feature, rows: DecodedRows, inputs: Inputs) -> RowWarnings:
        name = feature.column
        values = np.atleast_1d(rows.values[name])
        blank = np.isnan(values)
        for code in numeric_codes(self.missing[name]):
            blank |= values == code
        if feature.nullable:
            inputs.absent[name] = 1.0 * blank
        else:
            rows.faults.add(name, "missing_value", blank, NOT_IMPUTED)
        if blank.any():  # In a large batch most columns come here only for their range, and need no copy.
            values = np.where(blank, feature.median or 0.0, values)
        inputs.values[name] = values
        for kind in self.transforms.get(name, ()):
            check_domain(name, kind, values, rows.faults)
        if feature.minimum is None or feature.maximum is None:
            return RowWarnings("extrapolation", name, np.empty(0, np.intp))
        return RowWarnings(
            "extrapolation", name, np.flatnonzero((values < feature.minimum) | (values > feature.maximum))
        )

    def _apply_to_levels(self, feature: Feature, rows: DecodedRows, inputs: Inputs) -> RowWarnings:
        name, other = feature.column, self.finders[feature.column].other
        codes = np.atleast_1d(rows.values[name])
        rows.faults.add(name, "missing_value", codes == BLANK, NOT_IMPUTED)
        if other is None:
            message = f"is none of the levels {listing(feature.levels)}."
            rows.faults.add(name, "unknown_level", codes == UNSEEN, message, rows.level_cells.get(name))
        inputs.values[name] = np.where(codes < 0, other or 0, codes)
        return RowWarnings("unknown_level", name, np.flatnonzero(codes == UNSEEN))
