"""What the server hands to a worker.

Each task imports its own code, so that the server never loads it, and a worker loads the database's libraries and the
views only for a task that needs them.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from app.media_types import HTML, TEXT

if TYPE_CHECKING:
    from app.monitoring.schemas import Monitoring
    from app.prediction_log.reader import LogAddress
    from app.prediction_log.schemas import PostedCounts
    from app.registry.production import Production
    from app.registry.records import NewVersion, StoredVersion
    from app.registry.served import Served
    from app.tables.upload import Upload
    from app.workflows.live_traffic import LiveAnswer, LiveTraffic
    from app.workflows.log_schemas import ListingOptions
    from app.workflows.schemas import ExportOptions, ThresholdOptions

# A worker imports these as it starts.
PRELOADED = (
    "app.workflows.train",
    "app.workflows.evaluate",
    "app.fitting.linear.model",
    "app.fitting.linear.mle",
    "app.scoring.predict",
    "app.tables.delimited",
    __name__,
)


def train(upload: Upload, production: Production | None = None) -> NewVersion:
    from app.workflows.train import train

    return train(upload, production)


def evaluate(upload: Upload, served: Served | None, media_type: str) -> str:
    from app.views import pages, text
    from app.workflows.evaluate import evaluate

    evaluation = evaluate(upload, served, curves=media_type == HTML)
    if media_type == HTML:
        return pages.evaluation_report(evaluation)
    return text.of_evaluation(evaluation) if media_type == TEXT else evaluation.model_dump_json()


def describe(upload: Upload, media_type: str) -> str:
    from app.views.description_text import of_description
    from app.workflows.describe import describe

    description = describe(upload)
    return of_description(description) if media_type == TEXT else description.model_dump_json()


def _monitoring_answer(monitoring: Monitoring, media_type: str, base_url: str, *, is_live: bool) -> str:
    from app.views import pages, text
    from app.views.monitoring.steps import Origin

    origin = Origin(base_url, is_live=is_live)
    if media_type == HTML:
        return pages.monitoring_report(monitoring, origin)
    return text.of_monitoring(monitoring, origin) if media_type == TEXT else monitoring.model_dump_json()


def monitor_posted(version: StoredVersion, upload: Upload, media_type: str, base_url: str) -> str:
    from app.workflows.posted_monitor import monitor_posted

    monitoring = monitor_posted(version, upload, curves=media_type == HTML)
    return _monitoring_answer(monitoring, media_type, base_url, is_live=False)


def monitor_live(live: LiveTraffic, media_type: str, base_url: str) -> LiveAnswer:
    from app.workflows.live_monitor import monitor_live
    from app.workflows.live_traffic import LiveAnswer

    monitoring = monitor_live(live, curves=media_type == HTML)
    return LiveAnswer.of(monitoring, _monitoring_answer(monitoring, media_type, base_url, is_live=True))


def compare(versions: list[StoredVersion], media_type: str) -> str:
    from app.views import text
    from app.workflows.compare import compare

    comparison = compare(versions)
    return text.of_comparison(comparison) if media_type == TEXT else comparison.model_dump_json()


def _with_scores(stored: StoredVersion, scores: Upload) -> StoredVersion:
    return replace(stored, scores=scores.read() or None)


def rethreshold(parent: StoredVersion, scores: Upload, options: ThresholdOptions) -> NewVersion:
    from app.workflows.versions import rethreshold

    return rethreshold(_with_scores(parent, scores), options)


def recalibrate(upload: Upload, parent: StoredVersion, production: Production | None = None) -> NewVersion:
    from app.workflows.recalibrate import recalibrate

    return recalibrate(upload, parent, production)


def compare_on_rows(upload: Upload, versions: list[StoredVersion], media_type: str) -> str:
    from app.views import paired_text
    from app.workflows.paired import compare_on_rows

    comparison = compare_on_rows(upload, versions)
    return paired_text.of_comparison(comparison) if media_type == TEXT else comparison.model_dump_json()


def import_version(name: str, upload: Upload) -> NewVersion:
    from app.workflows.transfer import import_version

    return import_version(name, upload)


def add_curves(stored: StoredVersion, scores: Upload) -> str:
    from app.workflows.versions import with_curves_added

    return with_curves_added(_with_scores(stored, scores)).model_dump_json()


def render_version(document: str, aliases: list[str], media_type: str) -> str:
    from app.registry.summary import Version
    from app.views import pages, text

    version = Version.model_validate_json(document)
    version.aliases = aliases
    if media_type == HTML:
        return pages.version_report(version)
    return text.of_version(version) if media_type == TEXT else version.model_dump_json()


def export(artifact: str, options: ExportOptions) -> bytes:
    from app.workflows.transfer import export

    return export(artifact, options)


def list_predictions(address: LogAddress, options: ListingOptions, media_type: str) -> bytes:
    from app.workflows.log_listing import list_predictions

    return list_predictions(address, options, media_type)


def post_outcomes(address: LogAddress, upload: Upload, now: int) -> PostedCounts:
    from app.workflows.log_outcomes import post_outcomes

    return post_outcomes(address, upload, now)
