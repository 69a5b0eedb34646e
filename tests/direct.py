"""The workflows called in this process, for tests that run hundreds of them. Answers are the service's JSON."""

import json

from app import tasks
from app.media_types import JSON
from app.registry.records import StoredVersion
from app.registry.schemas import Identity
from app.registry.served import Served
from app.scoring.pipeline import decode_and_answer
from app.scoring.predict import PredictRequest
from app.tables.limits import Limits
from app.tables.upload import Upload

LIMITS = Limits(body_bytes=2**29, memory_bytes=2**32)


def upload(table, limits=LIMITS, **options):
    """`table` is bytes, text, a pandas frame (sent as CSV) or a list of rows. A list option is repeated."""
    if isinstance(table, list | dict):
        table = json.dumps(table)
    elif not isinstance(table, bytes | str):
        table = table.to_csv(index=False)
    lists = {name: value if isinstance(value, list) else [value] for name, value in options.items()}
    pairs = tuple((name, str(value)) for name, values in lists.items() for value in values)
    return Upload(table.encode() if isinstance(table, str) else table, pairs, limits)


class Trained(dict):
    """A version's document, which can also score."""

    def __init__(self, new):
        super().__init__(json.loads(new.summary))
        self.new, self.served = new, Served(new.model, 1, new.artifact)

    def stored(self, number=1):
        """As the registry would give it back."""
        new = self.new
        identity = Identity.model_construct(model=new.model, version=number)
        return StoredVersion(identity, new.fingerprint, new.summary, new.artifact, new.scores)

    def column(self, field="estimate"):
        return {row["term"]: row[field] for row in self["coefficients"]}

    def finding(self, code):
        return next((finding for finding in self["findings"] if finding["code"] == code), None)

    def predict(self, table, **options):
        request = PredictRequest(upload(table, model="m", **options), JSON)
        return json.loads(decode_and_answer(request, self.served).encoded.body)["predictions"]

    def probabilities(self, table, **options):
        return [row["probability"] for row in self.predict(table, **options)]

    def evaluate(self, table, **options):
        return json.loads(tasks.evaluate(upload(table, model="m", **options), self.served, JSON))


def train(table, **options):
    return Trained(tasks.train(upload(table, model="m", **options)))


def evaluate(table, **options):
    return json.loads(tasks.evaluate(upload(table, **options), None, JSON))


def compare(*models):
    return json.loads(tasks.compare([model.stored(number) for number, model in enumerate(models, 1)], JSON))
