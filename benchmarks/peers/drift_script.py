"""The drift figures of /monitor as an in-process polars script: PSI and Pearson's test on training's deciles."""

import numpy as np
import polars as pl
from scipy.stats import chi2_contingency

DECILES = np.arange(1, 10) / 10


class DriftScript:
    """What depends only on the training rows is worked out beforehand, as training does for the service."""

    def __init__(self, training, estimates):
        self._slopes = {name: slope for name, slope in estimates.items() if name != "Intercept"}
        parts = [pl.col(name) * slope for name, slope in self._slopes.items()]
        self._score = 1 / (1 + (-pl.sum_horizontal(parts) - estimates["Intercept"]).exp())
        training = training.select(*self._slopes, score=self._score)
        places = (DECILES * training.height).astype(int)
        self._cuts = {column.name: column.sort()[places].to_list() for column in training}
        self._before = self._summarise(training.lazy())

    def _summarise(self, rows):
        """By column: the rows in each band, and the mean."""
        totals = [pl.len()]
        for name, cuts in self._cuts.items():
            totals += [(pl.col(name) >= cut).sum().alias(f"{name} {at}") for at, cut in enumerate(cuts)]
            totals.append(pl.col(name).mean())
        height, *figures = rows.select(totals).collect().row(0)
        by_column = zip(self._cuts, np.reshape(figures, (len(self._cuts), -1)), strict=True)
        return {name: (-np.diff([height, *at_or_above, 0]), mean) for name, (*at_or_above, mean) in by_column}

    def __call__(self, body):
        """By column, and under `score`: the figures that the service has of the same names."""
        rows = pl.read_csv(body, schema_overrides=dict.fromkeys(self._slopes, pl.Float64))
        figures = {}
        for name, (bands, mean) in self._summarise(rows.lazy().with_columns(score=self._score)).items():
            bands_before, mean_before = self._before[name]
            # A band that is empty has half a row.
            now, before = np.maximum(bands, 0.5) / bands.sum(), bands_before / bands_before.sum()
            figures[name] = {
                "psi": (now - before) @ np.log(now / before),
                "p_value": chi2_contingency([bands_before, bands]).pvalue,
            }
            if name in self._slopes:
                figures[name]["log_odds_shift"] = self._slopes[name] * (mean - mean_before)
        return figures
