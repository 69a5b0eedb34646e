"""The working folder, which a deployment or a cleaner may remove under a running server."""

import os
import sys
from pathlib import Path


def leave_if_removed() -> None:
    """multiprocessing cannot start a process from a folder that is gone. The root is always there."""
    try:
        os.getcwd()
    except FileNotFoundError:
        os.chdir(Path(sys.executable).anchor)
