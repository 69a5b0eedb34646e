"""Settings, read from ODDSMITH_* environment variables."""

from pathlib import Path
from typing import Annotated

import psutil
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

CONTAINER_MEMORY_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
SHARE_OF_MACHINE = 0.8  # Other programs need the rest. A container's limit is all ours.
MIB = 2**20
SERVER_BYTES = 400 * MIB  # A serving process without its cache: libraries, bodies and answers on their way.
LIBRARY_BYTES = 400 * MIB  # What a worker may hold before any data.
LANE_WORK_BYTES = 64 * MIB
LEAST_WORKER_BYTES = 128 * MIB


def _split(value: str | list[str]) -> list[str]:
    return [key.strip() for key in value.split(",") if key.strip()] if isinstance(value, str) else value


Keys = Annotated[list[str], NoDecode, BeforeValidator(_split), Field(repr=False)]


def _usable_memory() -> int:
    caps = [Path(name).read_text().strip() for name in CONTAINER_MEMORY_FILES if Path(name).exists()]
    return min([int(SHARE_OF_MACHINE * psutil.virtual_memory().total), *(int(cap) for cap in caps if cap.isdigit())])


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ODDSMITH_", env_ignore_empty=True, hide_input_in_errors=True)

    database_url: str = Field("sqlite:///models/registry.db", repr=False)
    admin_keys: Keys = []
    predict_keys: Keys = []
    dask_scheduler: str | None = None
    max_body_bytes: PositiveInt = 512 * MIB
    cache_bytes: PositiveInt = 384 * MIB
    worker_memory_bytes: PositiveInt | None = None
    worker_slots: int = Field(2, ge=2)
    queue_size: int = Field(64, ge=0)
    deadline_seconds: PositiveFloat = 900
    client_idle_seconds: PositiveFloat = 30
    monitor_seconds: float = Field(300, ge=0)  # Between checks of a production version; 0 for none.
    serving_processes: PositiveInt = Field(1, validation_alias="WEB_CONCURRENCY")  # Uvicorn's name for --workers.

    @property
    def _memory_for_work(self) -> int:
        """What is left to one serving process's slots, after all that is held whether they work or not."""
        local_slots = 0 if self.dask_scheduler else self.worker_slots
        lane = LIBRARY_BYTES + LANE_WORK_BYTES
        held = SERVER_BYTES + self.cache_bytes + lane + local_slots * LIBRARY_BYTES
        return _usable_memory() // self.serving_processes - held

    @property
    def worker_memory(self) -> int:
        """What one piece of work may use: the setting, or an equal share of what is left."""
        return self.worker_memory_bytes or max(LEAST_WORKER_BYTES, self._memory_for_work // self.worker_slots)

    @property
    def memory_shortfall(self) -> int:
        """The bytes by which the service could exceed the machine or container, with every slot at its limit."""
        work = 0 if self.dask_scheduler else self.worker_slots * self.worker_memory
        return max(0, work - self._memory_for_work) * self.serving_processes
