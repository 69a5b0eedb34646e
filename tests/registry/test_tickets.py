import time

import pytest

from app.errors import Busy, Interrupted, NotFound
from app.jobs import tickets
from app.jobs.idempotency import IdempotencyKey


def open_ticket(database, ticket, *, key="key", age=0, is_job=False):
    return database.write(
        lambda c: tickets.open_ticket(c, ticket, key and IdempotencyKey(key, "same"), time.time() - age, is_job=is_job)
    )


def succeed(database, ticket):
    database.write(lambda c: tickets.succeed(c, ticket, ticket.encode()))


def test_a_key_lasts_a_day_and_a_job_a_week(database):
    open_ticket(database, "ancient", key=None, age=tickets.JOB_SECONDS + 1, is_job=True)
    open_ticket(database, "old", age=tickets.KEY_SECONDS + 1, is_job=True)
    succeed(database, "old")

    assert open_ticket(database, "new") is None
    succeed(database, "new")
    assert open_ticket(database, "retry").answer == b"new"
    assert database.read(lambda c: tickets.find_job(c, "old")).answer == b"old"
    with pytest.raises(NotFound):
        database.read(lambda c: tickets.find_job(c, "ancient"))


def test_work_whose_key_was_taken_over_cannot_also_succeed(database, monkeypatch):
    monkeypatch.setattr(tickets, "ALIVE_SECONDS", 3600)
    open_ticket(database, "first")
    with pytest.raises(Busy):
        open_ticket(database, "early")
    monkeypatch.setattr(tickets, "ALIVE_SECONDS", -1)
    database.write(lambda c: tickets.renew(c, {"first": "fitting"}))

    assert open_ticket(database, "second") is None
    with pytest.raises(Interrupted):
        succeed(database, "first")
