"""What a caller should know about a fitted card."""

import numpy as np

from app.errors import listing, quote
from app.findings import Finding, info, plural, warning
from app.fitting.scorecard.estimate import CardFit, ColumnFit
from app.fitting.scorecard.points import point_unit

COARSE_ERROR = 0.1  # In log-odds: the typical error of rounding from which a scale is too coarse.


def _rounding_variance(column: ColumnFit, unit: float) -> float:
    errors = column.points * unit - column.log_odds
    return float(column.shares @ (errors - column.shares @ errors) ** 2)


def _coarse_scale(fit: CardFit) -> list[Finding]:
    unit = point_unit(fit.scale)
    of_base = unit**2 / 12  # The variance of an error that is even over one point.
    error = np.sqrt(of_base + sum(_rounding_variance(column, unit) for column in fit.columns))
    if error < COARSE_ERROR:
        return []
    message = (
        f"One point changes the odds by a factor of {np.exp(-unit):.3g}, so rounding to whole points moves a row's "
        f"log-odds by about {error:.2g}. Raise the last number of `points`, the points that double the odds."
    )
    return [warning("coarse_scale", message)]


def _left_out(fit: CardFit, monotone: dict[str, int]) -> list[Finding]:
    idle = [column.prebins.feature.column for column in fit.columns if not column.earns_points]
    if not idle:
        return []
    forced = [column for column in idle if column in monotone]
    against = f" The data may run against the direction that `monotone` sets for {listing(forced)}." if forced else ""
    if len(idle) == len(fit.columns):
        message = (
            f"No column earns points, so every row gets the base of {fit.base:,} and the same probability. The card "
            f"lists {quote(idle[0])} at 0 points only because a model needs an input.{against} Add stronger features "
            "or more rows."
        )
        return [warning("empty_scorecard", message, idle)]
    message = (
        f"The card leaves out {listing(idle)}, which earned no points: beside the other columns, each tells no more "
        f"than chance would, or too little for one point.{against}"
    )
    return [info("no_points", message, idle)]


def card_findings(fit: CardFit, monotone: dict[str, int]) -> list[Finding]:
    return _left_out(fit, monotone) + _coarse_scale(fit)


def fold_findings(fits: list[CardFit]) -> list[Finding]:
    empty = sum(not any(column.earns_points for column in fit.columns) for fit in fits)
    if not empty:
        return []
    message = (
        f"In {empty} of {plural(len(fits), 'fold')} no column earned points, so the rows held out there were all given "
        "one probability. The validated figures include them."
    )
    return [info("empty_folds", message)]
