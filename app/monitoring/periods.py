"""The figures of each day, week or month."""

import numpy as np

from app.evaluation.confusion import count_confusion
from app.evaluation.metrics import Cutoff, ranking_metrics
from app.monitoring.days import date_of_day, days_of, period_starts
from app.monitoring.drift import Watched, have_drifted
from app.monitoring.history import History
from app.monitoring.known import Known
from app.monitoring.looks import alpha_for
from app.monitoring.schemas import Period, PeriodLength
from app.numerics.arrays import finite
from app.numerics.intervals import wilson


def _counted(columns: list[Watched], history: History) -> dict[int, Period]:
    if history.days is None:
        return {}
    samples = [column.samples(column.bins(history)) for column in columns]
    score_drifted, *drifted = (have_drifted(own, alpha_for(len(columns))) for own in samples)
    names, by_period = [feature.column for feature in columns[0].binning.features], np.transpose(drifted)
    periods = {}
    for row, day in enumerate(history.days.tolist()):
        scored = history.scored[row]
        periods[day] = Period(
            start=date_of_day(day),
            n=round(history.seen[row]),
            mean_probability=history.probability_sum[row] / scored if scored else None,
            selection_rate=finite(np.minimum(history.flagged[row] / scored, 1.0)) if scored else None,
            score_psi=samples[0].psi[row] if scored and columns[0].frozen else None,
            drifted=[names[at] for at in np.flatnonzero(by_period[row]).tolist()],
            score_drifted=bool(score_drifted[row]),
        )
    return periods


def describe_periods(
    columns: list[Watched], history: History, known: Known | None, period: PeriodLength, cutoff: Cutoff
) -> list[Period]:
    periods = _counted(columns, history.by_period(period))
    if known is not None and known.times is not None:
        days = days_of(known.times)
        first_rows = np.flatnonzero(np.diff(days, prepend=days[0] - 1))
        starts, codes = np.unique_inverse(period_starts(days[first_rows], period))
        for code, part in known.by_score.split(np.repeat(codes, np.diff(first_rows, append=len(days)))[known.order]):
            day = int(starts[code])
            uncounted = Period(start=date_of_day(day), n=0, mean_probability=None, selection_rate=None, score_psi=None)
            figures = periods.setdefault(day, uncounted)
            figures.known, figures.expected_rate = part.n, float(np.average(part.score, weights=part.mass))
            figures.observed_rate = wilson(count_confusion(part, cutoff.threshold).rate("prevalence"), cutoff.z)
            figures.auc = ranking_metrics(part, cutoff.z)["auc"]
    return [periods[day] for day in sorted(periods)]
