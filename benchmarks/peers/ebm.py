"""InterpretML's Explainable Boosting Machine, with its defaults, on given folds.

It takes so long that its figures are recorded here. `python -m benchmarks ebm_afresh` measures them again.
"""

import time

import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.metrics import log_loss

# Out-of-fold log loss, by interpret-core with its defaults; and the CPU seconds of all tables in a set.
RECORDED_MAIN = {
    "credit_data": 0.4221,
    "lending_club": 0.1871,
    "mlc_churn": 0.1567,
    "taxi": 0.2636,
    "attrition": 0.3067,
    "spam7": 0.3139,
    "flchain": 0.4153,
    "HI": 0.4110,
    "Benefits": 0.5837,
    "Caravan": 0.2035,
    "Pima.tr2": 0.5108,
    "birthwt": 0.5759,
    "HealthInsurance": 0.4249,
}
RECORDED_MAIN_SECONDS = 1260
RECORDED_FURTHER = {
    "Wells": 0.6385,
    "TitanicSurvival": 0.4598,
    "SwissLabor": 0.6030,
    "Mroz": 0.6357,
    "Default": 0.0797,
    "Arrests": 0.4103,
    "HMDA": 0.2661,
    "SmokeBan": 0.5252,
    "OJ": 0.3946,
}
RECORDED_FURTHER_SECONDS = 637


def out_of_fold(table):
    """The log loss and the CPU seconds. One job keeps all the work in this process, where the clock sees it."""
    features, probabilities, began = table.drop(columns=["y", "fold"]), np.empty(len(table)), time.process_time()
    for fold in table.fold.unique():
        held = table.fold == fold
        model = ExplainableBoostingClassifier(n_jobs=1).fit(features[~held], table.y[~held])
        probabilities[held] = model.predict_proba(features[held])[:, 1]
    return log_loss(table.y, probabilities), time.process_time() - began
