"""Findings on group columns that are features, and on features that stand in for a group."""

from collections.abc import Collection, Sequence

import numpy as np

from app.errors import listing, quote
from app.evaluation.outcomes import Membership
from app.findings import Cause, Finding, Note, by_cause, info, warning
from app.fitting.data import Sample
from app.fitting.spread import binned
from app.model.artifact import Artifact, Feature
from app.numerics.arrays import TINY, Floats, Ints, sample_rows, sum_by
from app.tables.cells import normalised

PROXY_ROWS = 50_000
PROXY_BINS = 10
LEAST_LEVEL_ROWS = 20
LEAST_LEVEL_SHARE = 0.02
CHANCE_GAIN = 0.7  # The log-likelihood that each further bin gains by chance: 0.5 on average, and a margin.
PROXY_SHARE = 0.3  # Of the uncertainty about a level, removed by knowing the feature.
PROXY = Cause(
    "proxy",
    "warning",
    "So the model can treat the groups differently even without their column. Train without the proxy in `features`, "
    "and compare the groups' errors.",
)


def _uncertainty_removed(bins: Ints, codes: Ints, size: int, counts: Floats | None) -> float:
    """The most that the bins tell about any one sizeable level: Theil's U, less the part that chance would give."""
    cells = sum_by(bins * size + codes, counts, (int(bins.max()) + 1) * size).reshape(-1, size)
    cells = cells[cells.any(axis=1)]
    totals, total = cells.sum(axis=1, keepdims=True), cells.sum()
    smaller_side = np.minimum(cells.sum(axis=0), total - cells.sum(axis=0))
    cells = cells[:, smaller_side >= max(LEAST_LEVEL_ROWS, LEAST_LEVEL_SHARE * total)]

    def entropy(hits: Floats, tries: Floats | float) -> Floats:
        return np.asarray(-sum(part * np.log(np.maximum(part / tries, TINY)) for part in (hits, tries - hits)))

    before = entropy(cells.sum(axis=0), total)
    gain = before - entropy(cells, totals).sum(axis=0) - (len(totals) - 1) * CHANCE_GAIN
    return float((gain / before).max(initial=0))


def _groups_that_are_features(groups: Sequence[Membership], features: Collection[str]) -> list[Finding]:
    direct = list(dict.fromkeys(name for group in groups for name in group.sources if normalised(name) in features))
    message = (
        f"{listing(direct)} is both a group and a feature, so people who differ only in it get different scores. "
        "Leave it out of `features` unless that is intended and lawful."
    )
    return [warning("group_is_feature", message, direct)] if direct else []


def _proxies(sample: Sample, features: dict[str, Feature]) -> list[Finding]:
    outcomes, rows = sample.outcomes, sample_rows(len(sample), PROXY_ROWS)
    bins = {key: binned(f, sample.inputs.values[f.column][rows], PROXY_BINS) for key, f in features.items()}
    counts = None if outcomes.counts is None else outcomes.counts[rows]
    notes = []
    for group in outcomes.groups:
        codes, own = group.codes[rows].astype(np.intp), set(map(normalised, group.sources))
        proxies = [
            feature.column
            for key, feature in features.items()
            if key not in own and _uncertainty_removed(bins[key], codes, len(group.levels), counts) > PROXY_SHARE
        ]
        if proxies:
            fact = f"{listing(proxies)} largely reveals {quote(group.column)}."
            notes.append(Note(PROXY, [*proxies, *group.sources], fact))
    findings = by_cause(notes)
    if len(outcomes) > PROXY_ROWS:
        message = f"The check for proxies of a group used a seeded sample of {PROXY_ROWS:,} rows."
        findings.append(info("sampled", message, (column for group in outcomes.groups for column in group.sources)))
    return findings


def group_features(sample: Sample, artifact: Artifact) -> list[Finding]:
    groups, features = sample.outcomes.groups, {normalised(feature.column): feature for feature in artifact.features}
    return _groups_that_are_features(groups, features) + _proxies(sample, features) if groups else []
