"""Folders that may be removed under a running server, as cleaners of /tmp do."""

import errno
import os
import shutil
import tempfile
from pathlib import Path
from typing import IO

from app.errors import Unavailable

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
OWNER_ONLY = 0o700


class Scratch:
    """Where large bodies wait."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="oddsmith-"))

    def new_file(self) -> IO[bytes]:
        self.path.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        # Once the folder has been removed, any user of a shared /tmp could have taken its name.
        if hasattr(os, "geteuid") and self.path.lstat().st_uid != os.geteuid():
            self.path = Path(tempfile.mkdtemp(prefix="oddsmith-"))
        return tempfile.NamedTemporaryFile(dir=self.path, delete=False)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def unwritable(error: OSError, what: str = "The body") -> Unavailable:
    cause = "the disk is full" if error.errno in NO_ROOM else (error.strerror or type(error).__name__).lower()
    return Unavailable(f"{what} cannot be written to a temporary file: {cause}.")
