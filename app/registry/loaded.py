"""The versions that a serving process holds, within a number of bytes, and the leases that lead to them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from app.registry.names import Reference
from app.registry.served import Served

KEPT_ON_EVICTION = 0.9  # Of the limit. Evicting takes a sort, so it makes room for more than one version.
BYTES_PER_LEASE = 500


@dataclass(slots=True)
class Lease:
    """What the database last said of a reference."""

    reference: Reference
    served: Served
    expires: float
    used: float
    fact: str = field(init=False)  # As the `census` words it, for as long as it is true.

    def __post_init__(self) -> None:
        is_number = isinstance(self.reference.version, int)
        self.fact = self.served.label if is_number else f"{self.reference}={self.served.version}"


@dataclass(slots=True)
class _Held:
    served: Served
    bytes: int
    with_covariance: Served | None = None
    references: set[Reference] = field(default_factory=set)


class LoadedVersions:
    """A version is held once, for as long as some lease leads to it. Those used least lately make room."""

    def __init__(self, most_bytes: int) -> None:
        self.leases: dict[Reference, Lease] = {}
        self.bytes, self._most_bytes = 0, most_bytes
        self._held: dict[str, _Held] = {}  # By label.

    @property
    def labels(self) -> list[str]:
        return list(self._held)

    def find(self, label: str) -> Served | None:
        return self._held[label].served if label in self._held else None

    def find_with_covariance(self, label: str) -> Served | None:
        return self._held[label].with_covariance if label in self._held else None

    def last_known(self, reference: Reference) -> Served | None:
        """Whatever its age. `churn@3` is known, too, if an alias led to it."""
        return self.leases[reference].served if reference in self.leases else self.find(str(reference))

    def keep(self, reference: Reference, served: Served, expires: float, used: float) -> None:
        lease = self.leases.get(reference)
        if lease and lease.served.version == served.version:
            lease.expires, lease.used = expires, max(lease.used, used)
            return
        self.forget(reference)
        if served.label not in self._held:
            self._held[served.label] = _Held(served, served.estimated_bytes)
            self.bytes += self._held[served.label].bytes
        held = self._held[served.label]
        held.references.add(reference)
        self.leases[reference] = Lease(reference, held.served, expires, used)
        self.bytes += BYTES_PER_LEASE
        self._make_room(spared=served.label)

    def keep_with_covariance(self, whole: Served) -> None:
        if held := self._held.get(whole.label):
            self.bytes += whole.estimated_bytes - held.bytes
            held.with_covariance, held.bytes = whole, whole.estimated_bytes
            self._make_room(spared=whole.label)

    def forget(self, reference: Reference) -> None:
        if lease := self.leases.pop(reference, None):
            held = self._held[lease.served.label]
            held.references.remove(reference)
            self.bytes -= BYTES_PER_LEASE
            if not held.references:
                self.bytes -= self._held.pop(lease.served.label).bytes

    def forget_versions(self, labels: Iterable[str]) -> None:
        for label in labels:
            if held := self._held.get(label):
                for reference in list(held.references):
                    self.forget(reference)

    def _last_used(self, label: str) -> float:
        return max(self.leases[reference].used for reference in self._held[label].references)

    def _make_room(self, spared: str) -> None:
        """Covariances go first, since their versions can still score without them."""
        if self.bytes <= self._most_bytes:
            return
        room = KEPT_ON_EVICTION * self._most_bytes
        oldest_first = sorted(self._held.keys() - {spared}, key=self._last_used)
        for label in oldest_first:
            held = self._held[label]
            if held.with_covariance and self.bytes > room:
                self.bytes -= held.bytes - held.served.estimated_bytes
                held.with_covariance, held.bytes = None, held.served.estimated_bytes
        for label in oldest_first:
            if self.bytes > room:
                self.forget_versions([label])
