"""Servers that start in a fraction of a second, for tests that need one of their own.

Imports are nearly all that it costs to start a server or a worker. Here one process, multiprocessing's fork server,
does them once, and each server and each of its workers is a fork of it. A test of how the service starts or ends, of
what it imports or of several serving processes needs the real command: that is `Server`.
"""

import gc
import multiprocessing
import os
import subprocess
import tempfile
import warnings
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.context import ForkServerProcess, SpawnContext

import psutil

from app.cli import cli
from app.workers import worker
from tests.servers import Server

# Nothing here may import polars, pyarrow or pandas: they start threads, which a fork would lack.
IMPORTED_ONCE = [
    "app.api.application",
    "app.api.http_protocol",
    "app.cli",
    "psycopg",
    "scipy.interpolate",
    "scipy.optimize",
    "scipy.stats",
    "sqlalchemy.dialects.postgresql",
    "uvloop",
]
multiprocessing.set_forkserver_preload(IMPORTED_ONCE)


class Fork(ForkServerProcess):
    """A process with the environment and the output that it would have inherited, had it been spawned."""

    def __init__(self, *, environment, log, **task):
        super().__init__(**task)
        self.environment, self.log = environment, log

    def run(self):
        gc.freeze()  # A collection would walk, and so copy, all that was imported.
        worker.NICENESS = 1  # Enough to tell a slot from the lane. With more, a test starves on a busy machine.
        os.environ.clear()
        os.environ.update(self.environment)
        tempfile.tempdir = None  # So that TMPDIR is read again.
        warnings.simplefilter(self.environment["PYTHONWARNINGS"])
        with self.log.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        super().run()

    def poll(self):
        """This and `wait` are as in `subprocess.Popen`."""
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        if self.exitcode is None:
            raise subprocess.TimeoutExpired(self.name, timeout)
        return self.exitcode


def serve(arguments, folder, log):
    os.chdir(folder)
    # Workers are forks too, and of the fork server that is running already.
    SpawnContext.Process = staticmethod(lambda **task: Fork(environment=dict(os.environ), log=log, **task))
    forkserver._forkserver.ensure_running = lambda: None
    cli(arguments)


class ForkedServer(Server):
    """A `Server` of one serving process."""

    def __init__(self, folder, **settings):
        super().__init__(folder, workers=1, **settings)

    def launch(self):
        self.log.touch()
        args = (self.command[1:], self.folder, self.log)
        self.process = Fork(environment=self.environment, log=self.log, target=serve, args=args)
        self.process.start()

    def _spawned(self):
        """Its workers are its siblings, and the only ones that write to its log."""
        found = []
        for sibling in psutil.Process(self.process.pid).parent().children():
            with suppress(psutil.Error):
                if sibling.pid != self.process.pid and any(file.path == str(self.log) for file in sibling.open_files()):
                    found.append(sibling)
        return found

    descendants = _spawned
