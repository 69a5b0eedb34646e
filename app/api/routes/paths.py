"""The parameters of paths."""

from typing import Annotated

from fastapi import Path

from app.registry.names import NAME_PATTERN

_SHAPE = {"pattern": f"^{NAME_PATTERN}$"}  # For the document only; the registry's own check words the error.
ModelName = Annotated[str, Path(description="The model's name.", json_schema_extra=_SHAPE)]
VersionName = Annotated[str, Path(description="A number, an alias or `latest`.", json_schema_extra=_SHAPE)]
AliasName = Annotated[str, Path(description="The alias, such as `production`.", json_schema_extra=_SHAPE)]
