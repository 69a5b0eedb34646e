"""`python -m benchmarks [SUITE ...]` prints a Markdown table. It needs Linux, two idle cores and wrk."""

import sys

from benchmarks import (
    accuracy,
    client,
    curves,
    drift,
    evaluation,
    methods,
    mixed,
    monitoring,
    outcomes,
    prediction_log,
    serving,
    serving_kinds,
    site,
    tables,
    training,
)

USUAL = [
    *(serving.predict, serving.arrays, serving.start, serving.isolation, tables.bulk, tables.others),
    evaluation.evaluate,
    serving_kinds.kinds,
    *(serving.many_models, serving.small_requests, monitoring.counting, monitoring.live_drift),
    *(drift.drift, drift.drift_preset, drift.drift_growth, monitoring.mending),
    *(prediction_log.logged_requests, prediction_log.logged_file),
    *(training.fit, training.whole, training.unkind, training.growth, methods.methods, accuracy.accuracy),
    *(curves.gam, curves.gam_large, curves.scorecard, curves.curves_growth),
    *(outcomes.outcomes, mixed.mixed, client.client, client.client_text, client.client_others),
    *(site.site_files, site.site_reports, site.site_lists),
]
SUITES = {suite.__name__: suite for suite in [*USUAL, serving.soak, accuracy.ebm_afresh]}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"There is no suite {', '.join(unknown)}. The suites are {', '.join(SUITES)}.")
    print("| Path | Oddsmith | Fastest peer | Lead | Target | |\n| --- | --- | --- | --- | --- | --- |")
    for suite in [SUITES[name] for name in sys.argv[1:]] or USUAL:
        suite()
