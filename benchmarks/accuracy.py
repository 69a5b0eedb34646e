"""`scorecard` beside optbinning, and `gam` beside the Explainable Boosting Machine: real tables, on the same folds.

Times are CPU seconds. A peer's are for its five folds. Ours are for the whole job of /train, called in this process,
which also reads the CSV, fits all rows and works out every metric.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks.harness import show
from benchmarks.peers import ebm
from benchmarks.real_tables import FURTHER, MAIN
from tests.direct import train

OPTBINNING_PYTHON = Path(os.environ.get("OPTBINNING_VENV", ".venv-optbinning")).resolve() / "bin" / "python"
OPTBINNING_SCRIPT = Path(__file__).parent / "peers" / "optbinning_scorecard.py"
SETS = {"main": MAIN, "further": FURTHER}
WORST_LOSS = 1.04  # Times the EBM's, on any one table.
LEAST_SPEEDUP = 50


class Result(NamedTuple):
    """A validated metric, and the CPU seconds that it took."""

    value: float
    seconds: float


def _ours(table, method, metric):
    body = table.to_csv(index=False)
    with threadpool_limits(1):
        began = time.process_time()
        version = train(body, target="y", fold_column="fold", method=method)
        return Result(version["evaluation"]["metrics"][metric]["value"], time.process_time() - began)


def run_optbinning(bodies, *arguments):
    """What its script prints, in a folder that holds these files."""
    with tempfile.TemporaryDirectory() as folder:
        for name, body in bodies.items():
            Path(folder, name).write_bytes(body)
        command = [OPTBINNING_PYTHON, OPTBINNING_SCRIPT, *arguments]
        printed = subprocess.check_output(command, cwd=folder, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    return json.loads(printed.splitlines()[-1])


def _optbinning(tables):
    bodies = {name: table.to_csv(index=False).encode() for name, table in tables.items()}
    return {name: Result(**result) for name, result in run_optbinning(bodies, "accuracy", *tables).items()}


def _scorecards(label, tables):
    ours, theirs = {name: _ours(table, "scorecard", "auc") for name, table in tables.items()}, _optbinning(tables)
    for name in tables:
        figures = (f"{result.value:.4f} in {result.seconds:.1f} s" for result in (ours[name], theirs[name]))
        show(f"`scorecard`, AUC on {name}", *figures)
    our_auc, their_auc = (fmean(result.value for result in side.values()) for side in (ours, theirs))
    our_time, their_time = (sum(result.seconds for result in side.values()) for side in (ours, theirs))
    where = f"the {len(tables)} {label} tables"
    figures = f"{our_auc:.4f}", f"{their_auc:.4f} (optbinning)"
    show(f"`scorecard`, mean AUC on {where}", *figures, target="no lower", met=our_auc >= their_auc)
    show(f"`scorecard`, CPU on {where}", f"{our_time:.1f} s", f"{their_time:.1f} (optbinning)", their_time / our_time)


def _gams(label, tables, losses, seconds):
    """On the tables for which the EBM's log loss is given. `seconds` is its time for them all."""
    ours = {name: _ours(tables[name], "gam", "log_loss") for name in losses}
    for name, result in ours.items():
        figures = f"{result.value:.4f} in {result.seconds:.1f} s", f"{losses[name]:.4f}"
        is_near = result.value < WORST_LOSS * losses[name]
        show(f"`gam`, log loss on {name}", *figures, target=f"under {WORST_LOSS - 1:.0%} more", met=is_near)
    our_loss, their_loss = geometric_mean(result.value for result in ours.values()), geometric_mean(losses.values())
    our_time, where = sum(result.seconds for result in ours.values()), f"{len(ours)} {label} tables"
    figures = f"{our_loss:.4f}", f"{their_loss:.4f} (EBM)"
    show(f"`gam`, geometric mean of log loss on {where}", *figures, target="no higher", met=our_loss <= their_loss)
    figures = f"{our_time:.1f} s", f"{seconds:,.0f} (EBM)", seconds / our_time
    show(f"`gam`, CPU on {where}", *figures, f"{LEAST_SPEEDUP}×", seconds > LEAST_SPEEDUP * our_time)


def _loaded(label):
    return {table.name: table.load() for table in SETS[label]}


def accuracy():
    """With the EBM's recorded figures."""
    main, further = _loaded("main"), _loaded("further")
    for method in ("scorecard", "gam"):  # Untimed, so that imports are not counted.
        _ours(main["birthwt"], method, "auc")
    _scorecards("main", main)
    _scorecards("further", further)
    _gams("main", main, ebm.RECORDED_MAIN, ebm.RECORDED_MAIN_SECONDS)
    _gams("further", further, ebm.RECORDED_FURTHER, ebm.RECORDED_FURTHER_SECONDS)


def ebm_afresh():
    """`gam` beside the EBM, which is fitted now to every table. That takes an hour or more."""
    for label in SETS:
        tables = _loaded(label)
        theirs = {name: Result(*ebm.out_of_fold(table)) for name, table in tables.items()}
        losses = {name: result.value for name, result in theirs.items()}
        _gams(label, tables, losses, sum(result.seconds for result in theirs.values()))
