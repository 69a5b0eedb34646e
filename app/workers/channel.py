"""Messages between the server and a local worker.

A pipe of multiprocessing's holds a message whole, twice over, before it unpickles it. Here a large value, such as a
version's scores or a file of predictions, is read straight into its place.
"""

import pickle
import socket
from typing import Any


class Channel:
    """It takes over one end of a `socket.socketpair`."""

    def __init__(self, end: socket.socket) -> None:
        if end.family in (socket.AF_INET, socket.AF_INET6):  # On Windows, where a short message would be held back.
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with end:  # It stays open until its file is closed.
            self._file = end.makefile("rwb")

    def send(self, message: object) -> None:
        pickle.dump(message, self._file)
        self._file.flush()

    def receive(self) -> Any:
        """Raises `EOFError` or `OSError` if the other process has gone."""
        try:
            return pickle.load(self._file)
        except pickle.UnpicklingError as error:  # It went in the middle of a message.
            raise EOFError from error

    def close(self) -> None:
        self._file.close()
