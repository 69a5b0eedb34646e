"""Settings, read from ODDSMITH_* environment variables."""

from pathlib import Path
from typing import Annotated

import psutil
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

CONTAINER_MEMORY_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
WORKERS_SHARE_OF_MEMORY = 0.8


def _split(value: str | list[str]) -> list[str]:
    return [key.strip() for key in value.split(",") if key.strip()] if isinstance(value, str) else value


Keys = Annotated[list[str], NoDecode, BeforeValidator(_split), Field(repr=False)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ODDSMITH_", env_ignore_empty=True, hide_input_in_errors=True)

    database_url: str = Field("sqlite:///models/registry.db", repr=False)
    admin_keys: Keys = []
    predict_keys: Keys = []
    dask_scheduler: str | None = None
    max_body_bytes: PositiveInt = 512 * 2**20
    worker_memory_bytes: PositiveInt | None = None
    worker_slots: int = Field(2, ge=2)
    queue_size: int = Field(64, ge=0)
    deadline_seconds: PositiveFloat = 900
    client_idle_seconds: PositiveFloat = 30
    serving_processes: PositiveInt = Field(1, validation_alias="WEB_CONCURRENCY")  # Uvicorn's name for --workers.

    @property
    def worker_memory(self) -> int:
        """What one piece of work may use: the setting, or an equal share of the machine or container."""
        if self.worker_memory_bytes:
            return self.worker_memory_bytes
        caps = [Path(name).read_text().strip() for name in CONTAINER_MEMORY_FILES if Path(name).exists()]
        total = min([psutil.virtual_memory().total, *(int(cap) for cap in caps if cap.isdigit())])
        return int(total * WORKERS_SHARE_OF_MEMORY / (self.worker_slots * self.serving_processes))
