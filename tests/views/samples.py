"""Generated tables, and the requests that turn them into views."""

import numpy as np
import pandas as pd

HTML, TEXT = {"Accept": "text/html"}, {"Accept": "text/plain"}


def customers(n=600, seed=0, intercept=-0.5):
    rng = np.random.default_rng(seed)
    hours, plan = rng.normal(size=n), rng.choice(["basic", "pro"], n)
    risk = 1 / (1 + np.exp(-(intercept + 1.2 * hours + 0.6 * (plan == "pro"))))
    region = rng.choice(["north", "south", "west"], n)
    return pd.DataFrame({"hours": hours, "plan": plan, "region": region, "risk": risk, "y": (rng.random(n) < risk) * 1})


def separated():
    """One level has no positives, and the table is large enough that only that level gets a profile interval."""
    table = customers(3000).assign(shop=[f"s{at % 12}" for at in range(3000)])
    return table.assign(y=table.y * (table.shop != "s5"))


def graded(outcomes=("mild", "fair", "severe"), n=600, seed=0):
    """`y` has these outcomes from low to high, in about equal numbers."""
    table = customers(n, seed)
    latent = 1.2 * table.hours + 0.6 * (table.plan == "pro") + np.random.default_rng(seed + 100).logistic(size=n)
    return table.assign(y=pd.qcut(latent, len(outcomes), labels=outcomes).astype(str))


def visits(deviation=1.2, n=600, seed=0):
    """Ten rows for each patient."""
    table, rng = customers(n, seed), np.random.default_rng(seed + 100)
    patients = np.arange(n) // 10
    log_odds = table.hours + deviation * rng.normal(size=n // 10)[patients]
    return table.assign(patient=[f"person-{at}" for at in patients], y=(rng.logistic(size=n) < log_odds) * 1)


def imported(client, name, **options):
    """Exports the latest version, and imports it as the next. Gives the text of that."""
    exported = client.get(f"/models/{name}/versions/latest/export", params={"format": "json"} | options)
    response = client.post(f"/models/{name}/versions", content=exported.content, headers=TEXT)
    assert response.is_success, response.text
    return response.text


def post(client, path, table, headers=None, **options):
    response = client.post(path, params=options, content=table.to_csv(index=False), headers=headers)
    assert response.is_success, response.text
    return response


def train(client, name, table, headers=None, **options):
    return post(client, "/train", table.drop(columns="risk"), headers, model=name, **{"target": "y"} | options)


def audit(client, table, headers=None, **options):
    return post(client, "/evaluate", table, headers, **{"score": "risk", "target": "y"} | options)


def report(client, name):
    response = client.get(f"/models/{name}/versions/latest/report")
    assert response.is_success, response.text
    return response
