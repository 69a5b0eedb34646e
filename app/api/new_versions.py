"""The end of a request that fits a new version, which a caller may wait for or leave as a job."""

from collections.abc import Awaitable

from starlette.responses import Response

from app.api.client import Client
from app.api.responses import accepted, created
from app.jobs.runner import Jobs, Ticket
from app.registry.records import NewVersion
from app.tables.upload import Upload


async def store_or_accept(
    fitting: Awaitable[NewVersion], ticket: Ticket, upload: Upload, jobs: Jobs, client: Client, media_type: str
) -> Response:
    """201 once the version is stored, or 202 at once if the ticket is for a job."""
    if ticket.is_job:
        return accepted(jobs.accept(ticket, fitting, upload))
    return await created(await ticket.store(await client.wait_for(fitting)), media_type)
