"""The registry's requests and answers."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app.errors import InvalidOption
from app.model.artifact import Method
from app.options import Options, Reason
from app.registry.names import NAME_PATTERN
from app.schema import Schema

LARGEST_VERSION = 2**31 - 1
VersionNumber = Annotated[int, Field(ge=1, le=LARGEST_VERSION)]


class Identity(Schema):
    """Which version this is."""

    model: str
    """The model's name."""
    version: int
    """Its number, which is never used again."""
    aliases: list[str]
    """The aliases that point at it now."""
    parent: int | None
    """The version that it was made from, by a new threshold or a recalibration."""
    created_at: datetime
    """When it was stored."""


class Overview(Schema):
    """What a list shows of a version."""

    method: Method
    """How the coefficients were obtained."""
    threshold: float | None
    """Its threshold; null with several outcomes."""
    target: str
    """The outcome column."""
    description: str | None
    """The text given with it."""
    tags: dict[str, str]
    """The mapping given with it."""
    auc: float | None
    """The validated AUC, if it was validated. With several outcomes, the mean of each one's against the rest."""
    warnings: int
    """How many of its findings are warnings."""


class ListedVersion(Overview, Identity):
    """A version in a list."""


class Move(Schema):
    """A change of an alias."""

    alias: str
    """The alias."""
    action: Literal["move", "rollback", "delete"]
    """What was done."""
    previous: int | None
    """Where it pointed before."""
    version: int | None
    """Where it pointed after."""
    undone: bool
    """Whether a rollback has undone this."""
    at: datetime
    """When."""
    reason: str | None
    """The text given with it."""


class ListedModel(Schema):
    """A model in a list."""

    model: str
    """Its name."""
    aliases: dict[str, int]
    """Each alias and its version."""
    latest: int
    """Its newest version."""
    version_count: int
    """How many versions it has."""


class ModelDetail(ListedModel):
    """A model and its versions."""

    versions: list[ListedVersion]
    """Newest first."""
    history: list[Move]
    """The last 1,000 changes of its aliases, newest first."""
    next: int | None
    """The `after` that gives the next page of versions; null on the last."""


class ModelList(Schema):
    """Models, by name."""

    models: list[ListedModel]
    """One page of them."""
    next: str | None
    """The `after` that gives the next page; null on the last."""


class ModelPage(Options):
    """Which models to list."""

    limit: int = Field(100, ge=1, le=1000)
    """At most this many."""
    after: str | None = Field(None, pattern=f"^{NAME_PATTERN}$")
    """Those after this name."""


class VersionPage(Options):
    """Which versions to list."""

    limit: int = Field(100, ge=1, le=1000)
    """At most this many."""
    after: VersionNumber | None = None
    """Those older than this version."""


class Promotion(Options):
    """The options that every way of making a version takes."""

    promote: bool | None = None
    """Whether `production` moves to the new version. By default only if the model has no `production` yet."""
    force: bool = False
    """With `promote`: lets `production` move to a version of another target or positive outcome."""
    reason: Reason | None = None
    """With `promote`: why, for the history of the model's aliases."""

    @model_validator(mode="after")
    def _needs_promote(self) -> Self:
        if self.force and not self.promote:
            raise InvalidOption("`force` has no effect without promote=true.")
        if self.reason and not self.promote:
            raise InvalidOption("`reason` has no effect without promote=true.")
        return self


class VersionDeletion(Options):
    """How to delete a version."""

    force: bool = False
    """Deletes it even if a rollback would return to it, or if it has logged predictions, which are erased with it."""


class Deletion(Options):
    """How to delete a model."""

    force: bool = False
    """Deletes it even if it has aliases or logged predictions."""


class AliasChange(Options):
    """What every change of an alias takes."""

    reason: Reason | None = None
    """Why, for the history of the model's aliases."""


class GuardedChange(AliasChange):
    """What a move and a rollback take."""

    expected: int | None = Field(None, ge=0, le=LARGEST_VERSION)
    """Where the alias must point now, which guards against a concurrent move; 0 if it must not exist."""


class Rollback(GuardedChange):
    """What a rollback is to find."""

    version: VersionNumber | None = None
    """Where the alias must return to, which guards against its having moved away and back."""


class AliasMove(GuardedChange):
    """Where an alias is to point."""

    version: VersionNumber
    """The version."""
    force: bool = False
    """Lets `production` move to a version of another target or positive outcome."""


class Alias(Schema):
    """Where an alias points."""

    alias: str
    """The alias."""
    version: int
    """The version."""
