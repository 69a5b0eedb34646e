"""What a model's `production` version means and decides, which its successors inherit or must keep."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from app.errors import Conflict
from app.registry import blobs
from app.registry.names import PRODUCTION
from app.registry.tables import aliases, versions
from app.schema import Schema
from app.tables.outcomes import Target


class Decision(Schema, extra="ignore"):
    """The part of a version's summary that says what its label means."""

    target: Target
    threshold: float | None
    threshold_rule: str | None = None


@dataclass(frozen=True)
class Production:
    label: str
    decision: Decision

    def check_successor(self, target: Target) -> None:
        """Callers of `production` would get the probability of something else, and could not tell."""
        own = self.decision.target
        if not own.is_same_outcome(target):
            raise Conflict(
                f"Production, {self.label}, predicts {own.claim}, but this version predicts {target.claim}. Nothing "
                "was changed. If its callers are ready for that, send force=true."
            )


def decision_of(connection: Connection, name: str, version: int) -> Decision:
    query = select(versions.c.summary).where(versions.c.model == name, versions.c.version == version)
    return Decision.model_validate_json(blobs.read_text(connection, connection.execute(query).scalar_one()))


def production_of(connection: Connection, name: str) -> Production | None:
    version = connection.scalar(select(aliases.c.version).where(aliases.c.model == name, aliases.c.alias == PRODUCTION))
    return None if version is None else Production(f"{name}@{version}", decision_of(connection, name, version))
