"""Scores with their outcomes, sorted once. This is also what a version keeps: no feature values and no ids."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from app.evaluation.outcomes import Membership, Outcomes
from app.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Runs:
    """The distinct scores in rising order, with the mass of each outcome at them."""

    score: Floats
    positive: Floats
    negative: Floats

    def flagged(self) -> tuple[Floats, Floats]:
        """The true and the false positives with each score as the threshold.

        They are summed from the top, so that small weights there are not lost.
        """
        true, false = np.empty(len(self.score)), np.empty(len(self.score))
        np.cumsum(self.positive[::-1], out=true[::-1])
        np.cumsum(self.negative[::-1], out=false[::-1])
        return true, false

    @property
    def are_whole_numbers(self) -> bool:
        return bool((np.floor(self.score) == self.score).all())


@dataclass(frozen=True, kw_only=True)
class Scores(Outcomes):
    """Outcomes, with a score for each row."""

    ARRAYS: ClassVar[tuple[str, ...]] = ("score", "flagged", *Outcomes.ARRAYS)

    score: Floats
    flagged: Bools | None = None  # The labels, where no threshold gives them: as when the likeliest outcome wins.

    @classmethod
    def of(cls, outcomes: Outcomes, score: Floats) -> "Scores":
        return cls(score=score, **{field.name: getattr(outcomes, field.name) for field in fields(Outcomes)})

    def in_order(self) -> "Scores":
        """Sorted by score, as everything that reads scores expects."""
        return self.take(np.argsort(self.score))

    def split(self, codes: Ints) -> Iterator[tuple[int, "Scores"]]:
        """The rows under each code that has any, still in order and without their groups."""
        order = np.argsort(codes.astype(np.min_scalar_type(codes.max()), copy=False), kind="stable")
        bare, start = replace(self, groups=(), folds=None), 0
        for code, size in enumerate(np.bincount(codes).tolist()):
            if size:
                yield code, bare.take(order[start : start + size])
            start += size

    @cached_property
    def runs(self) -> Runs:
        positive = self.outcome.astype(np.float64) if self.mass is None else self.mass * self.outcome
        negative = (1.0 if self.mass is None else self.mass) - positive
        rises = self.score[1:] != self.score[:-1]
        if rises.all():
            return Runs(self.score, positive, negative)
        starts = np.concatenate([[0], np.flatnonzero(rises) + 1])
        return Runs(self.score[starts], np.add.reduceat(positive, starts), np.add.reduceat(negative, starts))

    @property
    def are_probabilities(self) -> bool:
        """Within 0 to 1, and not mere labels."""
        return bool(self.score[0] >= 0 and self.score[-1] <= 1 and not self.runs.are_whole_numbers)


def _pack(sets: dict[str, Scores]) -> bytes:
    """Named sets of scores as one npz archive of plain arrays."""
    arrays: dict[str, Any] = {}
    about = {}
    for name, scores in sets.items():
        parts = {part: getattr(scores, part) for part in Scores.ARRAYS}
        parts |= {f"group{at}": group.codes for at, group in enumerate(scores.groups)}
        for part, array in parts.items():
            if array is not None:
                small = array.astype(np.min_scalar_type(array.max())) if array.dtype.kind == "i" else array
                arrays[f"{name}.{part}"] = small
        about[name] = [[group.column, group.levels, group.reference, group.sources] for group in scores.groups]
    out = io.BytesIO()
    np.savez(out, about=np.frombuffer(json.dumps(about).encode(), np.uint8), **arrays)
    return out.getvalue()


def _unpack(data: bytes) -> dict[str, Scores]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        sets = {}
        for name, groups in json.loads(archive["about"].tobytes()).items():
            arrays = {part: archive[f"{name}.{part}"] for part in Scores.ARRAYS if f"{name}.{part}" in archive}
            members = tuple(
                Membership(column, levels, archive[f"{name}.group{at}"], reference, sources)
                for at, (column, levels, reference, sources) in enumerate(groups)
            )
            sets[name] = Scores(**arrays, groups=members)
        return sets


@dataclass(frozen=True)
class VersionScores:
    """The scores that a version keeps, so that a new threshold needs no refit."""

    fitted: Scores
    validated: Scores | None = None  # Out of fold, or of the rows held out.

    @property
    def evaluated(self) -> Scores:
        """Those that the version's evaluation is of."""
        return self.fitted if self.validated is None else self.validated

    def pack(self) -> bytes:
        if self.validated is None:
            return _pack({"fitted": self.fitted})
        return _pack({"fitted": replace(self.fitted, groups=(), folds=None), "validated": self.validated})

    @classmethod
    def unpack(cls, data: bytes) -> "VersionScores":
        return cls(**_unpack(data))
