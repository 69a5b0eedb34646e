"""Real server processes on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families


def not_installed(program):
    """The test is skipped, but fails in CI, which installs everything."""
    if os.environ.get("CI"):
        pytest.fail(f"{program} is not installed.")
    pytest.skip(f"{program} is not installed.")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, pause=0.02):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return value


def is_gone(process):
    """An orphan stays a zombie in a container whose first process reaps nothing."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Server:
    """`oddsmith serve`, with settings as keywords: Server(folder, admin_keys="k"). Use it as a context manager."""

    def __init__(self, folder, *, workers=1, **settings):
        self.folder, self.port = Path(folder), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = self.folder / f"server-{self.port}.log"
        settings = {"database_url": f"sqlite:///{self.folder}/registry.db", "monitor_seconds": 0} | settings
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("ODDSMITH_")}
        self.environment |= {f"ODDSMITH_{name.upper()}": str(value) for name, value in settings.items()}
        self.environment["TMPDIR"] = str(self.folder)
        self.environment["PYTHONWARNINGS"] = "error"  # A server and its workers raise their warnings, as the tests do.
        self.command = [
            Path(sys.executable).with_name("oddsmith"),
            "serve",
            f"--port={self.port}",
            f"--workers={workers}",
        ]
        self.client = httpx.Client(base_url=self.url, timeout=300, trust_env=False)

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.client.get("/health").is_success
        except httpx.TransportError:
            return False

    def wait_ready(self):
        try:
            wait_until(self.is_ready)
        except BaseException:
            self.process.kill()
            raise

    def start(self):
        self.launch()
        self.wait_ready()
        return self

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def _spawned(self):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if "spawn_main" in " ".join(child.cmdline()):
                    found.append(child)
        return found

    def _has_our_priority(self, process):
        with suppress(psutil.Error):
            return process.nice() == psutil.Process(self.process.pid).nice()

    def workers(self):
        """The worker slots that have started, or with `workers` the serving processes."""
        if "--workers=1" not in self.command:
            return self._spawned()
        return [child for child in self._spawned() if self._has_our_priority(child) is False]

    def lane(self):
        """The scoring lane's process, or None. For a moment after it starts, a slot looks the same."""
        return next(filter(self._has_our_priority, self._spawned()), None)

    def temporary_files(self):
        return list(self.folder.glob("oddsmith-*/tmp*"))

    def metric(self, name, **labels):
        """The sum over the series that have these labels, scraped on a new connection."""
        families = text_string_to_metric_families(self.client.get("/metrics", headers={"Connection": "close"}).text)
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def close(self):
        self.client.close()
        self.stop()

    __enter__ = start

    def __exit__(self, *_):
        self.close()
