"""Responses that FastAPI cannot make from a route's return value: pages, text, predictions and problems."""

import asyncio
from functools import lru_cache

from starlette.responses import Response

from app import errors
from app.api.content_encoding import ENCODINGS
from app.jobs.schemas import Job
from app.jobs.tickets import StoredTicket
from app.media_types import HTML, JSON, PROBLEM, TEXT
from app.problems import ProtocolError, problem_of, protocol_status
from app.registry.summary import Version
from app.scoring.pipeline import Encoded
from app.views import text

RETRY_SECONDS = "2"
MODEL_HEADER = "Oddsmith-Model"
# A page holds all that it needs, so a browser may refuse it everything else.
PAGE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; base-uri 'none'"
)


@lru_cache(maxsize=4096)
def _prediction_headers(media_type: str, label: str) -> list[tuple[bytes, bytes]]:
    return Response(None, 204, {MODEL_HEADER: label}, media_type).raw_headers


class PredictionResponse(Response):
    """Its headers are ready-made, since Starlette would spend as long on them as scoring one row takes."""

    background = None

    def __init__(self, encoded: Encoded, label: str) -> None:
        self.status_code, self.body = 200, encoded.body
        self.raw_headers = [
            (b"content-length", b"%d" % len(self.body)),
            *_prediction_headers(encoded.media_type, label),
        ]
        for name, number in encoded.headers.items():
            self.raw_headers.append((name.lower().encode(), b"%d" % number))


def page(html: str | bytes) -> Response:
    return Response(
        html, media_type=HTML, headers={"Content-Security-Policy": PAGE_POLICY, "Cache-Control": "no-store"}
    )


def negotiated(body: str | bytes, media_type: str, status: int = 200) -> Response:
    response = page(body) if media_type == HTML else Response(body, status, media_type=media_type)
    response.headers["Vary"] = "Accept"
    return response


async def version_response(version: Version, media_type: str, status: int = 200) -> Response:
    """On a thread: a new version is already stored, so its answer must not depend on a free worker."""
    write = text.of_version if media_type == TEXT else Version.model_dump_json
    return negotiated(await asyncio.to_thread(write, version), media_type, status)


async def created(version: Version, media_type: str) -> Response:
    response = await version_response(version, media_type, 201)
    response.headers["Location"] = f"/models/{version.model}/versions/{version.version}"
    return response


def accepted(job: Job) -> Response:
    headers = {"Location": f"/jobs/{job.id}", "Preference-Applied": "respond-async"}
    return Response(job.model_dump_json(), 202, headers, JSON)


async def as_answered_before(earlier: StoredTicket, media_type: str) -> Response:
    """To the retry of a request that makes a version."""
    if earlier.is_job:
        return accepted(Job.accepted(earlier.id, earlier.created_at))
    return await created(await asyncio.to_thread(earlier.answer_as, Version), media_type)


def error_response(error: errors.OddsmithError, path: str) -> Response:
    problem = problem_of(error)
    if path.startswith("/v2"):
        body = ProtocolError(error=problem.detail).model_dump_json()
        response = Response(body, protocol_status(problem.status), media_type=JSON)
    else:
        response = Response(problem.model_dump_json(), problem.status, media_type=PROBLEM)
    if problem.status == 503:
        response.headers["Retry-After"] = RETRY_SECONDS
    if problem.status == 401:
        response.headers["WWW-Authenticate"] = 'Basic realm="Oddsmith", charset="UTF-8", Bearer realm="Oddsmith"'
    if isinstance(error, errors.UnsupportedEncoding):
        response.headers["Accept-Encoding"] = ENCODINGS
    if isinstance(error, errors.MethodNotAllowed):
        response.headers["Allow"] = error.allowed
    return response
