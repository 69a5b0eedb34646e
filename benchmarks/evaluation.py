"""/evaluate, beside a script that gives the same figures, a bare `group_by`, and Fairlearn."""

import json
from functools import partial

import numpy as np
import polars as pl
from fairlearn import metrics as fair
from sklearn.metrics import accuracy_score
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.harness import best, in_turns, oddsmith, request, show, show_lead, train, worker_peak
from benchmarks.peers import audit_script

FAIRLEARN_RATES = {
    "accuracy": accuracy_score,
    "recall": fair.true_positive_rate,
    "false_positive_rate": fair.false_positive_rate,
    "false_negative_rate": fair.false_negative_rate,
    "selection_rate": fair.selection_rate,
}


def _scored_table(server, rows, levels=6):
    frame = data.make(rows, 5, (levels,))
    version = train(server, data.csv(frame.head(20_000)))
    return data.csv(frame.select("y", "c0", score=pl.Series(data.probabilities(version, frame))))


def _ours(server, body):
    return json.loads(request(server.port, "/evaluate", body, score="score", target="y", groups="c0"))


def _fairlearn(body):
    rows = pl.read_csv(body)
    y, flagged, levels = (column.to_numpy() for column in (rows["y"], (rows["score"] >= 0.5).cast(int), rows["c0"]))
    rates = fair.MetricFrame(metrics=FAIRLEARN_RATES, y_true=y, y_pred=flagged, sensitive_features=levels)
    return rates.by_group.to_dict("index")


def _check_estimates(ours, expected):
    assert ours.keys() == expected.keys()
    for name, estimate in ours.items():
        figures = [estimate[part] for part in ("value", "low", "high") if estimate[part] is not None]
        np.testing.assert_allclose(figures, expected[name], atol=1e-6, err_msg=name)


def _check_every_figure(answer, overall, by_level, gaps):
    _check_estimates(answer["metrics"], overall)
    for level in answer["groups"][0]["levels"]:
        _check_estimates(level["metrics"], by_level[level["level"]])
        for rate, gap in level["gaps"].items():
            _check_estimates(gap, gaps[level["level"]][rate])


def _check_rates(answer, by_level):
    for level in answer["groups"][0]["levels"]:
        for name, rate in by_level[level["level"]].items():
            np.testing.assert_allclose(level["metrics"][name]["value"], rate)


def _beside(server, body, peer, check, rounds):
    times, answers = in_turns({"ours": partial(_ours, server, body), "peer": partial(peer, body)}, rounds)
    check(answers["ours"], answers["peer"])
    return times["ours"], times["peer"]


def evaluate():
    script = partial(audit_script.every_figure, group="c0"), lambda ours, peer: _check_every_figure(ours, *peer)
    group_by = partial(audit_script.rates_alone, group="c0"), _check_rates
    with oddsmith() as server, threadpool_limits(1):  # BLAS's threads would get in the way of the script's own.
        small, usual, large = (_scored_table(server, rows) for rows in (5000, 500_000, 5_000_000))
        cases = [
            ("`/evaluate`, 500,000 rows, six groups", usual, "a polars and numpy script", script, 11, 2),
            ("… beside its rates alone", usual, "a polars `group_by`", group_by, 11, None),
            ("… beside five of its rates", usual, "Fairlearn", (_fairlearn, _check_rates), 3, 20),
            ("`/evaluate`, 5,000 rows", small, "the script", script, 11, 2),
            ("`/evaluate`, 5,000,000 rows", large, "the script", script, 3, 2),
        ]
        for path, body, name, (peer, check), rounds, target in cases:
            ours, theirs = _beside(server, body, peer, check, rounds)
            show_lead(path, ours, {name: theirs}, target, digits=3)
    for rows, body in ((500_000, usual), (5_000_000, large)):
        with oddsmith() as server:
            _ours(server, small)
            seconds, _ = best(partial(_ours, server, body), 2)
            show(f"`/evaluate`, {rows:,} rows, in a new worker", f"{seconds:.2f} s, peak {worker_peak(server):,.0f} MB")
