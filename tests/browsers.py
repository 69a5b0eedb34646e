"""The browsers that Debian installs."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.servers import not_installed

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def installed(*names):
    """The path of the first of these programs."""
    return next(filter(None, map(shutil.which, names)), None) or not_installed(names[0])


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
