"""The browsers that Debian installs."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def installed(*names):
    """The path of the first of these programs. Without any, the test is skipped, but fails in CI."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed.")
    return found


@contextmanager
def chromium():
    program = installed("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        # Playwright would turn off the cache that users' browsers keep for Back.
        launched = playwright.chromium.launch(
            executable_path=program, args=QUIET, ignore_default_args=["--disable-back-forward-cache"]
        )
        yield launched
        launched.close()
