"""Small requests, for tests of the service around the statistics."""

import math
import random
import socket
from contextlib import contextmanager, suppress
from functools import cache

import psutil
from sqlalchemy import select

from app.registry.database import Database
from app.registry.tables import tickets
from tests.servers import wait_until

ASYNC = {"Prefer": "respond-async"}
EQUATION = {"coefficients": {"Intercept": 0, "x": 1}, "target": "y"}


@cache
def table(rows=200, seed=0):
    draw = random.Random(seed)
    xs = [draw.gauss(0, 1) for _ in range(rows)]
    return b"x,y\n" + b"".join(b"%.17f,%d\n" % (x, draw.random() < 1 / (1 + math.exp(-x))) for x in xs)


def large_table():
    """Over the size that the server keeps in memory."""
    return table(60_000)


def train(server, name, data=None, headers=None, **options):
    params = {"model": name, "target": "y"} | options
    return server.client.post("/train", params=params, content=data or table(), headers=headers)


def publish(server, name, headers=None, **options):
    """A new version without a fit."""
    return server.client.post(f"/models/{name}/versions", params=options, json=EQUATION, headers=headers)


def predict(server, model, headers=None):
    return server.client.post("/predict", params={"model": model}, json={"x": 1}, headers=headers)


def served(server, model):
    return predict(server, model).json().get("version")


def numbers(server, name):
    model = server.client.get(f"/models/{name}", params={"limit": 1000}).json()
    return sorted(version["version"] for version in model.get("versions", []))


def job_in(server, accepted, *states):
    """The job, once it is in one of the states."""
    assert accepted.status_code == 202, accepted.text

    def reached():
        job = server.client.get(accepted.headers["Location"]).json()
        return job if job["state"] in states else None

    return wait_until(reached)


def ended(server, accepted):
    return job_in(server, accepted, "succeeded", "failed")


def problem(response):
    return response.status_code, response.json().get("code")


@contextmanager
def frozen(server):
    """Warm a slot and suspend the workers, so that the next work holds its slot until the block ends."""
    assert train(server, "warm").status_code == 201
    workers = server.workers()
    for worker in workers:
        worker.suspend()
    try:
        yield workers
    finally:
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.resume()


def wait_for_running_ticket(server):
    """Until a request with an idempotency key has reached a slot. No route says so, but the registry does."""
    database = Database(server.environment["ODDSMITH_DATABASE_URL"])
    wait_until(lambda: database.read(lambda c: c.scalar(select(tickets.c.id).where(tickets.c.state == "running"))))
    database.close()


def open_request(server, target, body, length=None, key=None):
    """A connection on which a POST has been sent, whole or in part."""
    connection = socket.create_connection(("127.0.0.1", server.port))
    head = f"POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n"
    head += f"Idempotency-Key: {key}\r\n" if key else ""
    connection.sendall(head.encode() + b"\r\n" + body)
    return connection
