"""`python -m benchmarks [SUITE ...]` prints a Markdown table. It needs Linux, two idle cores and wrk."""

import os
import sys

from app.workers import allocators


def start_again_with_huge_pages():
    """So that peers have the huge pages that a worker has. They must be set before Python starts."""
    allocators.set_for_new_processes()
    os.environ[allocators.POLARS_VARIABLE] = "thp:always"
    os.execv(sys.executable, [sys.executable, "-m", "benchmarks", *sys.argv[1:]])


def run(names):
    from benchmarks.suites import SUITES, USUAL  # Only now, since polars reads its settings on import.

    if unknown := set(names) - set(SUITES):
        sys.exit(f"There is no suite {', '.join(unknown)}. The suites are {', '.join(SUITES)}.")
    print("| Path | Oddsmith | Fastest peer | Lead | Target | |\n| --- | --- | --- | --- | --- | --- |")
    for suite in [SUITES[name] for name in names] or USUAL:
        suite()


if __name__ == "__main__":
    if allocators.GLIBC_VARIABLE not in os.environ:
        start_again_with_huge_pages()
    run(sys.argv[1:])
