"""Every suite by its name, and those that run when none is named."""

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
    *(serving.predict, serving.arrays, serving_kinds.kinds, serving.many_models, tables.bulk),
    *(serving.isolation, serving.small_requests, serving.start),
    *(training.fit, training.whole, training.unkind, training.growth, methods.methods),
    *(curves.gam, curves.gam_large, curves.scorecard, curves.curves_growth, accuracy.accuracy),
    *(outcomes.outcomes, mixed.mixed, evaluation.evaluate, tables.others),
    *(drift.drift, drift.drift_preset, drift.drift_growth),
    *(monitoring.counting, monitoring.live_drift, monitoring.mending),
    *(prediction_log.logged_requests, prediction_log.logged_file),
    *(client.client, client.client_text, client.client_others),
    *(site.site_files, site.site_reports, site.site_lists),
]
SUITES = {suite.__name__: suite for suite in [*USUAL, serving.soak, accuracy.ebm_afresh]}
