"""Sending a request until it is answered, and following a job until it ends."""

import time
from collections.abc import AsyncIterator

import httpx
from anyio import sleep
from anyio.to_thread import run_sync

from oddsmith_client.addresses import segment
from oddsmith_client.bodies import PIECE_BYTES, Body
from oddsmith_client.errors import ConnectionFailed, OddsmithError, error_of_problem, error_of_response
from oddsmith_client.progress import Listener, Tracker, listener_for
from oddsmith_client.reading import parsed
from oddsmith_client.request import Request
from oddsmith_client.retries import NEVER_SENT, Retries, can_retry, is_passing, may_have_run
from oddsmith_client.schemas import Job, Version

# A pause between two looks is a share of the time waited so far, so that the end of a job is never seen much too late.
POLL_SHARE, SHORTEST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.05, 0.02, 1.0


class AsyncAttempt:
    """One sending of a request."""

    def __init__(self, http: httpx.AsyncClient, request: Request, tracker: Tracker) -> None:
        self._http, self._request, self._tracker = http, request, tracker
        self._is_cut_short = False  # The service does nothing with a part of a body.
        self.retry_after = ""

    async def _stream(self, body: Body) -> AsyncIterator[bytes]:
        pieces, size, sent = body.pieces(), body.size, 0
        while (piece := await run_sync(next, pieces, None)) is not None:
            self._tracker.report("sending", sent / size)
            sent += len(piece)
            self._is_cut_short = sent < size
            yield piece
        self._tracker.report("waiting")

    async def _exchange(self) -> httpx.Response:
        request = self._request
        pairs, body = request.query_and_body()
        headers = {"Accept": request.accept, **request.headers}
        content: bytes | AsyncIterator[bytes] | None = None
        if body is not None:
            headers |= {"Content-Type": body.media_type, "Content-Length": str(body.size)}
            content = self._stream(body) if body.size > PIECE_BYTES else b"".join(body.pieces())
        return await self._http.request(
            request.method, request.path, params=tuple(pairs), content=content, headers=headers
        )

    def _judged(self, error: OddsmithError, *, has_arrived: bool) -> OddsmithError:
        error.may_have_run = has_arrived and is_passing(error) and may_have_run(error, self._request.effect)
        return error

    async def run(self) -> httpx.Response:
        try:
            response = await self._exchange()
        except httpx.RequestError as cause:
            reason = f"{type(cause).__name__}: {cause}".rstrip(": ")
            detail = f"No answer came from {self._http.base_url.netloc.decode()} ({reason})."
            has_arrived = not (self._is_cut_short or isinstance(cause, NEVER_SENT))
            raise self._judged(ConnectionFailed("connection_failed", detail), has_arrived=has_arrived) from cause
        if not response.is_success:
            self.retry_after = response.headers.get("Retry-After", "")
            raise self._judged(error_of_response(response), has_arrived=not self._is_cut_short)
        return response


class AsyncTransport:
    def __init__(
        self, http: httpx.AsyncClient, retries: int, retry_seconds: float, progress: bool | Listener | None
    ) -> None:
        self.http, self._retries, self._retry_seconds, self._progress = http, retries, retry_seconds, progress

    def _tracker(self, task: str) -> Tracker:
        return Tracker(task, listener_for(self._progress))

    async def _send(self, request: Request, tracker: Tracker) -> httpx.Response:
        retries = Retries(self._retries, self._retry_seconds)
        is_in_doubt = False
        while True:
            attempt = AsyncAttempt(self.http, request, tracker)
            try:
                return await attempt.run()
            except OddsmithError as error:
                pause = retries.next_pause(attempt.retry_after) if can_retry(error, request.effect) else None
                is_in_doubt |= error.may_have_run
                if pause is None:
                    error.may_have_run = is_in_doubt and is_passing(error)
                    raise
            tracker.report("retrying")
            await sleep(pause)

    async def send(self, request: Request, task: str = "Oddsmith") -> httpx.Response:
        with self._tracker(task) as tracker:
            return await self._send(request, tracker)

    async def _follow(self, job_id: str, tracker: Tracker) -> Job:
        """The job, once it has ended."""
        tracker.job, began = job_id, time.monotonic()
        request = Request("GET", f"/jobs/{segment(job_id)}")
        try:
            while True:
                job = parsed(await self._send(request, tracker), Job)
                if job.result is not None or job.error is not None:
                    return job
                tracker.report(job.stage or job.state)
                pause = POLL_SHARE * (time.monotonic() - began)
                await sleep(min(max(pause, SHORTEST_POLL_SECONDS), LONGEST_POLL_SECONDS))
        except BaseException as error:  # Above all an interrupt, or the cancellation of a task.
            error.add_note(f"The job was not stopped. To go on waiting for it, call wait({job_id!r}).")
            raise

    async def wait(self, job_id: str) -> Version:
        with self._tracker("Waiting for a job") as tracker:
            return _result(await self._follow(job_id, tracker))

    async def run_job(self, request: Request, task: str) -> Version:
        """A job that failed has stored nothing and has freed its key, so it can be sent again."""
        retries = Retries(self._retries, self._retry_seconds)
        with self._tracker(task) as tracker:
            while True:
                response = await self._send(request, tracker)
                if response.status_code != httpx.codes.ACCEPTED:  # A proxy may drop `Prefer`.
                    return parsed(response, Version)
                job = await self._follow(parsed(response, Job).id, tracker)
                may_pass = job.error is not None and is_passing(error_of_problem(job.error))
                if not may_pass or (pause := retries.next_pause()) is None:
                    return _result(job)
                tracker.report("retrying")
                await sleep(pause)


def _result(job: Job) -> Version:
    if job.error is not None:
        raise error_of_problem(job.error)
    assert job.result is not None
    return job.result
