"""/train with `gam` beside boosting, and with `scorecard` beside optbinning, on simulated tables; and their growth."""

import numpy as np
import polars as pl
from scipy.special import expit

from app.numerics.threads import CORES
from benchmarks import data
from benchmarks.accuracy import run_optbinning
from benchmarks.harness import best, in_turns, oddsmith, show, show_lead, train, worker_peak
from benchmarks.peers import boosting

ROUNDS = 3
COMPARABLE = 1.01  # Boosting stops as soon as its log loss is within this factor of ours.
LINEAR = 12  # The most that ten times the rows may cost, in time and in memory.
# Each is about as strong as the others on a standard normal column, but for the last.
EFFECTS = (
    lambda z: z,
    lambda z: 0.7 * np.minimum(z**2, 6),
    lambda z: 1.4 * np.sin(2 * z),
    lambda z: 2.0 * (z > 0.5),
    lambda z: 1.7 * np.maximum(z, 0),
    lambda z: 1.3 * np.tanh(2 * z),
    lambda z: 0 * z,
)


def curved(rows, numbers, seed=1):
    """Correlated columns, every third one skewed, whose effects bend; two interactions; and an outcome y."""
    rng = np.random.default_rng([seed, numbers])
    strengths = rng.choice([-1, 1], numbers) * rng.uniform(0.6, 1.6, numbers) / np.sqrt(numbers)
    shared = rng.normal(size=rows)
    normals = [0.9 * rng.normal(size=rows) + 0.4 * shared for _ in range(numbers)]
    log_odds = 0.4 * normals[0] * normals[1] + 0.6 * (normals[2] > 0) * np.tanh(normals[3])
    columns = {}
    for at, z in enumerate(normals):
        log_odds += strengths[at] * EFFECTS[at % len(EFFECTS)](z)
        columns[f"x{at}"] = (np.exp(z) * 100).round(2) if at % 3 == 2 else z.round(4)
    return pl.DataFrame(columns | {"y": (rng.random(rows) < expit(log_odds - log_odds.mean() - 1)).astype(np.int8)})


def _validated(version, metric):
    return version["evaluation"]["metrics"][metric]["value"]


def _beside_boosting(rows, numbers, rounds):
    frame, held = curved(rows, numbers), np.arange(rows) % boosting.FOLDS == 0
    body, path = data.csv(frame), f"`/train`, `gam`, {rows:,} × {numbers}"
    with oddsmith() as server:
        version = train(server, data.parquet(frame.with_columns(held=held)), method="gam", test_column="held")
        settings = boosting.quickest_settings(frame, held, COMPARABLE * _validated(version, "log_loss"))
        boosting.validated_log_loss(data.csv(frame.head(1000)), settings, CORES)  # Starts its processes.
        works = {
            "ours": lambda: _validated(train(server, body, method="gam"), "log_loss"),
            "threads": lambda: boosting.validated_log_loss(body, settings, 1),
            "processes": lambda: boosting.validated_log_loss(body, settings, CORES),
        }
        times, losses = in_turns(works, rounds)
    ours, trees = times.pop("ours"), settings["max_iter"]
    show_lead(path, ours, {f"boosting, {trees} trees, in {how}": seconds for how, seconds in times.items()}, 2)
    figures = f"{losses['ours']:.4f}", f"{losses['threads']:.4f}"
    show("… its validated log loss", *figures, target="no higher", met=losses["ours"] <= losses["threads"])


def gam():
    _beside_boosting(100_000, 10, ROUNDS)


def gam_large():
    _beside_boosting(1_000_000, 20, 1)


def scorecard():
    body = data.csv(curved(100_000, 10))
    with oddsmith() as server:
        works = {"ours": lambda: _validated(train(server, body, method="scorecard"), "auc")}
        works["ours"]()  # The peer too has a first round that is not timed.
        times, aucs = in_turns(works, ROUNDS)
    peer = run_optbinning({"table": body}, "speed", "table", str(ROUNDS))
    show_lead("`/train`, `scorecard`, 100,000 × 10", times["ours"], {"optbinning": peer["seconds"]}, 2)
    show("… its validated AUC", f"{aucs['ours']:.4f}", f"{peer['value']:.4f}")


def _cost(body, method):
    """The seconds, the worker's peak in MB, and the validated log loss."""
    with oddsmith() as server:
        train(server, data.csv(curved(1000, 10)), method=method)
        seconds, version = best(lambda: train(server, body, method=method), 1)
        return seconds, worker_peak(server), _validated(version, "log_loss")


def curves_growth():
    bodies = [data.csv(curved(rows, 10)) for rows in (100_000, 1_000_000)]
    for method in ("gam", "scorecard"):
        (small_time, small_peak, small_loss), (seconds, peak, loss) = (_cost(body, method) for body in bodies)
        np.testing.assert_allclose(loss, small_loss, rtol=0.02)
        growths = seconds / small_time, peak / small_peak
        figures = f"{seconds:.1f} s, peak {peak:,.0f} MB: {growths[0]:.1f} and {growths[1]:.1f} times a tenth's"
        show(f"`/train`, `{method}`, 1,000,000 × 10", figures, target=f"{LINEAR} times", met=max(growths) <= LINEAR)
