"""Versions as they pass between the registry and the workers. Their documents stay JSON text on the way."""

from dataclasses import dataclass

from app.registry.schemas import Identity, Promotion
from app.registry.summary import Version, read_record


@dataclass(frozen=True)
class NewVersion:
    model: str
    promotion: Promotion
    artifact: str
    summary: str  # A `VersionRecord`.
    overview: str
    scores: bytes | None
    fingerprint: str | None
    parent: int | None = None
    shares_scores: bool = False  # With its parent, and then it brings none.


@dataclass(frozen=True)
class StoredVersion:
    """The large parts are empty unless they were asked for."""

    identity: Identity
    fingerprint: str | None
    summary: str = ""
    artifact: str = ""
    scores: bytes | None = None

    @property
    def label(self) -> str:
        return f"{self.identity.model}@{self.identity.version}"

    def as_version(self) -> Version:
        summary, _ = read_record(self.summary)
        return Version.of(self.identity, summary)
