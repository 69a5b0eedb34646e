"""What the server hands to a worker. Each task imports its own code, so that the server never loads it."""

from app.registry.production import Production
from app.registry.records import NewVersion, Served, Stored
from app.workflows import quick
from app.workflows.predict import Answer, predict
from app.workflows.schemas import ExportOptions, ThresholdOptions
from app.workflows.upload import Upload


def train(upload: Upload, production: Production | None = None) -> NewVersion:
    from app.workflows.train import train

    return train(upload, production)


def score(upload: Upload, served: Served, media_type: str) -> Answer:
    return quick.answer_upload(upload, served, media_type) or predict(upload, served, media_type)


def evaluate(upload: Upload, served: Served | None, curves: bool) -> bytes:
    from app.workflows.evaluate import evaluate

    return evaluate(upload, served, curves=curves).model_dump_json().encode()


def compare(versions: list[Stored]) -> bytes:
    from app.workflows.compare import compare

    return compare(versions).model_dump_json().encode()


def rethreshold(stored: Stored, options: ThresholdOptions) -> NewVersion:
    from app.workflows.versions import rethreshold

    return rethreshold(stored, options)


def import_version(name: str, upload: Upload) -> NewVersion:
    from app.workflows.versions import import_version

    return import_version(name, upload)


def summary_with_curves(stored: Stored) -> str:
    from app.workflows.versions import summary_with_curves

    return summary_with_curves(stored)


def export(artifact: str, options: ExportOptions) -> bytes:
    from app.workflows.versions import export

    return export(artifact, options)
