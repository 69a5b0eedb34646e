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
