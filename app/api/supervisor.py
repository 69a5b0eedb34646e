"""Several serving processes. Uvicorn's own supervisor is slow to see one that cannot start, and then exits with 0."""

import time

from uvicorn import Config
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors.multiprocess import Multiprocess

from app.workers.working_folder import leave_if_removed

LOOK_SECONDS = 0.05


class Supervisor(Multiprocess):
    def __init__(self, config: Config) -> None:
        super().__init__(config, sockets=[config.bind_socket()])
        self._failed_at_start = False

    def _close_far_ends(self) -> None:
        """While this process holds a child's end of its pipe, a health check does not end when the child does."""
        for process in self.processes:
            process.child_conn.close()

    def init_processes(self) -> None:
        """Returns once all are serving, or one has died, whatever its exit code."""
        super().init_processes()
        self._close_far_ends()
        starting = list(self.processes)
        while starting and not self.should_exit.is_set():
            time.sleep(LOOK_SECONDS)
            if any(process.exitcode is not None for process in starting):
                self._failed_at_start = not self.signal_queue  # Ctrl-C reaches the children too.
                self.should_exit.set()
            else:
                starting = [p for p in starting if not p.is_ready(self.config.timeout_worker_healthcheck)]
                self.handle_signals()

    def keep_subprocess_alive(self) -> None:
        leave_if_removed()
        self._close_far_ends()
        super().keep_subprocess_alive()

    def serve(self) -> int:
        """Gives the exit code."""
        self.run()
        has_failed = self._failed_at_start or any(process.exitcode == STARTUP_FAILURE for process in self.processes)
        return STARTUP_FAILURE if has_failed else 0
