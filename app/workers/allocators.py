"""How a worker's allocators are set, unless the environment already sets them.

A large table spends a third of its time in page faults, which huge pages mostly avoid where Linux offers them.
"""

import os

GLIBC_VARIABLE, POLARS_VARIABLE = "GLIBC_TUNABLES", "_RJEM_MALLOC_CONF"
# One arena lets any thread reuse what another has freed.
GLIBC = "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1"
# By default, polars' allocator would keep what a table frees for a second, while numpy asks for as much again.
POLARS = "dirty_decay_ms:20,muzzy_decay_ms:0"
HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage"  # Without them, polars' allocator complains of being asked.


def set_for_new_processes() -> None:
    """glibc reads its settings only as a process starts."""
    os.environ.setdefault(GLIBC_VARIABLE, GLIBC)


def set_for_polars(*, has_large_tables: bool) -> None:
    """Before polars is imported."""
    wants_huge_pages = has_large_tables and os.path.isdir(HUGE_PAGES)
    os.environ.setdefault(POLARS_VARIABLE, f"{POLARS},thp:always" if wants_huge_pages else POLARS)
