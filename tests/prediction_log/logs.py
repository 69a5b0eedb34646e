"""One model's log through HTTP, and the same without a server."""

import io

import numpy as np
import polars as pl

from app.prediction_log import storage
from app.prediction_log.chunks import NO_GROUPS, NO_OUTCOME, PARTS, Chunk, from_lines, keys_of, pack_decision, to_lines
from app.prediction_log.storage import VersionLog

PARQUET = "application/vnd.apache.parquet"
OWN = VersionLog("token", 1)


def passed(response, status=200):
    assert response.status_code == status, response.text[:1000]
    return response


class Log:
    def __init__(self, server, name):
        self.server, self.client, self.name, self.path = server, server.client, name, f"/models/{name}"

    def publish(self, **options):
        """The probability is the logistic function of x."""
        equation = {"coefficients": {"Intercept": 0, "x": 1}, "target": "y"} | options.pop("equation", {})
        passed(self.client.post(f"{self.path}/versions", params=options, json=equation), 201)
        return self

    def train(self, frame, **options):
        params = {"model": self.name, "target": "y", "promote": True} | options
        return passed(self.client.post("/train", params=params, content=frame.write_csv()), 201).json()

    def turn_on(self, **settings):
        passed(self.client.put(f"{self.path}/log", json=settings))
        return self

    def predict(self, *rows, **options):
        options = {"model": self.name} | ({"id_column": "id"} if "id" in rows[0] else {}) | options
        options |= {"time_column": "on"} if "on" in rows[0] else {}
        return passed(self.client.post("/predict", json=options | {"rows": rows})).json()

    def predict_file(self, frame, accept="text/csv", **options):
        params = {"model": self.name} | ({"id_column": "id"} if "id" in frame.columns else {}) | options
        return passed(
            self.client.post("/predict", params=params, content=frame.write_csv(), headers={"Accept": accept})
        )

    def post(self, *rows, headers=None, **options):
        options |= {"time_column": "on"} if "on" in rows[0] else {}
        return self.client.post(
            f"{self.path}/outcomes", json={"id_column": "id", "rows": rows} | options, headers=headers
        )

    def rows(self, **options):
        return passed(self.client.get(f"{self.path}/predictions", params=options)).json()["predictions"]

    def shown(self, field, **options):
        return [row[field] for row in self.rows(**options)]

    def export(self, accept="text/csv", **options):
        return passed(self.client.get(f"{self.path}/predictions", params=options, headers={"Accept": accept})).content

    def frame(self, **options):
        return pl.read_parquet(io.BytesIO(self.export(PARQUET, **options)))

    def monitor(self, **options):
        return passed(self.client.get(f"{self.path}/monitor", params=options)).json()

    def erase(self, row_id):
        passed(self.client.delete(f"{self.path}/predictions", params={"id": row_id}), 204)


def customers(count, seed=0):
    rng = np.random.default_rng(seed)
    x, plan = rng.normal(size=count).round(3), rng.choice(["basic", "pro", "-"], count)
    return pl.DataFrame(
        {
            "id": [f"{seed}{row:06}" for row in range(count)],
            "x": x,
            "plan": plan,
            "region": rng.choice(["north", "south"], count),
            "note": "private",
            "y": np.where(rng.random(count) < 1 / (1 + np.exp(-x - (plan == "pro"))), "yes", "no"),
        }
    )


def chunk_of(*ids, at=0):
    decisions = b"".join(pack_decision(at, serial, 0.5, 0.5) for serial in range(len(ids)))
    return Chunk(keys_of(ids), decisions, NO_OUTCOME * len(ids), NO_GROUPS * len(ids), to_lines(ids))


def append(database, *chunks, own=OWN):
    return database.write(lambda connection: storage.append(connection, {own: chunks}))


def stored_ids(database):
    def read(connection):
        numbers = [head.number for head in storage.heads(connection)]
        return sorted(each for _, chunk in storage.read(connection, numbers, PARTS) for each in from_lines(chunk.ids))

    return database.read(read)
