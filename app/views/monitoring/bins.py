"""A column's bins against training's, as people read them."""

import re
from itertools import pairwise

from app.monitoring.counts import UNSEEN
from app.monitoring.schemas import BinComparison, DriftBin, FeatureStability, Monitoring, Stability
from app.tables.levels import MISSING, band_names
from app.views import axes, figures

MOST_INPUTS = 40
MOST_BINS = 16
FEWEST_EDGE_DIGITS = 3
LONGEST_EXACT_EDGE = 7  # Characters. Longer edges are rounded.
LOWER_EDGE = re.compile(r"(?:\[|>=)(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)")
UNREAD = (MISSING, UNSEEN)
POOLED = " other levels, together"


def judged(stability: Stability) -> BinComparison:
    """The rows that an alarm is about, or else all of them."""
    return stability.change or stability


def listed_inputs(monitoring: Monitoring) -> list[FeatureStability]:
    """Those that drifted come first, so that no limit hides them behind the others."""
    return sorted(monitoring.drift.features, key=lambda feature: not feature.drifted)[:MOST_INPUTS]


def _rounded(edges: list[float]) -> list[str]:
    """To as few digits as tell them apart."""
    exact = [figures.in_full(edge) for edge in edges]
    if max(map(len, exact)) <= LONGEST_EXACT_EDGE:
        return exact
    for digits in range(FEWEST_EDGE_DIGITS, figures.FLOAT_DIGITS):
        rounded = [figures.in_full(float(f"{edge:.{digits}g}")) for edge in edges]
        if len(set(rounded)) == len(edges):
            return rounded
    return exact


def _edges(own: list[DriftBin]) -> list[str]:
    """Where one band ends and the next starts. Levels have no edges."""
    cuts = [float(edge[1]) for part in own if (edge := LOWER_EDGE.match(part.bin))]
    return _rounded(cuts) if cuts and band_names(cuts) == [part.bin for part in own] else []


def _rise(part: DriftBin) -> float:
    return (part.current or 0) - (part.reference or 0)


def _pooled(name: str, parts: list[DriftBin]) -> DriftBin:
    reference = None if parts[0].reference is None else sum(part.reference or 0 for part in parts)
    current = None if parts[0].current is None else sum(part.current or 0 for part in parts)
    return DriftBin(bin=name, reference=reference, current=current)


def shown(comparison: BinComparison) -> list[DriftBin]:
    """Every band, or the levels that moved most; then blanks and unknown values, if there ever were any."""
    own = [part for part in comparison.bins if part.bin not in UNREAD]
    if edges := _edges(own):
        names = [f"under {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"{edges[-1]} or over"]
        own = [part.model_copy(update={"bin": name}) for part, name in zip(own, names, strict=True)]
    elif len(own) > MOST_BINS:
        own.sort(key=lambda part: -abs(_rise(part)))
        kept, others = own[: MOST_BINS - 1], own[MOST_BINS - 1 :]
        own = [*kept, _pooled(f"{len(others):,}{POOLED}", others)]
    return own + [part for part in comparison.bins if part.bin in UNREAD and (part.reference or part.current)]


def is_drawn(part: DriftBin) -> bool:
    """The bar of the pooled levels would dwarf all others."""
    return not part.bin.endswith(POOLED)


def share_axis(parts: list[DriftBin]) -> axes.Axis:
    drawn = filter(is_drawn, parts)
    return axes.shares("Share of rows", (share for part in drawn for share in (part.reference, part.current)))
