"""The figures of /evaluate from a polars and numpy script, with no check of its input and no findings."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

Z = 1.959963984540054
EPSILON = np.finfo(np.float64).eps
GAP_RATES = (
    *("selection_rate", "non_selection_rate", "false_positive_rate", "false_negative_rate"),
    *("false_discovery_rate", "false_omission_rate", "precision"),
)


def _fractions(tp, fp, fn, tn):
    total = tp + fp + fn + tn
    return {
        "accuracy": (tp + tn, total),
        "recall": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "precision": (tp, tp + fp),
        "negative_predictive_value": (tn, tn + fn),
        "false_positive_rate": (fp, fp + tn),
        "false_negative_rate": (fn, fn + tp),
        "false_discovery_rate": (fp, fp + tp),
        "false_omission_rate": (fn, fn + tn),
        "selection_rate": (tp + fp, total),
        "non_selection_rate": (tn + fn, total),
        "prevalence": (tp + fn, total),
    }


def _wilson(hits, tries):
    reach = Z * np.sqrt(hits * (tries - hits) / tries + Z * Z / 4)
    return hits / tries, (hits + Z * Z / 2 - reach) / (tries + Z * Z), (hits + Z * Z / 2 + reach) / (tries + Z * Z)


def _wald(value, variance):
    return value, value - Z * np.sqrt(variance), value + Z * np.sqrt(variance)


def ranking(score, y):
    """Scores fall. Ties count half, and the AUC has DeLong's interval."""
    last_of_ties = np.append(np.flatnonzero(score[1:] != score[:-1]), len(score) - 1)
    tp = np.cumsum(y)[last_of_ties]
    fp = last_of_ties + 1 - tp
    positives, negatives, p, n = np.diff(tp, prepend=0), np.diff(fp, prepend=0), tp[-1], fp[-1]
    above, below = (tp - positives / 2) / p, 1 - (fp - negatives / 2) / n
    auc = negatives @ above / n
    variance = positives @ (below - auc) ** 2 / (p * (p - 1)) + negatives @ (above - auc) ** 2 / (n * (n - 1))
    return {
        "auc": _wald(auc, variance),
        "average_precision": (positives @ (tp / (tp + fp)) / p,),
        "ks": (np.abs(tp / p - fp / n).max(),),
    }


def _calibration(x, y, *, with_slope):
    """Newton's method from a perfect calibration: the intercept with the slope held at 1, or else the slope."""
    intercept, slope = 0.0, 1.0
    while True:
        p = 1 / (1 + np.exp(-intercept - slope * x))
        residuals, weights = y - p, p * (1 - p)
        if with_slope:
            weighted = weights * x
            cross = weighted.sum()
            inverse = np.linalg.inv([[weights.sum(), cross], [cross, weighted @ x]])
            step = inverse @ [residuals.sum(), residuals @ x]
        else:
            inverse = np.array([[1 / weights.sum()]])
            step = np.array([inverse[0, 0] * residuals.sum(), 0])
        intercept, slope = intercept + step[0], slope + step[1]
        if np.abs(step).max() < 1e-5:
            return _wald(slope if with_slope else intercept, inverse[-1, -1])


def _figures(rows):
    score, y = rows["score"].to_numpy(), rows["y"].to_numpy()
    flagged = int(np.count_nonzero(score >= 0.5))
    tp, positives = y[:flagged].sum(), y.sum()
    fp, fn, tn = flagged - tp, positives - tp, len(y) - flagged - positives + tp
    fractions = _fractions(tp, fp, fn, tn)
    found = {name: _wilson(*fraction) for name, fraction in fractions.items()}
    p, mean = np.clip(score, EPSILON, 1 - EPSILON), score.mean()
    log_complement = np.log(1 - p)
    log_odds = np.log(p) - log_complement
    found |= ranking(score, y) | {
        "balanced_accuracy": ((found["recall"][0] + found["specificity"][0]) / 2,),
        "f1": (2 * tp / (2 * tp + fp + fn),),
        "mcc": ((tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),),
        "enrichment": (found["precision"][0] / found["prevalence"][0],),
        "log_loss": (-(y @ log_odds + log_complement.sum()) / len(y),),
        "brier": (np.square(score - y).mean(),),
        "calibration_intercept": _calibration(log_odds, y, with_slope=False),
        "calibration_slope": _calibration(log_odds, y, with_slope=True),
        "mean_probability": (mean,),
        "observed_expected": tuple(bound / mean for bound in found["prevalence"]),
    }
    return found, fractions


def _gap(own, base):
    """The difference with Newcombe's interval, and the ratio with the log interval."""
    (a, a_low, a_high), (b, b_low, b_high) = _wilson(*own), _wilson(*base)
    reach = np.exp(Z * np.sqrt((1 - a) / own[0] + (1 - b) / base[0]))
    return {
        "difference": (a - b, a - b - np.hypot(a - a_low, b_high - b), a - b + np.hypot(a_high - a, b - b_low)),
        "ratio": (a / b, a / b / reach, a / b * reach),
    }


def every_figure(body, group):
    """The metrics of all the rows and of each level, and each level's gaps to the largest."""
    rows = pl.read_csv(body, schema_overrides={"y": pl.Float64}).sort("score", descending=True)
    with ThreadPoolExecutor(1) as other_core:
        overall = other_core.submit(_figures, rows)
        parts = {level: part for (level,), part in rows.partition_by(group, as_dict=True, include_key=False).items()}
        levels = {level: _figures(part) for level, part in parts.items()}
    _, base = levels[max(parts, key=lambda level: len(parts[level]))]
    gaps = {level: {rate: _gap(own[rate], base[rate]) for rate in GAP_RATES} for level, (_, own) in levels.items()}
    return overall.result()[0], {level: metrics for level, (metrics, _) in levels.items()}, gaps


def rates_alone(body, group):
    """Each level's rates, from one `group_by`: no intervals, and nothing on ranking or calibration."""
    flagged, positive = pl.col("score") >= 0.5, pl.col("y") == 1
    cells = (flagged & positive, flagged & ~positive, ~flagged & positive, ~flagged & ~positive)
    counts = pl.read_csv(body).group_by(group).agg(cell.sum().alias(str(at)) for at, cell in enumerate(cells))
    return {
        level: {name: hits / tries for name, (hits, tries) in _fractions(*own).items()}
        for level, *own in counts.iter_rows()
    }
