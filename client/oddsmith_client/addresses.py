"""Models, versions and aliases as paths. A name is checked first: `..` or a slash would reach another route."""

import re

from oddsmith_client.errors import invalid_option
from oddsmith_client.schemas import ListedVersion, Version

Reference = str | Version | ListedVersion
"""`churn`, which means `churn@production`; `churn@3`, `churn@latest` or `churn@ALIAS`; or a version itself."""
_SEGMENT = re.compile(r"[A-Za-z0-9_-]+")


def segment(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A name is needed here, not {type(name).__name__}.")
    if not _SEGMENT.fullmatch(name):
        raise invalid_option(f"{name!r} is no name: a name has only letters, digits, _ and -.")
    return name


def reference_text(reference: Reference) -> str:
    if isinstance(reference, str):
        return reference
    if not isinstance(reference, Version | ListedVersion):
        kind = type(reference).__name__
        raise TypeError(f"A model is a name, a reference such as 'churn@3', or a version, and not a {kind}.")
    return f"{reference.model}@{reference.version}"


def split_reference(reference: Reference) -> tuple[str, str]:
    """The model's name, and the version or alias."""
    name, at, version = reference_text(reference).partition("@")
    return name, version if at else "production"


def model_path(name: str) -> str:
    return f"/models/{segment(name)}"


def version_path(reference: Reference) -> str:
    name, version = split_reference(reference)
    return f"{model_path(name)}/versions/{segment(version)}"


def alias_path(name: str, alias: str) -> str:
    return f"{model_path(name)}/aliases/{segment(alias)}"
