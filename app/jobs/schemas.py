"""Jobs, as their callers see them."""

from datetime import UTC, datetime
from typing import Self

from app.errors import Interrupted
from app.jobs import tickets
from app.problems import Problem, problem_of
from app.registry.summary import Version
from app.schema import Schema


class Job(Schema):
    """Work that was accepted with `Prefer: respond-async`."""

    id: str
    """Its id."""
    state: tickets.State
    """Where it stands."""
    stage: str | None
    """While it runs: reading, fitting, validating, diagnosing, evaluating or storing."""
    created_at: datetime
    """When it was accepted."""
    result: Version | None = None
    """The version, once it has succeeded."""
    error: Problem | None = None
    """The problem, if it has failed; `interrupted` if its server died."""

    @classmethod
    def accepted(cls, ticket: str, created_at: float) -> Self:
        """The first answer, which a retry gets too."""
        return cls(id=ticket, state="queued", stage=None, created_at=datetime.fromtimestamp(created_at, UTC))

    @classmethod
    def of(cls, ticket: tickets.StoredTicket) -> Self:
        job = cls.accepted(ticket.id, ticket.created_at)
        job.state = ticket.state
        if ticket.state == "running":
            job.stage = ticket.stage
        elif ticket.state == "succeeded":
            job.result = ticket.answer_as(Version)
        elif ticket.state == "failed":
            died = Interrupted("The server died before this job ended. Send it again.")
            job.error = problem_of(died) if ticket.answer is None else ticket.answer_as(Problem)
        return job
