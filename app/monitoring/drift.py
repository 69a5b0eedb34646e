"""Whether the score and each input have drifted from training, in the whole window or lately, and since when."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.model.artifact import Artifact, Feature
from app.model.reference import ReferenceBins
from app.monitoring.counts import Binning
from app.monitoring.history import History
from app.monitoring.looks import alpha_for
from app.monitoring.schemas import Change, Drift, DriftBin, FeatureStability, Stability
from app.monitoring.stability import EMPTY_BIN_ROWS, Samples
from app.monitoring.traffic import Traffic
from app.numerics.arrays import Bools, Floats, finite

LEAST_PSI = 0.1
ROWS_WITHOUT_REFERENCE = 1000  # That a version without bins is taken to have been trained on.
ENDED_EVIDENCE = 7.0  # The log of the likelihood ratio by which later days must side with training.
# A feed looks broken when its share of blank or unseen cells rises by this much, and to these times the odds.
BROKEN_RISE, BROKEN_ODDS = 0.02, 2
BLANK_BIN, UNSEEN_BIN = -2, -1  # Of a feature's bins.


@dataclass(frozen=True)
class Watched:
    """The score or one input, with what its bins are held against."""

    at: int | None  # Its place among the features; None for the score.
    binning: Binning
    frozen: ReferenceBins | None
    training_rows: float
    design_effect: float  # Of the current rows.
    training_mean: float | None  # Of its contribution to the log-odds.

    @property
    def feature(self) -> Feature | None:
        return None if self.at is None else self.binning.features[self.at]

    @property
    def names(self) -> list[str]:
        return self.binning.score_names if self.at is None else self.binning.names[self.at]

    def bins(self, history: History) -> Floats:
        return history.score_bins if self.at is None else history.feature_bins[:, self.binning.spans[self.at]]

    def contributions(self, history: History) -> Floats:
        sums = history.contribution_sums
        return np.asarray(sums.sum(axis=1)) if self.at is None else sums[:, self.at]

    def samples(self, bins: Floats) -> Samples:
        if self.frozen is not None:
            reference = np.array(self.frozen.shares) * self.training_rows
            return Samples(reference, bins, self.frozen.clustering_effect, self.design_effect)
        # All that is known of training is that it had no unseen level, and no blank unless it imputed some.
        is_new = np.zeros(bins.shape[1], np.bool_)
        if self.feature is not None:
            is_new[[BLANK_BIN, UNSEEN_BIN]] = not self.feature.nullable, True
        current = np.column_stack([bins[:, ~is_new].sum(axis=1), bins[:, is_new].sum(axis=1)])
        return Samples(np.array([self.training_rows, 0.0]), current, 1.0, self.design_effect)


def watched_columns(artifact: Artifact, binning: Binning, traffic: Traffic) -> list[Watched]:
    """The score, and then the features."""
    reference, places = artifact.reference, [None, *range(len(artifact.features))]
    if reference is None:
        frozen: list[ReferenceBins | None] = [None] * len(places)
        # Contributions are measured from their training means, which a published equation lacks.
        has_means = any(coefficient.mean for coefficient in artifact.coefficients)
        means: list[float | None] = [0.0 if has_means else None] * len(places)
    else:
        frozen = [reference.score, *reference.features]
        means = [sum(bins.mean for bins in reference.features), *(bins.mean for bins in reference.features)]
    # Unless their clusters are given, the rows are taken to be clustered as those of training were.
    effects = traffic.clustering_effects or [1.0 if bins is None else bins.clustering_effect for bins in frozen]
    rows = ROWS_WITHOUT_REFERENCE if reference is None else reference.rows
    return [
        Watched(at, binning, bins, rows, effect * traffic.weighting_effect, mean)
        for at, bins, effect, mean in zip(places, frozen, effects, means, strict=True)
    ]


def have_drifted(samples: Samples, alpha: float) -> Bools:
    is_large = samples.psi >= LEAST_PSI
    return is_large & samples.are_significant(alpha) if is_large.any() else is_large


def _figures(column: Watched, history: History, days: slice) -> dict[str, Any]:
    """The fields of `BinComparison`, for a stretch of days."""
    bins, scored = column.bins(history)[days].sum(axis=0), history.scored[days].sum()
    total, unknown = bins.sum(), [None] * len(bins)
    before = unknown if column.frozen is None else column.frozen.shares
    now = (bins / total).tolist() if total else unknown
    shares = zip(column.names, before, now, strict=True)
    figures: dict[str, Any] = {"bins": [DriftBin(bin=name, reference=old, current=new) for name, old, new in shares]}
    if total and column.frozen is not None:
        samples = column.samples(bins[None])
        figures |= {"psi": finite(samples.psi[0]), "p_value": finite(samples.pearson_p[0])}
    if scored and column.training_mean is not None:
        figures["log_odds_shift"] = finite(column.contributions(history)[days].sum() / scored - column.training_mean)
    return figures


def _likeliest_stretch(daily: Samples, known: slice) -> slice:
    """The days that are most like the known ones and least like training. They reach into the known ones, or beyond."""
    before, now = daily.reference, daily.current[known].sum(axis=0)
    # Both sides are padded by the same share, so that a bin which neither has is no evidence.
    padding = EMPTY_BIN_ROWS / min(before.sum(), now.sum())
    log_ratios = np.log((now / now.sum() + padding) / (before / before.sum() + padding))
    evidence = np.append(0.0, np.cumsum(daily.current @ log_ratios)) / daily.current_design_effect
    gains = evidence - np.minimum.accumulate(evidence)
    stop = known.start + 1 + int(gains[known.start + 1 :].argmax())
    start = int(evidence[:stop].argmin())
    has_ended = evidence[stop] - evidence[-1] > ENDED_EVIDENCE
    return slice(start, stop if has_ended else len(daily.current))


def unread_rises(feature: Feature, bins: list[DriftBin]) -> list[DriftBin]:
    """Its `(missing)` and `(unseen)`, where they have risen. Without bins, training's share of blanks is unknown."""
    blank, unseen = bins[BLANK_BIN], bins[UNSEEN_BIN]
    judged = [unseen] if blank.reference is None and feature.nullable else [blank, unseen]

    def has_risen(now: float, before: float) -> bool:
        return now - before >= BROKEN_RISE and now * (1 - before) >= BROKEN_ODDS * before * (1 - now)

    return [part for part in judged if has_risen(part.current or 0.0, part.reference or 0.0)]


def _change(column: Watched, history: History, first_day: int, alpha: float) -> Change:
    """`first_day` starts the shortest of the latest stretches that drifted."""
    bins = column.bins(history)
    days = slice(first_day, len(history))
    for _ in range(2):  # The first round's shares may be diluted by quiet days.
        likeliest = _likeliest_stretch(column.samples(bins), days)
        if have_drifted(column.samples(bins[likeliest].sum(axis=0, keepdims=True)), alpha)[0]:
            days = likeliest
    until = history.date(days.stop - 1) if days.stop < len(history) else None
    if until is not None and column.samples(bins[days.stop :].sum(axis=0, keepdims=True)).psi[0] >= LEAST_PSI:
        days, until = slice(days.start, len(history)), None  # It has eased or changed, but is not over.

    def drifted_before(day: int) -> bool:
        return bool(day and have_drifted(column.samples(bins[:day].sum(axis=0, keepdims=True)), alpha)[0])

    if drifted_before(days.start):
        milder = _likeliest_stretch(column.samples(bins[: days.start]), slice(0, days.start))
        if milder.stop == days.start:  # It grew out of a milder drift.
            days = slice(milder.start, days.stop)
    figures = _figures(column, history, days)
    return Change(
        since=history.date(days.start),
        until=until,
        n=round(bins[days].sum()),
        broken_feed=column.feature is not None and bool(unread_rises(column.feature, figures["bins"])),
        drifted_before=drifted_before(days.start),
        **figures,
    )


def _stability(column: Watched, history: History, columns: int) -> dict[str, Any]:
    """It judges the last 1, 2, 4… days that have rows, and all of them."""
    lengths = np.array([*(2**power for power in range((len(history) - 1).bit_length())), len(history)])
    latest = np.cumsum(column.bins(history)[::-1], axis=0)[lengths - 1]
    alpha = alpha_for(columns * len(lengths))
    drifted = have_drifted(column.samples(latest), alpha)
    figures = _figures(column, history, slice(None))
    if not drifted.any():
        return figures
    first_day = len(history) - int(lengths[drifted][0])
    return figures | {"drifted": True, "change": _change(column, history, first_day, alpha)}


def judge_drift(columns: list[Watched], history: History) -> Drift:
    score, *inputs = (_stability(column, history, len(columns)) for column in columns)
    pairs = zip(columns[0].binning.features, inputs, strict=True)
    features = [FeatureStability(column=feature.column, **figures) for feature, figures in pairs]
    features.sort(key=lambda feature: -abs(feature.log_odds_shift or 0.0))
    return Drift(score=Stability(**score), features=features)
